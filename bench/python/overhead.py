"""Times the installed xsieve package against the Rust library, on the same subscriptions and messages.

The two take turns. Each figure is the CPU time of the best pass, in nanoseconds a message.
"""

import argparse
import random
import subprocess
import tempfile
import time
from array import array
from collections.abc import Callable
from functools import partial
from pathlib import Path

import xsieve

ROOT = Path(__file__).resolve().parents[2]
BASELINE = ["cargo", "run", "--quiet", "--release", "--package", "xsieve-python-baseline", "--"]
COLUMNS = ["Rust `matches`", "Its sort", "Its list", "`match`", "Added", "Rust batch", "`match_batch`", "Ratio"]


def write_quotes(directory: Path, quotes_per_message: int, count: int) -> tuple[Path, Path]:
    """100,000 price alerts on 10,000 symbols, and messages of quotes that each set off about one."""
    rng = random.Random(1)
    subscriptions, messages = directory / "subscriptions", directory / "messages"
    subscriptions.write_text(
        "".join(f"/feed/quote[symbol='S{n % 10_000}'][price>{rng.randrange(1000)}]\n" for n in range(100_000))
    )

    def quote() -> str:
        return f"<quote><symbol>S{rng.randrange(10_000)}</symbol><price>{rng.uniform(0, 200):.2f}</price></quote>"

    messages.write_text(
        "".join(f"<feed>{''.join(quote() for _ in range(quotes_per_message))}</feed>\0" for _ in range(count))
    )
    return subscriptions, messages


def cpu_time(work: Callable[[], object]) -> int:
    start = time.process_time_ns()
    work()
    return time.process_time_ns() - start


def measure(subscriptions: Path, messages_file: Path, rounds: int) -> str:
    engine = xsieve.Engine()
    engine.add_file(subscriptions)
    messages = [message for message in messages_file.read_bytes().split(b"\0") if message]
    rows = [array("I", row) for row in engine.match_batch(messages, threads=1)]
    empty_rows = [array("I") for _ in rows]
    matches = sum(map(len, rows))

    def match_each() -> None:
        for message in messages:
            engine.match(message)

    def list_each(arrays: list["array[int]"]) -> None:
        for row in arrays:
            row.tolist()

    command = [*BASELINE, str(subscriptions.resolve()), str(messages_file.resolve())]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rust:

        def in_rust(kind: str) -> int:
            assert rust.stdin and rust.stdout
            print(kind, file=rust.stdin, flush=True)
            nanoseconds, found = map(int, rust.stdout.readline().split())
            if found != matches:
                raise SystemExit(f"Rust found {found} matches, and Python {matches}")
            return nanoseconds

        passes: list[Callable[[], int]] = [
            partial(in_rust, "match"),
            partial(in_rust, "sorted"),
            partial(in_rust, "batch"),
            partial(cpu_time, match_each),
            partial(cpu_time, partial(engine.match_batch, messages, threads=1)),
            partial(cpu_time, partial(list_each, rows)),
            partial(cpu_time, partial(list_each, empty_rows)),
        ]
        # Each pass runs twice in a row, so that it also meets the processor's caches as it left them itself.
        times = [[min(one_pass(), one_pass()) for one_pass in passes] for _ in range(rounds)]

    plain, ordered, rust_batch, match, batch, lists, empty_lists = (min(column) / len(rows) for column in zip(*times))
    listing = lists - empty_lists
    figures = [plain, ordered - plain, listing, match, match - ordered - listing, rust_batch, batch]
    size = sum(map(len, messages)) / len(rows)
    cells = [f"{size:,.0f}", f"{matches / len(rows):,.1f}", *(f"{figure:,.0f}" for figure in figures)]
    return f"| {' | '.join(cells)} | {batch / rust_batch:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument(
        "--files",
        nargs=2,
        type=Path,
        action="append",
        metavar=("SUBSCRIPTIONS", "MESSAGES"),
        help="use these in place of generated quotes; each message ends in a zero byte",
    )
    arguments = parser.parse_args()
    print(f"| Bytes | Matches | {' | '.join(COLUMNS)} |\n{'|--:' * (len(COLUMNS) + 2)}|")
    for subscriptions, messages in arguments.files or []:
        print(measure(subscriptions, messages, arguments.rounds), flush=True)
    if not arguments.files:
        with tempfile.TemporaryDirectory() as directory:
            for quotes_per_message, count in [(1, 50_000), (16, 4000), (1000, 60)]:
                print(measure(*write_quotes(Path(directory), quotes_per_message, count), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
