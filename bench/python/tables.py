"""Times Engine.match_table against Engine.match_batch on a list of the same messages, and prints the table."""

import json
import random
import time
from collections.abc import Callable
from functools import partial

import pyarrow as pa

import xsieve

ROWS = 400_000
ROUNDS = 9
SYMBOLS = [f"S{number}" for number in range(5000)]


def alerts(rng: random.Random, count: int, prefix: str, is_named: bool = False) -> xsieve.Engine:
    engine = xsieve.Engine()
    with engine.changes() as changes:
        for id in range(count):
            xpath = f"{prefix}symbol = '{rng.choice(SYMBOLS)}' and {prefix}price > {rng.randrange(1000)}"
            changes.add(id, xpath, name=f"alert-{id}" if is_named else None)
    engine.prepare()
    return engine


def best(*runs: Callable[[], object]) -> list[float]:
    """The runs take turns. Gives the best time of each, in nanoseconds a row."""
    times = [[0.0] * ROUNDS for _ in runs]
    for turn in range(ROUNDS):
        for own, run in zip(times, runs, strict=True):
            start = time.perf_counter()
            run()
            own[turn] = time.perf_counter() - start
    return [min(own) / ROWS * 1e9 for own in times]


def main() -> None:
    rng = random.Random(1)
    rows = [
        {"symbol": rng.choice(SYMBOLS), "price": rng.randrange(100_000) / 100, "volume": rng.randrange(10**6)}
        for _ in range(ROWS)
    ]
    bodies = [json.dumps(row) for row in rows]
    table = pa.Table.from_pylist(rows).append_column("body", pa.array(bodies))
    few, many, named = alerts(rng, 10_000, "/"), alerts(rng, 200_000, "/"), alerts(rng, 10_000, "/", is_named=True)
    properties = partial(alerts(rng, 10_000, "$").match_table, table, properties=list(rows[0]))
    cases = {
        "Messages with 1 match": (few, partial(few.match_table, table, "body"), 1),
        "With 20 matches": (many, partial(many.match_table, table, "body"), 1),
        "With 1 match and its name": (named, partial(named.match_table, table, "body"), 1),
        "The same rows as three properties": (few, properties, 2),
    }
    print("| Rows | Threads | `match_batch` | `match_table` | Ratio | Goal |\n|---|--:|--:|--:|--:|--:|")
    for name, (engine, match_table, goal) in cases.items():
        for threads in 1, 2:
            batch, own = best(partial(engine.match_batch, bodies, threads), partial(match_table, threads=threads))
            print(f"| {name} | {threads} | {batch:.0f} | {own:.0f} | {own / batch:.2f} | {goal} |", flush=True)


if __name__ == "__main__":
    main()
