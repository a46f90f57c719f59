"""Scopes, owners and costly subscribers."""

from ..inputs.datasets import Dataset
from ..report import Table, at_most, duration, number, size
from ..session import Session
from .changes import CHANGED

# Each level of nesting multiplies the work by the number of siblings.
DEPTH = 14
COSTLY = {
    "Nested predicates": "//*[" + "(.|../*)[" * DEPTH + ". = ../x{n}" + "]" * (DEPTH + 1),
    "The same, 500 bytes long": "//*[" + "(.|../*)[" * DEPTH + ". = ../x{n}" + " or . = ../y" * 28 + "]" * (DEPTH + 1),
    "Nested counts": "//*[" + "count((.|../*)[" * DEPTH + ". = ../x" + "]) > {n}" * DEPTH + "]",
    "A computed value": "count(//*[" + "(.|../*)[" * DEPTH + ". = ../x{n}" + "]" * (DEPTH + 1) + ") > 99",
}
SMALL_MESSAGES = ["<r><a/><b/><c/><d/></r>", "<r>" + "<a>some text</a>" * 12 + "</r>"]


def datasets(session: Session) -> list[Dataset]:
    return [session.cache.generated(name, session.million) for name in CHANGED]


def run(session: Session) -> None:
    scopes(session)
    owners(session)
    costly(session)


def scopes(session: Session) -> None:
    table = Table(["Workload", "Alone", "The same scope ÷ alone (≤ 2)", "A random scope", "÷ alone (≤ 2)", "Memory"])
    for name, data in zip(CHANGED, datasets(session), strict=True):
        figures = session.harness("scopes", data, "--among", session.million // 100)
        staying, moving = (at_most(figures[way] / figures["alone"], 2) for way in ["staying", "moving"])
        cells = [duration(figures["alone"]), staying, duration(figures["moving"]), moving, size(figures["memory"])]
        table.add(name, *cells, right=figures["right"])
    session.report.table("scopes", table)


def owners(session: Session) -> None:
    table = Table(["Workload", "Ids", "Distinct owners", "Added for each id (≤ 3 ns)"])
    for name, data in zip(CHANGED, datasets(session), strict=True):
        figures = session.harness("owners", data, "--among", session.million // 100)
        cells = [number(figures["ids"]), number(figures["owners"]), at_most(figures["added"], 3e-9, duration)]
        table.add(name, *cells, right=figures["right"])
    session.report.table("owners", table)


def costly(session: Session) -> None:
    table = Table(
        ["Costly subscriptions", *(f"A match of {len(message)} bytes (≤ 250 ms)" for message in SMALL_MESSAGES)]
    )
    for name, form in COSTLY.items():
        runs = [session.harness("costly", None, form, message, "--count", 1000) for message in SMALL_MESSAGES]
        cells = (at_most(run["seconds"], 0.25, duration) for run in runs)
        table.add(name, *cells, right=all(run["right"] for run in runs))
    session.report.table("costly", table)
