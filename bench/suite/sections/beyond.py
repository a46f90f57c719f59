"""Words, patterns, dates, networks, ordered twigs and approximate ones, against the nearest plain XPath."""

from dataclasses import replace

from ..inputs import approximate
from ..inputs.beyond import BEYOND
from ..inputs.datasets import Dataset
from ..report import Table, at_most, duration, number, rate, size
from ..session import Session

COUNTS = [10_000, 100_000]
# These are held to twice the time of the plain workload.
LIKE_PLAIN = ["words", "dates", "networks"]


def workload(session: Session, name: str, count: int) -> Dataset:
    own = session.cache.beyond(name, count, "own")
    if name == "approximate":
        return replace(own, judge=approximate.Loop)
    return replace(own, twin=session.cache.beyond(name, count, "reference"))


def costs(name: str) -> list[str]:
    return ["--costs", approximate.COSTS] if name == "approximate" else []


def datasets(session: Session) -> list[Dataset]:
    own = [workload(session, name, count) for name in BEYOND for count in COUNTS]
    return [*own, *(session.cache.beyond(name, COUNTS[-1], "plain") for name in BEYOND)]


def run(session: Session) -> None:
    columns = ["Workload", "Message", "Ids at 10,000", "At 100,000", "Match at 10,000", "At 100,000", "Growth (≤ 2)"]
    table = Table([*columns, "Plain", "÷ plain", "Adds a second", "Memory"])
    for name in BEYOND:
        few, many = (session.speed(workload(session, name, count), *costs(name), runs=3) for count in COUNTS)
        data = session.cache.beyond(name, COUNTS[-1], "plain")
        plain = session.speed(data, runs=3)
        over_plain = many["warm"] / plain["warm"]
        table.add(
            name,
            size(many["bytes"]),
            *(number(figures["matches"]) for figures in (few, many)),
            *(duration(figures["warm"]) for figures in (few, many)),
            at_most(many["warm"] / few["warm"], 2),
            duration(plain["warm"]),
            f"{at_most(over_plain, 2)} (≤ 2)" if name in LIKE_PLAIN else number(over_plain),
            rate(data.count / many["load"]),
            size(many["memory"]),
            right=few["right"] and many["right"] and plain["right"],
        )
    session.report.table("beyond", table)
