"""The size of exact summaries, the false matches of lossy ones, and how fast both are made."""

import itertools
from dataclasses import replace

from .. import plots
from ..inputs.datasets import Dataset, keep
from ..report import Table, at_most, duration, marked, number, size
from ..session import Figures, Session

NAMES = ["schemas", "selective schemas", "sensor", "quotes"]
# With a whole workload's subscriptions nearly every message is wanted, so a summary has little to get wrong.
SITES = [2000, 10_000]
SHARES = [0.025, 0.05, 0.1, 0.2, 0.4]
GOAL_SHARE = 0.1
UPDATES = 2000


def workload(session: Session, name: str, count: int) -> Dataset:
    """Some twigs of `schemas` match any message, and cover all others. The selective ones test two values or more."""
    if name != "selective schemas":
        return session.cache.generated(name, count)
    pool = session.cache.generated("schemas", 3 * count)
    lines = (line.encode() for line in pool.lines() if line.count("='") >= 2)
    path = keep(pool.subscriptions.with_name(f"selective-{count}.subs"), lambda: [next(lines) for _ in range(count)])
    return replace(pool, name=name, count=count, subscriptions=path)


def datasets(session: Session) -> list[Dataset]:
    return [workload(session, name, count) for count in (session.million, *SITES) for name in NAMES]


def measure(session: Session, data: Dataset, *options: object) -> Figures:
    figures = session.checked("summaries", data, *options)
    exact = [figures["exact"], figures["updated"]]
    lossy = [one[side] for one in figures["reduced"] for side in ("own", "baseline") if one[side]]
    figures["right"] &= not any(one["false"] for one in exact) and not any(one["lost"] for one in exact + lossy)
    return figures


def percent(value: float) -> str:
    return f"{number(100 * value)}%"


def ratio(point: Figures) -> str:
    own, baseline = point["own"]["false"], point["baseline"]["false"]
    return marked(number(own / baseline) if baseline else f"{own} to 0", 2 * own <= baseline)


def false_matches(session: Session) -> None:
    columns = ["Workload", "Line", "Exact lines", "Unwanted", "False at a tenth", "Its line", "Baseline"]
    table, panels = Table([*columns, "÷ baseline (≤ 0.5)", "At a tenth of exact, ÷ baseline"]), []
    for name, count in itertools.product(NAMES, SITES):
        data, shares = workload(session, name, count), SHARES if count == SITES[0] else [GOAL_SHARE]
        sizes = ",".join(str(round(share * count)) for share in shares)
        figures = measure(session, data, "--baseline", "--sizes", sizes, "--tenth")
        *points, of_exact = figures["reduced"]
        tenth, unwanted = points[shares.index(GOAL_SHARE)], max(1, figures["unwanted"])
        table.add(
            f"{name}, {count:,}",
            size(figures["bytes"] / data.count),
            number(figures["exact"]["lines"]),
            percent(figures["unwanted"] / figures["unseen"]),
            percent(tenth["own"]["false"] / unwanted),
            size(tenth["own"]["bytes"] / tenth["own"]["lines"]),
            percent(tenth["baseline"]["false"] / unwanted),
            ratio(tenth),
            ratio(of_exact),
            right=figures["right"],
        )
        if figures["unwanted"] and shares is SHARES:
            panels.append(plots.Panel(f"{name}: share of unwanted messages matched", percent))
            for point in points:
                for line, side in [("xsieve", "own"), ("cutting paths short", "baseline")]:
                    panels[-1].add(line, point["max"], max(1, point[side]["false"]) / unwanted)
    plots.lines(session.report.plot_path("summaries"), f"lines for {SITES[0]:,} subscriptions", [panels])
    session.report.table("summaries", table, plot="False matches against the size of a summary")


def speed(session: Session) -> None:
    columns = ["Workload", "Distinct", "Exact lines", "Their size", "Time (≤ 60 s)", "Memory"]
    table = Table([*columns, "With a tenth of those lines (≤ 60 s)", "Update, median", "p99 (≤ 1 ms)", "Most"])
    for name in NAMES:
        figures = measure(session, workload(session, name, session.million), "--tenth", "--updates", UPDATES)
        table.add(
            name,
            number(figures["distinct"]),
            number(figures["exact"]["lines"]),
            size(figures["exact"]["bytes"]),
            at_most(figures["seconds"], 60, duration),
            size(figures["memory"]),
            at_most(figures["seconds"] + figures["reduced"][0]["seconds"], 60, duration),
            duration(figures["updates"]["p50"]),
            at_most(figures["updates"]["p99"], 1e-3, duration),
            duration(figures["updates"]["max"]),
            right=figures["right"],
        )
    session.report.table("summary-speed", table)


def run(session: Session) -> None:
    false_matches(session)
    speed(session)
