"""No way to write a subscription may cost time for each subscriber: the worst of many, ranges, and what is left."""

import random
import statistics
from functools import partial
from string import ascii_lowercase, ascii_uppercase

from ..inputs import forms
from ..inputs.datasets import Dataset
from ..report import Table, at_most, duration, number
from ..session import Figures, Session

DRAWN, SHOWN = 60, 8
# A hundred times the subscribers may take so many times as long, and so many times as long as a plain equality.
GROWTH, OVER_PLAIN = 3, 15
# Each of these needs one mechanism, so they also serve to measure that.
NAMED = {
    "substring": (forms.orders, "substring(/order/mail, 1, 8) = '{w}'"),
    "margin": (forms.orders, "/order/price > /order/cost + {n}"),
    "shared join": (forms.orders, "/order/code = '{w}' or /order/code = /order/mail"),
    "shared branch": (forms.orders, "/order/code = '{w}' or /order/line[9]"),
    "ranges, z last": (forms.items, "//item[x > {x} and y > {y} and z > {z}]"),
    "ranges, z first": (forms.items, "//item[z > {z} and x > {x} and y > {y}]"),
    "ranges after an equality": (forms.items, "//item[cat = 'books' and x > {x} and y > {y} and z > {z}]"),
    "a window": (forms.items, "//item[x > {x} and y > {y} and w > {z} and w < {z} + 2]"),
}
# Forms of XPath 2.0, each with one that libxml2 can run for the same answers.
LATER = {
    "some $l in /order/line satisfies starts-with($l/@class, '{w}')": "/order/line[starts-with(@class, '{w}')]",
    "every $l in /order/line satisfies $l/@weight >= {n}": "not(/order/line[not(@weight >= {n})])",
    "every $l in /order/line satisfies starts-with($l/@class, '{w}')": (
        "not(/order/line[not(starts-with(@class, '{w}'))])"
    ),
    "if (/order/price > 6) then /order/code = '{w}' else /order/cost > {n}": (
        "/order[price > 6 and code = '{w}' or not(price > 6) and cost > {n}]"
    ),
    "/order/code eq '{w}'": "/order/code = '{w}'",
    "/order[price gt {n}]": "/order[price > {n}]",
    "/order/line/substring(@class, 1, 8) = '{w}'": "/order/line[substring(@class, 1, 8) = '{w}']",
    "/order/(code | mail) = '{w}'": "/order/code = '{w}' or /order/mail = '{w}'",
    "let $limit := {n}, $price := /order/price return $price > $limit": "/order/price > {n}",
    "xs:decimal(/order/price) > {n}": "/order/price > {n}",
    "sum(for $l in /order/line return xs:integer($l/@count)) = {n}": "sum(/order/line/@count) = {n}",
    "max(/order/line/@weight) > {n}": "/order/line/@weight > {n}",
    "xs:integer(/order/cost) = {n} to {n} + 2": "/order[cost >= {n} and cost <= {n} + 2]",
    "tokenize(/order/mail, '@') = '{w}'": "starts-with(/order/mail, '{w}@')",
    "contains-token(/order/line/@class, '{w}')": "/order/line[starts-with(@class, '{w} ')]",
    "/order/code || '!' = '{w}!'": "/order/code = '{w}'",
    "some $l in /order/line satisfies $l/@weight > {n} and /order/type = 'sale'": (
        "/order[line/@weight > {n} and type = 'sale']"
    ),
}
# Each subscriber's own numbers keep it from the index, but the sums are everybody's.
SHARED_SUMS = "sum(//item/x) mod {x} < sum(//item/z) mod {y}"
JOINS = [
    "/order/{a} > /order/{b}",
    "/order/{a} * /order/{b} > sum(/order/line/@count)",
    "contains(/order/note, /order/{a})",
]


def sizes(session: Session) -> tuple[int, int]:
    return session.million // 10, session.million // 1000


