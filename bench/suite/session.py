"""What the sections share: inputs, the programs that they time, and the report."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .inputs.datasets import Cache, Dataset
from .report import Report

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
Figures = dict[str, Any]


@dataclass
class Session:
    cache: Cache
    report: Report
    quick: bool
    families: list[Path]
    rules: Path | None
    speeds: dict[tuple[object, ...], Figures] = field(default_factory=dict)

    @property
    def profile(self) -> str:
        return "profiling" if self.quick else "release"

    @property
    def million(self) -> int:
        """What stands for a million in this run."""
        return 10_000 if self.quick else 1_000_000

    def seconds(self, usual: float) -> float:
        return usual / 10 if self.quick else usual

    def build(self, package: str, *options: str) -> None:
        command = ["cargo", "build", "--quiet", "--profile", self.profile, "--package", package, *options]
        subprocess.run(command, cwd=ROOT, check=True)

    def program(self, name: str) -> Path:
        return TARGET / self.profile / name

    def command(self, measurement: str, data: Dataset | None, *options: object) -> list[str]:
        files = [data.subscriptions, data.messages] if data else []
        return [str(part) for part in [self.program("xsieve-bench"), measurement, *files, *options]]

    def harness(self, measurement: str, data: Dataset | None, *options: object, simd: str | None = None) -> Figures:
        environment = {**os.environ, "XSIEVE_SIMD": simd} if simd else None
        figures: Figures = json.loads(
            subprocess.check_output(self.command(measurement, data, *options), env=environment)
        )
        return figures

    def checked(self, measurement: str, data: Dataset, *options: object, simd: str | None = None) -> Figures:
        """Runs the harness, and records under `right` whether libxml2 gives the same answers."""
        figures = self.harness(measurement, data, "--answers", max(5, len(data.expected[1])), *options, simd=simd)
        figures["right"] = data.agrees(figures["answers"])
        return figures

    def speed(
        self, data: Dataset, *options: object, runs: int = 1, simd: str | None = None, measurement: str = "speed"
    ) -> Figures:
        """The middle run by ratio. Sections that ask for the same measurement share it."""
        key = (measurement, data.subscriptions, data.messages, options, simd)
        if key not in self.speeds:
            results = [self.checked(measurement, data, *options, simd=simd) for _ in range(1 if self.quick else runs)]
            middle = sorted(results, key=lambda figures: figures["ratio"])[len(results) // 2]
            self.speeds[key] = middle | {"right": all(figures["right"] for figures in results)}
        return self.speeds[key]
