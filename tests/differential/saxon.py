"""Random uses of what xsieve takes from XPath 2.0, with Saxon's answers.

Saxon is asked in XPath 2.0's own terms: it is told to read a path's first node, to convert text to a number as
XPath 1.0 does, and that text which is no date fails. The cases keep away from the documented differences, and from
three points where Saxon 13.1 departs from the standards: it lowers a final `Σ` to `σ`, finds `A` in `[^a-[1]]` with the
flag `i`, and misses some matches of a repeated group that can be empty.
"""

import os
import re
import time
from random import Random
from typing import Any, NamedTuple

# Saxon takes the zone of a date that has none from the process.
os.environ["TZ"] = "UTC"
time.tzset()

from saxonche import PySaxonProcessor

CALLS = ["ends-with(", "lower-case(", "upper-case(", "exists(", "empty(", "matches(", "xs:date(", "xs:dateTime("]
OPERATORS = ["=", "!=", "<", "<=", ">", ">="]

PIECES = ["a", "a", "b", "ab", "A", "B", "k", "1", "22", " ", "\n", "-", "_", "+", "é", "É", "ß", "Ω", "ω", "٣", "𐐀"]
NUMBERS = ["0", "1", "2", "2.0", "-1", "10", "0.5"]
ATOMS = [*"aabAkéω𐐀1-..", "ab", *(f"\\{letter}" for letter in "-+nsSdDwWic"), r"\p{Lu}", r"\P{L}", r"\p{Nd}"]
CLASSES = [
    "[ab]",
    "[^a]",
    "[a-k]",
    "[A-Z_]",
    r"[^\s1]",
    r"[\w-[ab]]",
    "[a-z-[b]]",
    "[^a-b-[1]]",
    "[é&&]",
    "[+-]",
    r"[\d.]",
]
REPEATS = ["", "", "", "", "?", "*", "+", "+?", "{2}", "{0,2}", "{1,}"]
DAYS = ["2026-02-28", "2026-03-01", "2026-03-01", "2024-02-29", "1969-12-31"]
TIMES = ["00:00:00", "01:00:00", "23:00:00", "23:00:00.5", "23:00:00.500001", "24:00:00"]
ZONES = ["", "Z", "+00:00", "+01:00", "-01:00", "-14:00"]
NO_DATES = ["", "soon", "2026-02-29", "2026-13-01T00:00:00", "2026-03-01T25:00:00"]

PROCESSOR = PySaxonProcessor(license=False)
XPATH = PROCESSOR.new_xpath_processor()


class Message(NamedTuple):
    text: str
    tree: Any


class Both(NamedTuple):
    """One expression, as xsieve and as Saxon are given it."""

    ours: str
    theirs: str


def same(text: str) -> Both:
    return Both(text, text)


def fill(template: str, *parts: Both) -> Both:
    return Both(template.format(*(part.ours for part in parts)), template.format(*(part.theirs for part in parts)))


def random_text(random: Random, most: int) -> str:
    return "".join(random.choices(PIECES, k=random.randint(0, most)))


def random_instant(random: Random) -> str:
    return f"{random.choice(DAYS)}T{random.choice(TIMES)}{random.choice(ZONES)}"


def random_message(random: Random) -> Message:
    values = {
        "s": lambda: random_text(random, 4),
        "n": lambda: random.choice([*NUMBERS, "x"]),
        "t": lambda: random.choice([random_instant(random), f" {random_instant(random)}\n", random.choice(NO_DATES)]),
        "d": lambda: random.choice(DAYS + NO_DATES[:3]),
    }
    children = [f"<{name}>{value()}</{name}>" for name, value in values.items() for _ in range(random.randint(0, 3))]
    text = f"<r>{''.join(children)}</r>"
    return Message(text, PROCESSOR.parse_xml(xml_text=text, encoding="UTF-8"))


