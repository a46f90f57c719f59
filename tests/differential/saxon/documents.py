"""Small random documents, in which an element's name says what its text is meant to be.

    <r><s>ab</s><n>2.50</n><g id="a" n="1"><n>x</n><d>2026-03-01</d></g><b>true</b></r>

A `g` is a group of such elements. Now and then a text is junk.
"""

from random import Random
from typing import NamedTuple

# There is no `Σ`, as Saxon 13.1 lowers a final one to `σ`.
PIECES = ["a", "a", "b", "ab", "A", "B", "k", "1", "22", " ", "\n", "-", "_", "+", "é", "É", "ß", "Ω", "ω", "٣", "𐐀"]
WORDS = ["a", "a", "b", "ab", "A", "k", "1", "22", "é"]
INTEGERS = ["0", "1", "1", "2", "2", "3", "-1", "-3", "10"]
NUMBERS = ["0", "1", "2", "2.0", "-1", "10", "0.5", "0.1", "0.2", "0.3", "2.50", "-2.5", "1.005", "2.675", "19.99"]
DAYS = ["2026-02-28", "2026-03-01", "2026-03-01", "2024-02-29", "1969-12-31"]
TIMES = ["00:00:00", "01:00:00", "23:00:00", "23:00:00.5", "23:00:00.500001", "24:00:00"]
ZONES = ["", "Z", "+00:00", "+01:00", "-01:00", "-14:00"]
NO_DATES = ["", "soon", "2026-02-29", "2026-13-01T00:00:00", "2026-03-01T25:00:00"]
DURATIONS = ["P1D", "PT24H", "-P1D", "PT0S", "PT1H", "PT90M", "P2DT3H4M5.5S", "-PT0.25S", "P365D"]
# Each is at the edge of what some type reads.
ODDITIES = [
    *["", " 7 ", "+5", "-0", "007", ".5", "5.", ".", "1.0", "1e2", "1E-2", "1e", "1 0", "0x1", "--1", "INF", "-INF"],
    *[
        "NaN",
        "Infinity",
        "inf",
        "true",
        " false ",
        "TRUE",
        "1",
        "0",
        "P1D",
        " PT1.5S ",
        "PT",
        "P",
        "P1DT",
        "P1M",
        "P1H",
    ],
    *["-P1D", "P-1D", "PT1M1H", "P1.5D", "2026-03-01", " 2026-03-01 ", "2026-03-01Z", "2026-03-01+15:00", "2026-3-1"],
    *["20260301", "2026-02-30", "2026-03-01T09:30:00", "2026-03-01T09:30", "2026-03-01 09:30:00", "1 March 2026"],
    *["2026-03-01T24:00:00", "2026-03-01T24:00:01", "2026-03-01T09:30:60", "2026-03-01T09:30:00+0100"],
]
JUNK = 0.07


class Message(NamedTuple):
    text: str


def random_text(random: Random, most: int) -> str:
    return "".join(random.choices(PIECES, k=random.randint(0, most)))


def random_instant(random: Random) -> str:
    return f"{random.choice(DAYS)}T{random.choice(TIMES)}{random.choice(ZONES)}"


def random_value(random: Random, name: str) -> str:
    if name == "s":
        words = random.choice([" ", " ", ",", "  "]).join(random.choices(WORDS, k=random.choice([1, 1, 2, 3])))
        return random.choice([words, random_text(random, 4)])
    if name == "x":
        return random.choice(ODDITIES)
    if random.random() < JUNK:
        return random.choice({"t": NO_DATES, "d": NO_DATES[:3]}.get(name, ["", "x", "n/a"]))
    pools = {"i": INTEGERS, "n": NUMBERS, "b": ["true", "false", "1", "0"], "d": DAYS, "p": DURATIONS}
    text = random_instant(random) if name == "t" else random.choice(pools[name])
    return f" {text}\n" if random.random() < 0.1 else text


def random_content(random: Random, depth: int) -> str:
    counts = [0, 1, 1, 2, 3] if depth == 0 else [0, 0, 1, 1, 2][: 6 - depth]
    names = [name for name in "sinbdtpx" for _ in range(random.choice(counts))]
    children = [f"<{name}>{random_value(random, name)}</{name}>" for name in names]
    for _ in range(random.randint(0, [3, 1, 0][depth])):
        attributes = f' id="{random.choice(WORDS)}"' + f' n="{random.choice(NUMBERS)}"' * (random.random() < 0.7)
        children.append(f"<g{attributes}>{random_content(random, depth + 1)}</g>")
    random.shuffle(children)
    return "".join(children)


def random_message(random: Random) -> Message:
    return Message(f"<r>{random_content(random, 0)}</r>")
