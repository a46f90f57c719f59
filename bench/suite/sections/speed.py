"""A whole match against parsing alone, on generated and on real messages."""

from .. import plots
from ..inputs.datasets import Dataset
from ..report import Table, at_least, at_most, duration, number, rate, size
from ..session import Figures, Session

# The most time that a match may take, where parsing takes 1.
GOALS = {
    "soap": 0.33,
    "sensor": 1,
    "quotes": 1,
    "quotes-json": 1,
    "orders": 1.2,
    "book": 2,
    "paths": 2,
    "schemas": 2.5,
    "twigs": 3,
    "feeds": 3.5,
    "recursive": 30,
    "logs": 4.5,
    "logs-json": 3.5,
}
FIRST_SIGHT_GOAL, REPEATED_GOAL = 14, 8
MATCH_COLUMNS = ["Subscriptions", "Message", "Ids", "Parse", "Match"]
COST_COLUMNS = ["Cold ÷ warm (≤ 3)", "Adds a second (≥ 300,000)", "Memory", "Memory goal"]
AXIS = "time of a whole match, where parsing alone takes 1"


def match_cells(data: Dataset, run: Figures) -> list[str]:
    times = [duration(run["yardstick"]), duration(run["warm"])]
    return [number(data.count), size(run["bytes"]), number(run["matches"]), *times]


def cost_cells(data: Dataset, run: Figures) -> list[str]:
    allowed = 200 * data.count + 48e6
    return [
        at_most(run["cold"] / run["warm"], 3),
        at_least(data.count / run["load"], 300_000, rate),
        at_most(run["memory"], allowed, size),
        size(allowed),
    ]


def datasets(session: Session) -> list[Dataset]:
    real = [data for folder in session.families for data in session.cache.family(folder)]
    return [*map(session.cache.generated, GOALS), *real]


def run(session: Session) -> None:
    generated(session)
    if session.families:
        real(session)


def generated(session: Session) -> None:
    table = Table(["Workload", *MATCH_COLUMNS, "Ratio", "Goal", "Ratio, portable"])
    series: dict[str, dict[str, float]] = {"xsieve": {}, "XSIEVE_SIMD=portable": {}, "goal": GOALS}
    for name, goal in GOALS.items():
        data = session.cache.generated(name)
        best, portable = session.speed(data, runs=3), session.speed(data, simd="portable")
        ratios = [at_most(best["ratio"], goal), f"{goal:g}", number(portable["ratio"])]
        table.add(name, *match_cells(data, best), *ratios, right=best["right"] and portable["right"])
        if name not in table.wrong:
            series["xsieve"][name], series["XSIEVE_SIMD=portable"][name] = best["ratio"], portable["ratio"]
    plots.dots(session.report.plot_path("speed"), AXIS, series)
    session.report.table("speed", table, plot="Match time over parse time for each workload, with its goal")
    costs(session, "costs", {name: session.cache.generated(name) for name in GOALS})


def real(session: Session) -> None:
    goals = [f"Ratio (≤ {FIRST_SIGHT_GOAL})", "Ratio, portable", "Repeated", f"Ratio, repeated (≤ {REPEATED_GOAL})"]
    table = Table(["Family", *MATCH_COLUMNS, *goals])
    series: dict[str, dict[str, float]] = {"first sight": {}, "repeated": {}, "goal": {}}
    families = {folder.name: session.cache.family(folder) for folder in session.families}
    splits = ["--splits", 3 if session.quick else 21, "--seed", session.cache.seed]
    for name, (repeated, once) in families.items():
        first = session.speed(once, *splits, runs=3, measurement="first-sight")
        portable = session.speed(once, *splits, simd="portable", measurement="first-sight")
        again = session.speed(repeated, runs=3)
        table.add(
            name,
            *match_cells(once, first),
            at_most(first["ratio"], FIRST_SIGHT_GOAL),
            number(portable["ratio"]),
            duration(again["warm"]),
            at_most(again["ratio"], REPEATED_GOAL),
            right=first["right"] and portable["right"] and again["right"],
        )
        series["goal"][name] = FIRST_SIGHT_GOAL
        if name not in table.wrong:
            series["first sight"][name], series["repeated"][name] = first["ratio"], again["ratio"]
    plots.dots(session.report.plot_path("real"), AXIS, series)
    plot = "Match time over parse time for real messages, at first sight with its goal, and repeated"
    session.report.table("real", table, plot=plot)
    costs(session, "real-costs", {name: repeated for name, (repeated, _) in families.items()})


def costs(session: Session, block: str, workloads: dict[str, Dataset]) -> None:
    table = Table(["Workload", *COST_COLUMNS])
    for name, data in workloads.items():
        figures = session.speed(data)
        table.add(name, *cost_cells(data, figures), right=figures["right"])
    session.report.table(block, table)
