"""Results through each interface, beside a loop in Python that gives the same with lxml."""

import importlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lxml import etree

from ..inputs.datasets import Dataset
from ..report import Table, duration, number, size
from ..session import ROOT, Session

MESSAGES = 200
ITEMS = 20
CATEGORIES = 1000
WORDS = ["green", "tea", "crème", "pot", "cups & saucers", '"best"', "price", "kettle", "with", "a", "the", "of"]
MAP = " ! map{'name': title, 'url': link, 'price': number(price)}"
PATHS = {
    "1": ["/feed/item[price > 50]"],
    "1,000": [f"/feed/item[category = 'c{category}']" for category in range(CATEGORIES)],
    "1,000 copies of 1": ["/feed/item[price > 50]"] * 1000,
}
FORMS = {"Elements": "", "Texts": "/title/text()", "Records": MAP}
ROWS = [
    *((form, "XML", paths) for paths in ["1", "1,000"] for form in FORMS),
    ("Elements", "XML", "1,000 copies of 1"),
    *((form, "JSON", "1,000") for form in ["Elements", "Records"]),
]
TITLE, LINK, PRICE = map(etree.XPath, ["string(title)", "string(link)", "string(price)"])

Found = dict[int, list[Any]]


def datasets(_: Session) -> list[Dataset]:
    return []


def draw_item(rng: random.Random) -> dict[str, str]:
    return {
        "title": " ".join(rng.choices(WORDS, k=4)),
        "link": f"https://shop.example/{rng.randrange(10**6)}",
        "category": f"c{rng.randrange(CATEGORIES)}",
        "price": f"{rng.uniform(1, 100):.2f}",
        "description": " ".join(rng.choices(WORDS, k=rng.randint(5, 30))),
    }


def as_xml(items: list[dict[str, str]]) -> bytes:
    feed = etree.Element("feed", nsmap={"dc": "http://purl.org/dc/elements/1.1/"})
    for item in items:
        element = etree.SubElement(feed, "item")
        for name, value in item.items():
            etree.SubElement(element, name).text = value
    return bytes(etree.tostring(feed, encoding="utf-8"))


def lxml_loop(paths: list[str], form: str, message_format: str) -> Callable[[bytes], Found]:
    """It takes XML, and is spared the duplicates too."""
    ids: dict[str, list[int]] = {}
    for line, path in enumerate(paths, start=1):
        ids.setdefault(path + FORMS[form].replace(MAP, ""), []).append(line)
    queries = [(etree.XPath(path, smart_strings=False), own) for path, own in ids.items()]

    def convert(node: Any) -> Any:
        if form == "Records":
            return {"name": TITLE(node), "url": LINK(node), "price": float(PRICE(node))}
        if message_format == "JSON":
            return json.dumps({child.tag: child.text for child in node}, ensure_ascii=False)
        return node if form == "Texts" else etree.tostring(node, encoding="unicode")

    def answer(message: bytes) -> Found:
        tree, found = etree.fromstring(message), {}
        for query, own in queries:
            if nodes := query(tree):
                shared = [convert(node) for node in nodes]
                found.update(dict.fromkeys(own, shared))
        return found

    return answer


def best(work: Callable[[], object], passes: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(passes))


def time_loop(answer: Callable[[bytes], Found], messages: list[bytes], passes: int) -> float:
    def work() -> None:
        for message in messages:
            answer(message)

    return best(work, passes) / len(messages)


def time_command(command: list[Any], lines: Path, repeats: int) -> float:
    """Less the time that it takes to start."""

    def run_on(*files: Any) -> float:
        return best(lambda: subprocess.run([*command, *files], stdout=subprocess.DEVNULL, check=True), 3)

    return (run_on(*[lines] * repeats) - run_on("--lines", "/dev/null")) / repeats / MESSAGES


def text_bytes(result: Any) -> int:
    """Of a record, as the engine writes it."""
    if isinstance(result, dict):
        result = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
    return len(result.encode())


def prepare(session: Session, folder: Path) -> Any:
    """Builds the C program in `folder`, and returns the Python module."""
    session.build("xsieve-cli", "--package", "xsieve-ffi", "--package", "xsieve-python")
    sources = [ROOT / "bench/c/results.c", session.program("libxsieve_ffi.a")]
    subprocess.run(["cc", "-O2", "-I", ROOT / "ffi/include", *sources, "-lm", "-o", folder / "c"], check=True)
    shutil.copytree(ROOT / "python/xsieve", folder / "xsieve")
    shutil.copyfile(session.program("libxsieve_native.so"), folder / "xsieve/_native.abi3.so")
    sys.path.insert(0, str(folder))
    return importlib.import_module("xsieve")


def run(session: Session) -> None:
    rng = random.Random(session.cache.seed)
    feeds = [[draw_item(rng) for _ in range(ITEMS)] for _ in range(MESSAGES)]
    formats = {
        "XML": [as_xml(items) for items in feeds],
        "JSON": [json.dumps({"feed": {"item": items}}, ensure_ascii=False).encode() for items in feeds],
    }
    interfaces = ["Ids alone", "Rust", "C", "Python", "Command", "lxml", "÷ Python"]
    table = Table(["Results", "Message", "Subscriptions", "Their size", *interfaces])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        xsieve, data, lines = prepare(session, folder), Dataset("", 0, folder / "s", folder / "m"), folder / "l.jsonl"
        for form, message_format, count in ROWS:
            xpaths, messages = [path + FORMS[form] for path in PATHS[count]], formats[message_format]
            data.subscriptions.write_text("".join(f"{xpath}\n" for xpath in xpaths))
            data.messages.write_bytes(b"\0".join([*messages, b""]))
            lines.write_bytes(b"\n".join(messages))
            engine, loop = xsieve.Engine(), lxml_loop(PATHS[count], form, message_format)
            engine.add_file(data.subscriptions)
            found = [engine.results(message) for message in messages]
            total = sum(text_bytes(result) for lists in found for results in lists.values() for result in results)
            rust = session.harness("results", data)
            c_time, c_bytes = subprocess.check_output([folder / "c", data.subscriptions, data.messages]).split()
            command = [str(session.program("xsieve")), "match", "--results", "-j1", "-s", str(data.subscriptions)]
            printed = subprocess.check_output([*command, "--lines"], input=b"\n".join(messages[:5])).splitlines()
            python, lxml = time_loop(engine.results, messages, 20), time_loop(loop, formats["XML"][:20], 3)
            table.add(
                form,
                f"{size(sum(map(len, messages)) / MESSAGES)} {message_format}",
                count,
                size(total / MESSAGES),
                *map(duration, [rust["ids"], rust["results"], float(c_time), python]),
                duration(time_command(command, lines, 2 if total > 1e8 else 20)),
                *([duration(lxml), number(lxml / python)] if message_format == "XML" else ["", ""]),
                right=found[:20] == [loop(message) for message in formats["XML"][:20]]
                and [json.loads(line)["results"] for line in printed] == json.loads(json.dumps(found[:5]))
                and rust["bytes"] == int(c_bytes) == total,
            )
    session.report.table("results", table)
