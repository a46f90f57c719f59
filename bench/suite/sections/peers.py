"""Other libraries that give the same answers."""

from .. import plots
from ..inputs.datasets import Answers, Dataset, keep
from ..inputs.patterns import as_patterns, has_range
from ..report import Table, at_least, at_most, duration, number, rate, size
from ..session import Session
from .languages import JSON, rules
from .speed import GOALS

# These call functions that XPath 1.0 lacks.
BEYOND_PEERS = ["logs", "logs-json"]
XML = [name for name in GOALS if name not in JSON + BEYOND_PEERS]
# pugixml compares prefixes, not namespaces, and these messages use other prefixes than their subscriptions.
BEYOND_PUGIXML = ["soap"]


def same(ours: Answers, theirs: Answers) -> bool:
    return bool(theirs) and list(map(sorted, ours[: len(theirs)])) == list(map(sorted, theirs))


def without_ranges(data: Dataset) -> Dataset:
    lines = [line.encode() for line in data.lines() if not has_range(line)]
    path = keep(data.subscriptions.with_stem(f"{data.count}-without-ranges"), lambda: lines)
    return Dataset(f"{data.name}, without range tests", len(lines), path, data.messages)


def for_quamina(session: Session) -> list[Dataset]:
    quotes, orders = (session.cache.generated(name, 5000 if session.quick else None) for name in JSON)
    # The range tests of `orders` make quamina 0.7 panic.
    return [as_patterns(data) for data in [quotes, without_ranges(quotes), without_ranges(orders)]]


def datasets(session: Session) -> list[Dataset]:
    return [*map(session.cache.generated, XML), *for_quamina(session)]


def run(session: Session) -> None:
    loops(session)
    quamina(session)


def loops(session: Session) -> None:
    table = Table(["Workload", "pugixml", "÷ xsieve", "libxml2", "÷ xsieve"])
    series: dict[str, dict[str, float]] = {"xsieve": {}, "pugixml": {}, "libxml2": {}}
    for name in XML:
        data = session.cache.generated(name)
        ours = session.speed(data, runs=3)
        cells, times, right = [], {"xsieve": ours["warm"]}, ours["right"]
        for library in ["pugixml", "libxml2"]:
            if library == "pugixml" and name in BEYOND_PUGIXML:
                cells += ["no namespaces", ""]
                continue
            peer = session.harness(
                "loop", data, "--library", library, "--answers", 5, "--seconds", session.seconds(0.5)
            )
            right = right and same(ours["answers"], peer["answers"])
            times[library] = peer["warm"]
            cells += [duration(peer["warm"]), rate(peer["warm"] / ours["warm"])]
        table.add(name, *cells, right=right)
        for library in times if right else []:
            series[library][name] = times[library]
    plots.dots(session.report.plot_path("loops"), "time for one message", series, duration)
    session.report.table("loops", table, plot="The time for one message in xsieve, pugixml and libxml2")


def quamina(session: Session) -> None:
    speeds = ["xsieve", "quamina", "Times as fast (≥ 4)"]
    memory = ["xsieve's memory", "quamina's", "Share (≤ 0.1)"]
    table = Table(["Workload", "Subscriptions", *speeds, *memory, "xsieve's load", "quamina's"])
    for data in [*for_quamina(session), rules(session, equality_alone=True)[1]]:
        # libxml2 can judge only those that have a twin in XPath 1.0. The others are judged by quamina alone.
        ours = session.speed(data, "--digest") if data.twin else session.harness("speed", data, "--digest")
        theirs = session.harness("quamina", data)
        table.add(
            data.name,
            number(data.count),
            *(duration(figures["warm"]) for figures in [ours, theirs]),
            at_least(theirs["warm"] / ours["warm"], 4),
            *(size(figures["memory"]) for figures in [ours, theirs]),
            at_most(ours["memory"] / theirs["memory"], 0.1),
            *(duration(figures["load"]) for figures in [ours, theirs]),
            right=ours.get("right", True) and ours["digest"] == theirs["digest"],
        )
    session.report.table("quamina", table)
