"""Markdown tables, put between the markers of a page."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

MISS = "✗"


def number(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    places = 0 if value == int(value) else max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{min(places, 3)}f}"


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((unit for unit, factor in units.items() if abs(value) >= factor), list(units)[-1])
    return f"{number(value / units[unit])} {unit}"


def duration(seconds: float) -> str:
    return _scaled(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9})


def size(count: float) -> str:
    return _scaled(count, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def rate(count: float) -> str:
    return number(float(f"{count:.3g}"))


def marked(text: str, met: bool) -> str:
    return text if met else f"**{text}** {MISS}"


def at_most(value: float, goal: float, show: Callable[[float], str] = number) -> str:
    return marked(show(value), value <= goal)


def at_least(value: float, goal: float, show: Callable[[float], str] = number) -> str:
    return marked(show(value), value >= goal)


@dataclass
class Table:
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    def add(self, *cells: str, right: bool = True) -> None:
        """Adds a row. If the answers were not right, its figures are left out."""
        if not right:
            self.wrong.append(cells[0])
            cells = (cells[0], marked("wrong answer", met=False), *[""] * (len(cells) - 2))
        if not self.rows:
            print(f"\n{self._line(self.columns)}")
        self.rows.append(list(cells))
        print(self._line(self.rows[-1]), flush=True)

    @staticmethod
    def _line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def markdown(self) -> str:
        rule = "|---" + "|--:" * (len(self.columns) - 1) + "|"
        return "\n".join([self._line(self.columns), rule, *map(self._line, self.rows)])


@dataclass
class Report:
    page: Path
    missed: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    def plot_path(self, name: str) -> Path:
        folder = self.page.with_suffix("")
        folder.mkdir(exist_ok=True)
        return folder / f"{name}.svg"

    def table(self, name: str, table: Table, plot: str | None = None) -> None:
        """Puts in a table, under the plot of the same name if `plot` describes one."""
        self.wrong += [f"{name}: {row}" for row in table.wrong]
        for row in table.rows:
            if columns := [column for column, cell in zip(table.columns, row, strict=True) if MISS in cell]:
                self.missed.append(f"{name}: {row[0]} ({'; '.join(columns)})")
        image = f"![{plot}]({self.page.stem}/{name}.svg)\n\n" if plot else ""
        self.block(name, image + table.markdown())

    def block(self, name: str, content: str) -> None:
        start, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        page, found = re.subn(
            f"{start}.*?{end}",
            lambda _: f"{start}\n\n{content}\n\n{end}",
            self.page.read_text("utf-8"),
            flags=re.DOTALL,
        )
        if found != 1:
            raise ValueError(f"{self.page} needs one `{start}` and one `{end}`")
        self.page.write_text(page, "utf-8")
