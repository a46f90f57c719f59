"""A set of business rules in XPath 2.0, all matched on real documents, against parsing alone."""

from ..inputs.datasets import Dataset
from ..inputs.rules import rule_set
from ..report import Table, at_most, duration, number, size
from ..session import Session

# The most time that a match may take, where parsing takes 1.
GOAL = 8


def datasets(session: Session) -> list[Dataset]:
    return list(rule_set(session.cache, session.rules)) if session.rules else []


def run(session: Session) -> None:
    if not session.rules:
        print("Skipped: it needs --rules.")
        return
    once, repeated, everything = rule_set(session.cache, session.rules)
    seed = ["--seed", session.cache.seed]
    # The files may all be valid, and an engine that never matched would then pass. The other documents break the rules.
    right = session.checked("first-sight", everything, "--splits", 1, *seed)["right"]
    first = session.speed(once, "--splits", 3 if session.quick else 21, *seed, runs=3, measurement="first-sight")
    again = session.speed(repeated, runs=3)
    table = Table(["Messages", "Rules", "Message", "Ids", "Parse", "Match", f"Ratio (≤ {GOAL})"])
    for name, figures in {"first sight": first, "repeated": again}.items():
        table.add(
            name,
            number(once.count),
            size(figures["bytes"]),
            number(figures["matches"]),
            duration(figures["yardstick"]),
            duration(figures["warm"]),
            at_most(figures["ratio"], GOAL),
            right=right and figures["right"],
        )
    session.report.table("rules", table)