def pair(session: Session, name: str) -> list[Dataset]:
    """Many subscribers and few, for a named form or one that was drawn."""
    make, written = NAMED.get(name, (forms.orders, name))
    both = [session.cache.written(written, partial(make, written=written), count) for count in sizes(session)]
    if name in LATER:
        twin = LATER[name]
        both[1].twin = session.cache.written(twin, partial(make, written=twin), both[1].count)
    return both


def shared_sums(session: Session) -> Dataset:
    return session.cache.written(SHARED_SUMS, partial(forms.items, written=SHARED_SUMS), 200)


def drawn(session: Session) -> list[str]:
    rng = random.Random(session.cache.seed)
    return [forms.form(rng) for _ in range(DRAWN // session.cache.shrink)]


def join(session: Session, written: str) -> Dataset:
    return session.cache.written(written, partial(forms.joins, written=written), 200)


def datasets(session: Session) -> list[Dataset]:
    """libxml2 is asked about the few. The many begin with the same lines."""
    return [
        *(pair(session, name)[1] for name in [forms.PLAIN, *NAMED, *LATER, *drawn(session)]),
        *map(partial(join, session), JOINS),
    ]


def measure(session: Session, name: str) -> tuple[Figures, Figures]:
    many, few = pair(session, name)
    small = session.speed(few)
    large = session.harness("speed", many, "--answers", len(few.expected[1]))
    return small, large | {"right": small["right"] and few.agrees(large["answers"])}


def code(written: str) -> str:
    return f"`{written.replace(ascii_uppercase, 'A…Z').replace(ascii_lowercase, 'a…z')}`".replace("|", r"\|")


def run(session: Session) -> None:
    plain = measure(session, forms.PLAIN)[1]["warm"]
    columns = ["Ids at 100,000", "Match at 1,000", "At 100,000", f"Growth (≤ {GROWTH})"]

    def cells(few: Figures, many: Figures) -> list[str]:
        times = [duration(few["warm"]), duration(many["warm"])]
        return [number(many["matches"]), *times, at_most(many["warm"] / few["warm"], GROWTH)]

    def badness(name: str) -> float:
        few, many = measured[name]
        return float(
            max(many["warm"] / few["warm"] / GROWTH, many["warm"] / plain / OVER_PLAIN, 1e9 * (not many["right"]))
        )

    measured = {name: measure(session, name) for name in drawn(session)}
    table = Table(["Form", *columns, f"÷ equality (≤ {OVER_PLAIN})"])
    for name in sorted(measured, key=badness, reverse=True)[:SHOWN]:
        few, many = measured[name]
        table.add(code(name), *cells(few, many), at_most(many["warm"] / plain, OVER_PLAIN), right=many["right"])
    middle = statistics.median(many["warm"] for _, many in measured.values())
    session.report.table("forms", table)
    session.report.block(
        "forms-summary",
        f"{sum(badness(name) <= 1 for name in measured)} of {len(measured)} forms meet both goals. With 100,000 "
        f"subscribers, the equality takes {duration(plain)} and the median form {duration(middle)}.",
    )

    table = Table(["Case", "Form", *columns])
    for name, (_, written) in NAMED.items():
        few, many = measure(session, name)
        table.add(name, code(written), *cells(few, many), right=many["right"])
    session.report.table("named-forms", table)

    table = Table(["Form", *columns, f"÷ equality (≤ {OVER_PLAIN})"])
    for name in LATER:
        few, many = measure(session, name)
        table.add(code(name), *cells(few, many), at_most(many["warm"] / plain, OVER_PLAIN), right=many["right"])
    session.report.table("later-forms", table)

    table = Table(["Evaluated one by one", "For each subscription"])
    for written in JOINS:
        data = join(session, written)
        figures = session.speed(data)
        table.add(code(written), duration(figures["warm"] / data.count), right=figures["right"])
    session.report.table("joins", table)
