"""Records against the same records as lines, and until against parsing, through each interface."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ..inputs import contexts, documents
from ..inputs.datasets import Dataset
from ..inputs.documents import Document
from ..report import Table, at_least, at_most, duration, rate, size
from ..session import ROOT, Session

ROUNDS = 3
HEADER = "/s:Envelope/s:Header"


def datasets(session: Session) -> list[Dataset]:
    return [session.cache.generated("soap")]


def percent(share: float) -> str:
    return f"{share:.0%}"


@dataclass
class Input:
    """What the command reads: a head, a block as often as wanted, and a tail."""

    subscriptions: str
    options: list[str]
    head: bytes
    block: bytes
    tail: bytes
    count: int  # the messages in a block

    @classmethod
    def of(cls, subscriptions: str, options: list[str], messages: list[bytes], separator: bytes = b"\n") -> "Input":
        messages = messages * max(1, (2 << 20) // sum(map(len, messages)))
        return cls(subscriptions, options, b"", separator.join([*messages, b""]), messages[0], len(messages))

    @classmethod
    def records(cls, document: Document) -> "Input":
        made = cls.of(document.subscriptions, ["--records", document.path], document.records, document.separator)
        made.head, made.tail = document.head, made.tail + document.tail
        return made

    def command(self, session: Session, scratch: Path) -> list[str | Path]:
        (scratch / "subscriptions").write_text(self.subscriptions, "utf-8")
        return [session.program("xsieve"), "match", "-s", scratch / "subscriptions", *self.options]

    def answers(self, session: Session, scratch: Path) -> list[list[int]]:
        output = subprocess.check_output(self.command(session, scratch), input=self.head + self.block + self.tail)
        return [json.loads(line)["matches"] for line in output.splitlines()[: min(self.count, 1000)]]

    def time(self, session: Session, scratch: Path, options: list[str], least: int) -> tuple[float, int]:
        """The best block's time a message, through a pipe and after a block to warm up, and the peak memory."""
        command, times = [*self.command(session, scratch), *options], []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            assert process.stdin
            process.stdin.write(self.head + self.block)
            blocks = max(1, (16 << 20) // len(self.block))
            for _ in range(-(-least // (blocks * len(self.block)))):
                start = time.perf_counter()
                process.stdin.writelines([self.block] * blocks)
                times.append((time.perf_counter() - start) / blocks / self.count)
            [peak] = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
            process.stdin.write(self.tail)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return min(times), int(peak) * 1024


def compare_with_lines(session: Session, scratch: Path, cases: list[Document]) -> None:
    against = ["Of bare lines (≥ 80%)", "Of lines in context"]
    table = Table(["Records", "Record", "Context", "One thread", *against, "All threads", *against])
    for document in cases:
        inputs = [
            Input.records(document),
            Input.of(document.bare_subscriptions, ["--lines"], document.bare),
            Input.of(document.subscriptions, ["--lines"], document.in_context()),
        ]
        cells = []
        for threads in [["--threads", "1"], []]:
            rounds = [
                [each.time(session, scratch, threads, 1 if session.quick else 48 << 20)[0] for each in inputs]
                for _ in range(1 if session.quick else ROUNDS)
            ]
            records, bare, in_context = map(min, zip(*rounds, strict=True))
            cells += [duration(records), at_least(bare / records, 0.8, percent), percent(in_context / records)]
        found, expected = inputs[0].answers(session, scratch), inputs[2].answers(session, scratch)
        right = any(found) and all(one == other for one, other in zip(found, expected, strict=False))
        sizes = [sum(map(len, document.records)) // len(document.records), len(document.head)]
        table.add(document.name, *map(size, sizes), *cells, right=right)
    session.report.table("records", table)


def measure_memory(session: Session, scratch: Path, cases: list[Document]) -> None:
    table, length = Table(["Records", "Document", "Peak memory, with the index (≤ 64 MB)"]), 2000 * session.million
    for document in cases:
        few = Input.records(document)
        few.subscriptions = "".join(few.subscriptions.splitlines(keepends=True)[:10_000])
        table.add(document.name, size(length), at_most(few.time(session, scratch, [], length)[1], 64e6, size))
    session.report.table("records-memory", table)


def time_growing(session: Session, file: Path, document: contexts.Growing, records: int) -> tuple[float, bool]:
    """The best time of the whole command, and whether just the right records matched."""
    file.write_text(document.text, "utf-8")
    options = ["--threads", "1", "--only-matching", "--records", document.path, "-e", document.subscription]
    command, times = [str(session.program("xsieve")), "match", *options, str(file)], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        output = subprocess.check_output(command)
        times.append(time.perf_counter() - start)
    matched = [json.loads(line)["record"] for line in output.splitlines()]
    return min(times), matched == list(range(1, records + 1, contexts.PERIOD))


def measure_growth(session: Session, scratch: Path) -> None:
    counts = [10_000, 100_000]
    table = Table(["Document", *(f"{count:,} records" for count in counts), "Growth (≤ 12)"])
    for name, make in contexts.GROWING.items():
        times, right = zip(
            *(time_growing(session, scratch / "in", make(count), count) for count in counts), strict=True
        )
        table.add(name, *map(duration, times), at_most(times[1] / times[0], 12), right=all(right))
    session.report.table("records-context", table)


def build_interfaces(session: Session, scratch: Path) -> dict[str, list[str | Path]]:
    """Programs that take SUBSCRIPTIONS MESSAGES WAY PATH, and print the time a message and the number of ids."""
    session.build("xsieve-ffi")
    session.build("xsieve-python")
    library = shutil.copy(session.program("libxsieve_ffi.so"), scratch / "libxsieve.so.0")
    flags = ["-O2", f"-I{ROOT}/ffi/include", f"-Wl,-rpath,{scratch}", "-o", str(scratch / "cuts")]
    subprocess.run(["g++", ROOT / "bench/c/cuts.cpp", library, *flags], check=True)
    shutil.copytree(ROOT / "python/xsieve", scratch / "xsieve")
    shutil.copy(session.program("libxsieve_native.so"), scratch / "xsieve/_native.abi3.so")
    return {
        "Rust": [session.program("xsieve-bench"), "cuts"],
        "C": [scratch / "cuts"],
        "Python": [sys.executable, ROOT / "bench/python/cuts.py"],
    }


def time_until_in_command(session: Session, scratch: Path, soap: Dataset) -> tuple[float, int]:
    """The time that each further file adds, and the ids of one pass."""
    messages = soap.read_messages()
    names = [str(number) for number in range(len(messages))]
    for name, message in zip(names, messages, strict=True):
        (scratch / name).write_bytes(message)
    command = [str(session.program("xsieve")), "match", "-s", str(soap.subscriptions), "--until", HEADER, "-j", "1"]

    def seconds(passes: int) -> float:
        start = time.perf_counter()
        subprocess.run([*command, *names * passes], cwd=scratch, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    once, often = (min(seconds(passes) for _ in range(ROUNDS)) for passes in [1, 101])
    answers = subprocess.check_output([*command, *names], cwd=scratch).splitlines()
    return (often - once) / 100 / len(names), sum(len(json.loads(line)["matches"]) for line in answers)


def compare_interfaces(session: Session, scratch: Path, quotes: Document) -> None:
    soap = session.cache.generated("soap")
    parse = session.speed(soap)["yardstick"]
    for name, text in {"bare": quotes.bare_subscriptions, "wrapped": quotes.subscriptions}.items():
        (scratch / name).write_text(text, "utf-8")
    (scratch / "quotes").write_bytes(b"\0".join([*quotes.records, b""]))
    ways: list[list[str | Path]] = [
        [scratch / "bare", scratch / "quotes", "whole", "/*"],
        [scratch / "wrapped", scratch / "quotes", "records", quotes.path],
        [soap.subscriptions, soap.messages, "whole", "/*"],
        [soap.subscriptions, soap.messages, "until", HEADER],
    ]
    columns = ["A quote as a message", "As a record", "Its speed", "soap, whole", "With until"]
    table = Table(["Interface", *columns, f"Times as fast as pugixml's {duration(parse)} (≥ 100)"])
    environment = {**os.environ, "PYTHONPATH": str(scratch)}
    for name, program in build_interfaces(session, scratch).items():
        runs = [json.loads(subprocess.check_output([*program, *way], env=environment)) for way in ways]
        (message, record, whole, until), ids = zip(*runs, strict=True)
        cells = [duration(message), duration(record), percent(message / record), duration(whole), duration(until)]
        table.add(name, *cells, at_least(parse / until, 100, rate), right=ids[0] == ids[1] and ids[2] == ids[3] > 0)
    until, count = time_until_in_command(session, scratch, soap)
    table.add("Command", *[""] * 4, duration(until), at_least(parse / until, 100, rate), right=count == ids[2])
    session.report.table("records-interfaces", table)


def run(session: Session) -> None:
    session.build("xsieve-cli")
    cases = documents.generated(session.cache)
    cases += [case for folder in session.families for case in documents.from_family(session.cache, folder)]
    with tempfile.TemporaryDirectory() as scratch:
        compare_with_lines(session, Path(scratch), cases)
        measure_memory(session, Path(scratch), cases[:2])
        measure_growth(session, Path(scratch))
        compare_interfaces(session, Path(scratch), cases[0])
