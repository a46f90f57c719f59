"""Changes while matching, long churn, large loads and restarts."""

import tempfile
from pathlib import Path

from ..inputs.datasets import Dataset
from ..report import Table, at_least, at_most, duration, number, rate, size
from ..session import Session
from .wide import SWEPT

CHANGED = ["quotes", "schemas", "twigs"]
RATE = 10_000


def with_spares(session: Session, name: str) -> Dataset:
    """A million subscriptions, and those that four seconds of changes will add."""
    return session.cache.generated(name, session.million + int(session.seconds(4) * RATE / 2))


def datasets(session: Session) -> list[Dataset]:
    return [
        *(session.cache.generated(name, 10 * session.million) for name in SWEPT),
        *(with_spares(session, name) for name in CHANGED),
        *(session.cache.generated(name, session.million) for name in CHANGED),
    ]


def run(session: Session) -> None:
    while_matching(session)
    while_quiet(session)
    churn(session)
    large_loads(session)
    restarts(session)


def while_matching(session: Session) -> None:
    writing = ["Changes a second", "Add, p99 (≤ 50 µs)", "Remove, p99 (≤ 50 µs)", "Longest change (≤ 10 ms)"]
    matching = ["Throughput kept (≥ 0.85)", "Longest match at rest", "Longest under changes (≤ 1 ms more)"]
    table = Table(["Workload", *writing, *matching])
    for name in CHANGED:
        data = with_spares(session, name)
        options = ["--live", session.million, "--rate", RATE, "--answers", len(data.expected[1])]
        runs = [session.harness("changes", data, *options) for _ in range(1 if session.quick else 3)]
        figures = sorted(runs, key=lambda run: run["kept"])[len(runs) // 2]
        table.add(
            name,
            at_least(figures["rate"], 0.99 * RATE, rate),
            *(at_most(figures[change]["p99"], 50e-6, duration) for change in ["add", "remove"]),
            at_most(max(figures["add"]["max"], figures["remove"]["max"]), 10e-3, duration),
            at_least(figures["kept"], 0.85),
            duration(figures["resting"]["max"]),
            at_most(figures["changing"]["max"], figures["resting"]["max"] + 1e-3, duration),
            right=data.agrees(figures["answers"], range(figures["removed"] + 1, data.count + 1)),
        )
    session.report.table("changes", table)


def while_quiet(session: Session) -> None:
    matching = ["Longest match at rest", "Longest during the adds (≤ 1 ms more)"]
    table = Table(["Workload", *matching, "Per cent of a core, for a change a second (≤ 1)"])
    for name in CHANGED:
        data = session.cache.generated(name, session.million)
        figures = session.checked("quiet", data, "--seconds", int(session.seconds(10)))
        longest = at_most(figures["longest"], figures["resting"] + 1e-3, duration)
        share = at_most(100 * figures["share"], 1, lambda share: f"{share:.1f}")
        table.add(name, duration(figures["resting"]), longest, share, right=figures["right"])
    session.report.table("quiet", table)


def churn(session: Session) -> None:
    live, adds = session.million // 10, 10 * session.million
    options = ["--live", live, "--adds", adds]
    fresh, churned = session.harness("churn", None, *options, "--fresh"), session.harness("churn", None, *options)
    table = Table([f"{live:,} live", "Fresh load", f"After {adds:,} adds and as many removes", "Ratio", "Goal"])
    memories = [("Memory, straight after", "memory", size, 2), ("Memory, once merging has ended", "settled", size, 2)]
    for label, key, show, goal in [*memories, ("Match", "warm", duration, 1.1)]:
        cells = [show(fresh[key]), show(churned[key]), at_most(churned[key] / fresh[key], goal), f"{goal:g}"]
        table.add(label, *cells, right=fresh["digest"] == churned["digest"])
    table.add("Time to get there", duration(fresh["seconds"]), duration(churned["seconds"]), "", "")
    session.report.table("churn", table)


def large_loads(session: Session) -> None:
    table = Table(["Workload", "Load time, ten million ÷ one (≤ 12)", "Memory, ten million ÷ one (≤ 12)"])
    for name in SWEPT:
        ten, one = (session.speed(session.cache.generated(name, times * session.million)) for times in [10, 1])
        ratios = (at_most(ten[key] / one[key], 12) for key in ["load", "memory"])
        table.add(name, *ratios, right=ten["right"] and one["right"])
    session.report.table("loads", table)


def restarts(session: Session) -> None:
    table = Table(["Workload", "File", "Save", "Load and first answer (≤ 1 s)"])
    for name in CHANGED:
        data = session.cache.generated(name, session.million)
        with tempfile.TemporaryDirectory() as scratch:
            file = ["--file", Path(scratch, "engine")]
            saved, restored = session.harness("save", data, *file), session.checked("restore", data, *file)
        cells = [size(saved["bytes"]), duration(saved["seconds"]), at_most(restored["seconds"], 1, duration)]
        table.add(f"{name} × {number(data.count)}", *cells, right=restored["right"])
    session.report.table("restarts", table)
