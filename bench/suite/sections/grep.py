"""The command as grep, against jq on JSON lines and against lxml on XML records."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lxml import etree

from ..inputs.datasets import Dataset
from ..report import Table, at_least, duration, size
from ..session import Session

ROUNDS = 3
# So many of the picked messages are compared, beside their number.
COMPARED = 1000


@dataclass
class Case:
    workload: str
    xpath: str
    # For JSON, jq's condition. For XML, the records' name and a test of one.
    peer: str | tuple[str, Callable[[Any], bool]]
    framing: str = "--lines"


CASES = [
    Case("quotes-json", "/quote/price > 450", ".quote.price > 450"),
    Case("orders", "/type = 'shipped'", '.type == "shipped"'),
    Case("orders", "/lines/price > 295", "any(.lines[]; .price > 295)", "--stream"),
    Case("quotes", "/all/quote/price > 450", ("quote", lambda quote: float(quote.findtext("price")) > 450)),
    Case("quotes", "/all/quote/price > 0", ("quote", lambda quote: float(quote.findtext("price")) > 0)),
    Case("feeds", "contains(//title, 'ab')", ("rss", lambda feed: "ab" in feed.findtext(".//title"))),
]


def datasets(session: Session) -> list[Dataset]:
    return [session.cache.generated(case.workload) for case in CASES]


def write_input(case: Case, data: Dataset, path: Path, least: int) -> None:
    is_json = isinstance(case.peer, str)
    block = b"".join(re.sub(rb"^<\?xml.*?>", b"", message) + b"\n" for message in data.read_messages()[:20_000])
    with path.open("wb") as file:
        file.writelines(
            [b"" if is_json else b"<all>", *[block] * -(-least // len(block)), b"" if is_json else b"</all>"]
        )


def timed(command: list[str | Path], output: Path) -> float:
    with output.open("wb") as file:
        start = time.perf_counter()
        subprocess.run(command, stdout=file, check=True)
        return time.perf_counter() - start


def time_lxml(source: Path, name: str, test: Callable[[Any], bool], output: Path) -> float:
    with output.open("wb") as file:
        start = time.perf_counter()
        for _, record in etree.iterparse(source, tag=name):
            if test(record):
                file.write(etree.tostring(record, with_tail=False) + b"\n")
            record.clear()
            while record.getprevious() is not None:
                del record.getparent()[0]
        return time.perf_counter() - start


def picked(output: Path, is_json: bool) -> tuple[int, list[object]]:
    """How many messages a file has, and the first of them in a form that does not depend on their spelling."""
    with output.open("rb") as file:
        lines = [line for _, line in zip(range(COMPARED), file, strict=False)]
        count = len(lines) + sum(1 for _ in file)
    return count, [json.loads(line) if is_json else etree.canonicalize(line.decode()) for line in lines]


def run(session: Session) -> None:
    session.build("xsieve-cli")
    table = Table(["Input", "Condition", "Picked", "xsieve", "A second", "Peer", "Times as fast (≥ 10)"])
    for case, data in zip(CASES, datasets(session), strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            source, ours, theirs = (Path(scratch, name) for name in ["input", "ours", "theirs"])
            write_input(case, data, source, 1000 * session.million)
            if isinstance(case.peer, str):
                framing, peer = [case.framing], timed(["jq", "-c", f"select({case.peer})", source], theirs)
            else:
                framing, peer = ["--records", "/all/*"], time_lxml(source, *case.peer, theirs)
            options = ["--print", "--threads", "1", *framing, "-e", case.xpath]
            seconds = min(timed([session.program("xsieve"), "match", *options, source], ours) for _ in range(ROUNDS))
            answers, total = (
                [picked(file, isinstance(case.peer, str)) for file in (ours, theirs)],
                source.stat().st_size,
            )
            table.add(
                f"{case.workload}, `{framing[0]}`",
                f"`{case.xpath}`",
                f"{ours.stat().st_size / total:.0%}",
                duration(seconds),
                size(total / seconds),
                duration(peer),
                at_least(peer / seconds, 10),
                right=answers[0] == answers[1] and answers[0][0] > 0,
            )
    session.report.table("grep", table)
