"""Random tests of one path against lists, patterns and dates, of the kinds that have an index of their own.

Saxon is told to read a path's first node, to convert text to a number as XPath 1.0 does, and that text which is no
date fails.
"""

from random import Random

from .documents import DAYS, NUMBERS, random_instant, random_text
from .patterns import random_pattern
from .spellings import Both, fill, same

OPERATORS = ["=", "!=", "<", "<=", ">", ">="]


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


def random_conditions(random: Random) -> Both:
    template = random.choice(["{}", "{}", "{}", "not({})", "{} and {}", "{} or {}"])
    return fill(template, condition(random), condition(random))
