"""The command, against a loop in Python and against the library."""

import errno
import json
import os
import re
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from ..inputs.datasets import Answers, Dataset
from ..inputs.reference import Loop
from ..report import Table, at_least, at_most, duration, rate, size
from ..session import Session
from .peers import same
from .speed import GOALS

PASSES = 5


def datasets(session: Session) -> list[Dataset]:
    return [session.cache.generated(name) for name in GOALS]


def arguments(session: Session, data: Dataset) -> list[str | Path]:
    return [session.program("xsieve"), "match", "-s", data.subscriptions, "--lines", "--threads", "1"]


def reach(pipe: Path, process: subprocess.Popen[bytes]) -> tuple[float, int]:
    """Waits until the process opens the named pipe. Returns the time, and its peak memory so far."""
    while process.poll() is None:
        try:
            descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.0002)
            continue
        now = time.perf_counter()
        [peak] = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
        os.close(descriptor)
        return now, int(peak) * 1024
    raise subprocess.CalledProcessError(process.returncode, process.args)


def time_command(session: Session, data: Dataset, messages: list[bytes], repeats: int) -> tuple[float, float, int]:
    """The load time, the best pass's time a line, and the peak memory. Empty pipes mark where passes end."""
    with tempfile.TemporaryDirectory() as scratch:
        file, marks = Path(scratch, "lines"), [Path(scratch, f"mark{index}") for index in range(PASSES + 1)]
        file.write_bytes(b"\n".join([*messages, b""]))
        for mark in marks:
            os.mkfifo(mark)
        # A short name, since every line of output holds it.
        inputs = [name for mark in marks for name in [*[file.name] * repeats, mark.name]][repeats:]
        start = time.perf_counter()
        with subprocess.Popen([*arguments(session, data), *inputs], cwd=scratch, stdout=subprocess.DEVNULL) as process:
            try:
                times, peaks = zip(*[reach(mark, process) for mark in marks], strict=True)
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
    best = min(end - begin for begin, end in pairwise(times))
    return times[0] - start, best / repeats / len(messages), peaks[-1]


def time_lxml(data: Dataset, messages: list[bytes], seconds: float) -> tuple[float, Answers]:
    loop, answers, start = Loop(data.lines()), [], time.perf_counter()
    for message in messages:
        answers.append(loop.answer(message))
        if time.perf_counter() - start > seconds:
            break
    return (time.perf_counter() - start) / len(answers), answers


def run(session: Session) -> None:
    session.build("xsieve-cli")
    against_lxml, against_library = ["lxml", "Times as fast", "Goal"], ["Added to the library", "Goal"]
    table = Table(["Workload", "A line", *against_lxml, *against_library, "Load", "Peak memory"])
    for data in datasets(session):
        messages = data.read_messages()
        sample = messages[:-21:-1]
        library = session.speed(data, "--passes", PASSES)
        repeats = max(1, round(session.seconds(0.1) / (library["best_pass"] * len(messages))))
        load, line, peak = time_command(session, data, messages, repeats)
        output = subprocess.check_output(arguments(session, data), input=b"\n".join(sample))
        lxml, answers = time_lxml(data, sample, session.seconds(0.5))
        goal, allowed = 10 if data.name == "soap" else 100, 100e-9 + 10e-9 * library["matches"]
        is_quotes = data.name == "quotes"
        table.add(
            data.name,
            duration(line),
            duration(lxml),
            at_least(lxml / line, goal, rate),
            str(goal),
            at_most(line - library["best_pass"], allowed, duration),
            duration(allowed),
            f"{at_most(load, 2, duration)} (≤ 2 s)" if is_quotes else duration(load),
            f"{at_most(peak, 150e6, size)} (≤ 150 MB)" if is_quotes else size(peak),
            right=same([json.loads(record)["matches"] for record in output.splitlines()], answers),
        )
    session.report.table("command", table)
