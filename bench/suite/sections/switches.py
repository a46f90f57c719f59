"""What each fast path and cache of the engine buys: the slowdown without it, on every workload that uses it."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..inputs.beyond import BEYOND
from ..inputs.datasets import Dataset
from ..inputs.mixes import MIXES
from ..inputs.rules import rule_set
from ..report import Table, marked, number
from ..session import Session
from . import beyond, forms, languages, speed, wide

# A mechanism is worth its code if some workload is this much slower without it.
GOAL = 1.1
PLACES = [f"Greatest slowdown (≥ {GOAL})", "Second", "Third"]
CHANGED = ["quotes", "schemas", "twigs"]
# Without their mechanism, the evaluator would take minutes for 100,000 of these.
FEW = ["substring", "margin", "shared join"]


class Case(NamedTuple):
    name: str
    way: str
    data: Dataset
    options: list[str]


def cases(session: Session) -> Iterator[Case]:
    cache = session.cache
    for name in speed.GOALS:
        yield Case(name, "stream", cache.generated(name), [])
    for folder in session.families:
        repeated, once = cache.family(folder)
        yield Case(f"real {folder.name}", "first-sight", once, [])
        yield Case(f"real {folder.name}, repeated", "stream", repeated, [])
    if session.rules:
        rules = rule_set(cache, session.rules)
        yield Case("rules", "first-sight", rules.once, [])
        yield Case("rules, repeated", "stream", rules.repeated, [])
    for data in map(cache.generated, MIXES):
        yield Case(data.name, "stream", data, wide.recoding(data))
    for name in BEYOND:
        yield Case(name, "stream", cache.beyond(name, beyond.COUNTS[-1], "own"), beyond.costs(name))
    for name in forms.NAMED:
        yield Case(name, "stream", forms.pair(session, name)[1 if name in FEW else 0], [])
    yield Case("joins", "stream", forms.join(session, forms.JOINS[0]), [])
    yield Case("some", "stream", forms.pair(session, next(iter(forms.LATER)))[1], [])
    yield Case("shared sums", "stream", forms.shared_sums(session), [])
    events = languages.rules(session, equality_alone=False)[1]
    for data in [events, languages.with_dots(session, events)]:
        yield Case(data.name, "stream", data, [])
    for name in CHANGED:
        yield Case(f"{name}, with changes", "changes", cache.generated(name, 50_000 // cache.shrink), [])


def datasets(session: Session) -> list[Dataset]:
    """Generates the inputs. None needs libxml2's answers, as the engine with every switch on is the reference."""
    list(cases(session))
    return []


def run(session: Session) -> None:
    session.build("xsieve-bench", "--bin", "xsieve-switches", "--features", "tuning")
    slowdowns: dict[str, dict[str, float]] = {}
    wrong: set[str] = set()
    for name, way, data, options in cases(session):
        command: list[str | Path] = [
            session.program("xsieve-switches"),
            way,
            data.subscriptions,
            data.messages,
            *options,
        ]
        process = subprocess.run(
            [*command, "--seconds", str(session.seconds(0.06))], check=False, stdout=subprocess.PIPE
        )
        # The other workloads are still worth their minutes.
        if process.returncode:
            session.report.wrong.append(f"switches: {name} ended with status {process.returncode}")
            continue
        cells = []
        for mechanism, outcome in json.loads(process.stdout):
            measured = slowdowns.setdefault(mechanism, {})
            if outcome == "wrong":
                wrong.add(mechanism)
                cells.append(f"{mechanism} changes an answer")
            elif outcome != "unused":
                measured[name] = outcome
                cells.append(f"{mechanism} {outcome:.2f}")
        print(f"{name}: {', '.join(cells)}", flush=True)

    table = Table(["Mechanism", "Workloads that use it", *PLACES])
    for mechanism, measured in slowdowns.items():
        table.add(mechanism, str(len(measured)), *greatest(measured), right=mechanism not in wrong)
    session.report.table("switches", table)


def greatest(slowdowns: dict[str, float]) -> list[str]:
    """A cell for each of the places."""
    names = sorted(slowdowns, key=slowdowns.__getitem__, reverse=True)[: len(PLACES)]
    first, *rest = [f"{number(slowdowns[name])} ({name})" for name in names] or ["none"]
    cells = [marked(first, max(slowdowns.values(), default=0) >= GOAL), *rest]
    return cells + [""] * (len(PLACES) - len(cells))
