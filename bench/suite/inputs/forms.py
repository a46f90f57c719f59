"""Ways to write one subscription, drawn from the grammar. Each subscriber fills in a word {w} or a number {n}.

Messages have small numbers and few of the words, so that a hundred times the subscribers get hardly more matches.
"""

import itertools
import random
from string import ascii_lowercase, ascii_uppercase

from .parts import Workload

PLAIN = "/order/code = '{w}'"
# Messages draw on the words of the first so many subscribers.
WORDS = 2000
NUMBERS = ["price", "cost", "count", "line/@weight", "line[last()]/@count"]
TEXTS = ["code", "mail", "note", "line/@class", "line[@weight > 1]/@class"]
# Every message passes the first of these, and none the second.
COMMON = ["price > 0", "type = 'sale'", "price != cost + 0.125", "count(line) < 9", "string-length(code) > count"]
RARE = ["price > cost * 1000", "type = 'refund'", "code = mail", "line[9]", "contains(code, note)"]


def word(number: int) -> str:
    return "".join(random.Random(number).choices(ascii_lowercase, k=8))


def number(rng: random.Random, at: str, depth: int) -> str:
    """A positive number of the message. `at` leads to the order."""
    if depth == 0:
        return at + rng.choice(NUMBERS)
    inner, other = number(rng, at, depth - 1), number(rng, at, 0)
    return rng.choice(
        [
            f"({inner} {rng.choice('+*')} {other})",
            f"({inner} {rng.choice(['+', '*', 'div'])} {rng.choice(['2', '0.5', '(1 + 1)'])})",
            f"({other} div {inner})",
            f"{rng.choice(['round', 'ceiling', 'number'])}({inner})",
            f"count({at}{rng.choice(['line', '*', 'line[@weight > 1]', 'line/@*'])})",
            f"sum({at}line/@weight)",
            f"string-length({text(rng, at, depth - 1)})",
        ]
    )


def text(rng: random.Random, at: str, depth: int) -> str:
    if depth == 0:
        return at + rng.choice(TEXTS)
    inner = text(rng, at, depth - 1)
    return rng.choice(
        [
            f"normalize-space({inner})",
            f"string({inner})",
            f"translate({inner}, '{ascii_uppercase}', '{ascii_lowercase}')",
            f"substring({inner}, 1, 8)",
            f"substring-before(concat({inner}, '@'), '@')",
            f"concat({inner}, ' ', {text(rng, at, 0)})",
            f"concat({inner}, name({at}line))",
        ]
    )


def test(rng: random.Random, at: str) -> str:
    value, other, string = number(rng, at, rng.randint(0, 2)), number(rng, at, 0), text(rng, at, rng.randint(0, 2))
    limit = rng.choice(["{n}", "{n}", "{n} + 1", "2 * {n}", "number('{n}')"])
    own = rng.choice(["'{w}'", "'{w}'", "concat('{w}', '')", "normalize-space(' {w}')"])
    return rng.choice(
        [
            f"{value} {rng.choice(['>', '>=', '='])} {limit}",
            f"{limit} < {value}",
            f"not({value} <= {limit})",
            f"{value} - {{n}} > 0",
            f"{value} {rng.choice('>=')} {other} {rng.choice('+*')} {{n}}",
            f"{value} > {other} * 1.1 + {{n}}",
            f"{value} div ({{n}} + 1) > {other}",
            f"({value} - {{n}}) * {other} > 3",
            f"{value} > {{n}} and {value} < {{n}} + 2",
            f"{string} = {own}",
            f"{string} = '{{w}}' or {string} = '{{w}}s'",
            f"{rng.choice(['contains', 'starts-with'])}({string}, {own})",
            f"contains({string}, {own}) = true()",
            f"contains(' {{w}} other ', concat(' ', {string}, ' '))",
            f"starts-with('{{w}}/', {at}code)",
            f"count({at}line[contains(@class, {own})]) > {rng.randint(0, 1)}",
            f"{at}{rng.choice(['node()', '*', 'descendant::text()'])}[. = {own}]",
        ]
    )


def form(rng: random.Random) -> str:
    """A test, perhaps beside a condition that all subscribers share, in a predicate or at the top."""
    places = [("/order/", "{}"), ("/order/", "{}"), ("//", "{}"), ("", "/order[{}]"), ("", "//*[code][{}]")]
    at, around = rng.choice(places)
    own = test(rng, at)
    if rng.random() < 0.5:
        operator, shared = rng.choice([("and", COMMON), ("and", COMMON), ("or", RARE)])
        beside = f"/order[{rng.choice(shared)}]" if at else rng.choice(shared)
        own = f" {operator} ".join(rng.sample([f"({own})", beside], 2))
    return around.replace("{}", own)


def orders(rng: random.Random, written: str) -> Workload:
    """Orders, and subscribers who each fill in one form."""
    subscribers = itertools.count()

    def message() -> str:
        code, user, host = (word(rng.randrange(WORDS)) for _ in range(3))
        lines = "".join(
            f'<line class="{word(rng.randrange(WORDS))} b" weight="{rng.randint(1, 4)}" count="{rng.randint(1, 3)}"/>'
            for _ in range(rng.randint(1, 5))
        )
        return (
            f"<order><type>sale</type><code>{code}</code><mail>{user}@{host}.example</mail>"
            f"<note> Ask  {user} first </note><price>{rng.uniform(1, 12):.2f}</price><cost>{rng.randint(1, 6)}</cost>"
            f"<count>{rng.randint(1, 3)}</count>{lines}</order>"
        )

    def subscription() -> str:
        own = next(subscribers)
        return written.replace("{w}", word(own) if "{w}" in written else "").replace("{n}", str(own))

    return Workload(message, subscription, 100_000, 2000)


def items(rng: random.Random, written: str) -> Workload:
    """200 items, and limits that are all drawn alike. The items pass most on `x` and `y`, and hardly any on `z`."""

    def item() -> str:
        x, y, z, w = (rng.randrange(*span) for span in [(9 * 10**6, 10**7)] * 2 + [(0, 300), (0, 10**7)])
        return f"<item><cat>books</cat><x>{x}</x><y>{y}</y><z>{z}</z><w>{w}</w></item>"

    def subscription() -> str:
        return written.format(**{axis: rng.randrange(10**7) for axis in "xyz"})

    return Workload(lambda: f"<list>{''.join(item() for _ in range(200))}</list>", subscription, 100_000, 40)


def joins(rng: random.Random, written: str) -> Workload:
    """The same orders, and joins of two numbers {a} and {b}. Spaces keep those that are alike from being answered once."""
    workload, subscribers = orders(rng, PLAIN), itertools.count()

    def subscription() -> str:
        one, other = rng.sample(NUMBERS[:4], 2)
        return written.format(a=one, b=other) + " " * next(subscribers)

    return Workload(workload.message, subscription, 200, 2000)
