"""EventBridge patterns, JMS selectors, topic filters and messages inside strings."""

import json
import math
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..inputs import languages
from ..inputs.datasets import Dataset, keep
from ..inputs.patterns import as_patterns
from ..report import Table, at_least, at_most, duration, number, rate
from ..session import Figures, Session

# ActiveMQ 5.17 takes 490 µs to try 10,000 selectors one by one. The goal is a three-hundredth of that.
SELECTOR_SECONDS = 490e-6 / 300
JSON = ["quotes-json", "orders"]
MESSAGES = 40_000
CHECKED = 10


def datasets(session: Session) -> list[Dataset]:
    return [session.cache.generated(name) for name in JSON]


def run(session: Session) -> None:
    patterns(session)
    inside_strings(session)
    on_properties(session)


def written(session: Session, name: str, texts: Iterable[str]) -> Path:
    end = "\0" if name.endswith(".msgs") else "\n"
    return keep(session.cache.folder / "languages" / name, lambda: (f"{text}{end}".encode() for text in texts))


def events(session: Session, name: str, dress: Callable[[dict[str, Any]], object] = lambda event: event) -> Path:
    rng, count = random.Random(session.cache.seed), session.million // 10
    drawn = (languages.compact(dress(languages.event(rng, count))) for _ in range(MESSAGES // session.cache.shrink))
    return written(session, f"{name}.msgs", drawn)


def rules(session: Session, equality_alone: bool) -> tuple[Dataset, Dataset]:
    """The same subscriptions in XPath, and as patterns."""
    rng, count = random.Random(session.cache.seed), session.million // 10
    name = "events, equality alone" if equality_alone else "events"
    pairs = [languages.rule(rng, count, equality_alone) for _ in range(count)]
    xpath, patterns = (written(session, f"{name}-{side}.subs", (pair[side] for pair in pairs)) for side in [1, 0])
    messages = events(session, "events")
    return Dataset(name, count, xpath, messages), Dataset(name, count, patterns, messages)


def with_dots(session: Session, data: Dataset) -> Dataset:
    messages = events(session, "dotted", lambda event: event | {"labels": {"app.example.org/name": "shop"}})
    return Dataset("events with a dotted key", data.count, data.subscriptions, messages)


def race(session: Session, rivals: Iterable[tuple[Path, Path]], *options: object) -> list[Figures]:
    files = [file for pair in rivals for file in pair]
    return list(session.harness("rivals", None, *files, *options)["rivals"])


def patterns(session: Session) -> None:
    table = Table(["Workload", "Subscriptions", "Matches", "XPath", "Patterns", "÷ XPath (≤ 1.2)", "Loaded a second"])
    pairs = [(data, as_patterns(data)) for data in datasets(session)]
    pairs += [rules(session, equality_alone) for equality_alone in [True, False]]
    xpath, same = (with_dots(session, data) for data in pairs[-1])
    for data, as_pattern in [*pairs, (xpath, same)]:
        theirs, ours = race(session, ((one.subscriptions, one.messages) for one in [data, as_pattern]))
        cells = [number(data.count), number(ours["matches"]), duration(theirs["warm"]), duration(ours["warm"])]
        cells += [at_most(ours["to_first"], 1.2), rate(data.count / ours["load"])]
        table.add(data.name, *cells, right=ours["digest"] == theirs["digest"])
    session.report.table("patterns", table)


def inside_strings(session: Session) -> None:
    table = Table(["Workload", "As the message", "Inside a string", "Times as long"])
    wrapped = events(session, "wrapped", lambda event: {"id": event["id"], "body": languages.compact(event)})
    for equality_alone in [True, False]:
        data = rules(session, equality_alone)[0]
        inner = written(session, f"{data.name}-inner.subs", (languages.in_a_string(line[:-1]) for line in data.lines()))
        plain, inside = race(session, [(data.subscriptions, data.messages), (inner, wrapped)])
        cells = [duration(plain["warm"]), duration(inside["warm"]), number(inside["to_first"])]
        table.add(data.name, *cells, right=plain["digest"] == inside["digest"])
    session.report.table("inside-strings", table)


def on_properties(session: Session) -> None:
    counts = [session.million // 100, session.million // 10]
    columns = ["Matches", f"{counts[0]:,} (selectors ≤ {duration(SELECTOR_SECONDS)})", f"{counts[1]:,}", "Times as long (≤ 2)"]
    table = Table(["Subscriptions", *columns, "Loaded a second (≥ 300,000)"])
    for name, draw in {"Selectors": languages.selector, "Topic filters": languages.topic_filter}.items():
        files, expected = [], []
        for count in counts:
            rng = random.Random(session.cache.seed)
            messages = [languages.properties(rng, count) for _ in range(MESSAGES // session.cache.shrink)]
            filters = [draw(rng, count) for _ in range(count)]
            subscriptions = written(session, f"{name}-{count}.subs", (text for text, _ in filters))
            files.append((subscriptions, written(session, f"properties-{count}.msgs", map(json.dumps, messages))))
            last = messages[: -CHECKED - 1 : -1]
            expected.append([[line for line, (_, holds) in enumerate(filters, 1) if holds(one)] for one in last])
        few, many = race(session, files, "--properties", "--answers", CHECKED)
        goal = SELECTOR_SECONDS if draw is languages.selector else math.inf
        cells = [number(many["matches"]), at_most(few["warm"], goal, duration), duration(many["warm"])]
        cells += [at_most(many["to_first"], 2), at_least(counts[1] / many["load"], 300_000, rate)]
        table.add(name, *cells, right=[[sorted(ids) for ids in run["answers"]] for run in [few, many]] == expected)
    session.report.table("selectors", table)