def random_pattern(random: Random, depth: int) -> str:
    def atom() -> str:
        if depth and random.random() < 0.2:
            branches = [random_pattern(random, depth - 1) for _ in range(random.randint(1, 2))]
            if random.random() < 0.5:
                return f"({'|'.join(branches)})"
            return f"({'|'.join(branch + random.choice(ATOMS) for branch in branches)}){random.choice(REPEATS)}"
        return random.choice(random.choice([ATOMS, ATOMS, CLASSES])) + random.choice(REPEATS)

    return "".join(atom() for _ in range(random.randint(1, 3)))


def string(random: Random, path: str) -> Both:
    first = Both(path, f"string(({path})[1])")
    return fill(random.choice(["{}", "{}", "lower-case({})", "upper-case({})"]), first)


def matches(random: Random, path: str) -> Both:
    flags = random.choice(["", "", "i", "s", "m", "x", "is", "q", "qi"])
    if "q" in flags:
        pattern = random_text(random, 2)
    else:
        # With `m`, a pattern that fits an empty line would find one after a final line feed.
        middle = random_pattern(random, 1) + (r"\S" if flags == "m" else "")
        pattern = random.choice(["", "^"]) + (" " if flags == "x" else "") + middle + random.choice(["", "$"])
    return fill("matches({}, {})", string(random, path), same(f"'{pattern}', '{flags}'"))


def compared(random: Random, subject: Both, operator: str, items: list[Both]) -> Both:
    listed = fill(f"({', '.join('{}' for _ in items)})", *items)
    return fill(f"{{}} {operator} {{}}", *random.sample([subject, listed], 2))


def date(random: Random, name: str, path: str) -> Both:
    call = "xs:date" if name == "d" else "xs:dateTime"
    subject = Both(f"{call}({path})", f"({path})[1][. castable as {call}]/{call}(.)")
    texts = [random.choice(DAYS) if name == "d" else random_instant(random) for _ in range(random.randint(1, 3))]
    return compared(random, subject, random.choice(OPERATORS), [same(f"{call}('{text}')") for text in texts])


def test(random: Random, name: str, path: str) -> Both:
    count = random.randint(0, 5)
    if random.random() < 0.1:
        return same(f"{random.choice(['exists', 'empty'])}({path})")
    if name in "td":
        return date(random, name, path)
    if name == "n":
        subject = random.choice([Both(path, f"{path}/number()"), same(f"count({path})")])
        return compared(random, subject, random.choice(OPERATORS), [same(n) for n in random.choices(NUMBERS, k=count)])
    texts = [same(f"'{random_text(random, 2)}'") for _ in range(count)] + [same("/r/s[2]")] * (random.random() < 0.2)
    return random.choice(
        [
            matches(random, path),
            matches(random, path),
            fill("ends-with({}, {})", string(random, path), same(f"'{random_text(random, 1)}'")),
            compared(random, same(path), random.choice(["=", "=", "!="]), texts),
            compared(random, fill("string({})", string(random, path)), "=", texts),
        ]
    )


def condition(random: Random) -> Both:
    name = random.choice("ssssnttd")
    if random.random() < 0.5:
        return test(random, name, f"/r/{name}")
    return fill(f"/r/{name}[{random.choice(['{}', '{}', 'not({})'])}]", test(random, name, "."))


def random_case(random: Random, messages: list[Message]) -> tuple[str, list[bool]]:
    """An expression and its answers."""
    template = random.choice(["{}", "{}", "{}", "not({})", "{} and {}", "{} or {}"])
    ours, theirs = fill(template, condition(random), condition(random))
    answers = []
    for message in messages:
        XPATH.set_context(xdm_item=message.tree)
        answers.append(XPATH.effective_boolean_value(theirs, encoding="UTF-8"))
    return ours, answers


FEATURES = {"functions": CALLS, "operators": OPERATORS}
FEATURE = re.compile(r"[a-z][a-zT:-]*\(|(?<= )(?:=|[!<>]=?)(?= )")
