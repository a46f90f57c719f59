"""The router on NATS: against a relay, beside subscribers that lag, and at the edge against hop by hop."""

import json
import os
import shutil
import subprocess

from ..inputs.datasets import Dataset
from ..report import Table, at_least, duration, number, rate, size
from ..session import ROOT, Figures, Session

WORKLOADS = ["quotes", "feeds", "soap", "book"]
MODES = {"at_least_once": "at least once", "at_most_once": "at most once"}
NEIGHBOURS = {"alone": "none", "slow": "one slow", "absent": "one away", "many": "100 away"}
BOOK_SIZES = [1000, 5000, 20_000]


def datasets(_: Session) -> list[Dataset]:
    """None needs libxml2's answers. The harness counts copies against the library's."""
    return []


def measure(
    session: Session, measurement: str, data: Dataset, subscribers: int, *more: str, is_current: bool = False
) -> Figures:
    """With `is_current`, the server is that of Debian unstable, if it can be had."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if is_current and subprocess.run([ROOT / "tests/newer", "nats-server"], check=False).returncode == 0:
        path = f"{ROOT}/target/newer/usr/sbin"
    server = shutil.which("nats-server", path=path) or "nats-server"
    command = [session.program("xsieve-bench-routing"), measurement, data.subscriptions, data.messages]
    options = ["--subscribers", subscribers, "--seconds", session.seconds(0.7), "--nats-server", server, *more]
    output = subprocess.check_output([*map(str, command + options), "--xsieve", session.program("xsieve")])
    figures: Figures = json.loads(output)
    return figures


def latency(figures: Figures) -> str:
    return f"{duration(figures['median'])} / {duration(figures['p99'])}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def run(session: Session) -> None:
    session.build("xsieve-cli", "--package", "xsieve-bench-routing")
    rates = ["Messages/s", "Relay", "Share (≥ 90%, at most once 80%)", "Relay with headers", "Share of that"]
    table = Table(["Workload", "Copies", *rates, "Latency", "Relay's latency", "Start"])
    for name in WORKLOADS:
        figures = measure(session, "rates", session.cache.generated(name, session.million // 10), 1000)
        for mode, title in MODES.items():
            router, relay, padded = (figures[mode][way] for way in ["router", "relay", "padded"])
            table.add(
                f"{name}, {title}",
                number(figures["copies"]),
                rate(router["rate"]),
                rate(relay["rate"]),
                at_least(router["rate"] / relay["rate"], 0.8 if mode == "at_most_once" else 0.9, percent),
                rate(padded["rate"]),
                percent(router["rate"] / padded["rate"]),
                latency(router),
                latency(relay),
                duration(figures[mode]["start"]),
            )
    session.report.table("routing", table)

    table = Table(["Message and neighbours", "Messages/s", "Latency", "Copies/s on return"])
    for length in (BOOK_SIZES[0], BOOK_SIZES[-1]):
        figures = measure(session, "neighbours", session.cache.books(length, 200), 1)
        for case, title in NEIGHBOURS.items():
            row = figures[case]
            back = rate(row["return"]) if "return" in row else ""
            table.add(f"{size(length)}, {title}", rate(row["rate"]), latency(row), back)
    session.report.table("neighbours", table)

    table = Table(["Message", "First link", "Second link", "Latency", "To set up the first link"])
    for length in BOOK_SIZES:
        figures = measure(session, "links", session.cache.books(length, 200), 40)
        for way, title in {"edge": "at the edge", "hops": "hop by hop"}.items():
            row = figures[way]
            table.add(f"{size(row['message'])}, {title}", *map(size, row["links"]), latency(row), size(row["setup"][0]))
    session.report.table("links", table)
