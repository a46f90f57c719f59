"""Matches a corpus, makes a sparse matrix of messages by subscriptions, and plots each subscription's matches.

It needs NumPy, SciPy and Matplotlib:

    python examples/python/match_corpus.py examples/subscriptions.txt examples/alerts/*.xml examples/orders.jsonl
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.sparse import csr_array

import xsieve

MOST_BARS = 30


def read_corpus(paths: list[Path]) -> Iterator[bytes]:
    for path in paths:
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            yield from xsieve.read_messages(path)
        else:
            yield path.read_bytes()


def plot(counts: dict[str, int], path: Path) -> None:
    figure = Figure(figsize=(7, 1.2 + 0.25 * len(counts)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(counts)), list(counts.values()))
    axes.set_yticks(range(len(counts)), list(counts), parse_math=False)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Messages matched")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("subscriptions", type=Path)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, default=Path("matches.png"))
    arguments = parser.parse_args()

    engine = xsieve.Engine()
    labels = engine.add_file(arguments.subscriptions)
    batch = engine.match_batch(read_corpus(arguments.corpus))
    for index, error in (batch.errors | batch.undecided).items():
        print(f"message {index}: {error}", file=sys.stderr)
    ids, offsets = np.asarray(batch.ids), np.asarray(batch.offsets)
    print(f"{len(batch)} messages, {len(engine)} subscriptions, {len(ids)} matches")
    if len(ids) == 0:
        return

    # Row i is message i, and column j is the subscription on line j.
    matrix = csr_array((np.ones(len(ids), dtype=bool), ids, offsets))
    totals = matrix.sum(axis=0)
    busiest = np.argsort(-totals, kind="stable")[: min(MOST_BARS, np.count_nonzero(totals))]
    counts = {labels.get(line, str(line)): int(totals[line]) for line in busiest.tolist()}
    for name, count in counts.items():
        print(f"{count:8}  {name}")
    plot(counts, arguments.plot)


if __name__ == "__main__":
    main()
