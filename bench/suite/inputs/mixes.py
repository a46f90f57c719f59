"""Workloads unlike the main ones, to find cliffs with."""

import random
import re
import string
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pydoc_data.topics import topics
from xml.sax.saxutils import escape

from .parts import Grammar, Workload, prose, words
from .workloads import WORKLOADS, feeds, recursive_grammar, schemas, sensor


def everything(rng: random.Random) -> Workload:
    """All of the main workloads in one engine, their messages interleaved."""
    parts = [make(random.Random(rng.random())) for make in WORKLOADS.values()]
    shares = [min(part.subscriptions, 150_000) for part in parts]
    traffic = [min(part.messages, 10_000) for part in parts]
    return Workload(
        lambda: rng.choices(parts, traffic)[0].message(),
        lambda: rng.choices(parts, shares)[0].subscription(),
        sum(shares),
        10_000,
        {prefix: uri for part in parts for prefix, uri in part.namespaces.items()},
    )


def tickets(rng: random.Random, subscription: Callable[[list[str]], str], count: int) -> Workload:
    """Flat messages that all have the status `open`, and subscriptions made from their owners' names."""
    owners = words(rng, 20_000)

    def message() -> str:
        flag = f"<{rng.choice(owners[:50])}/>" if rng.random() < 0.5 else ""
        return (
            f"<ticket><status>open</status><owner>{rng.choice(owners)}</owner><queue>q{rng.randrange(20)}</queue>"
            f"<age>{rng.randrange(100_000)}</age><title>{' '.join(rng.sample(owners, 4))}</title>{flag}</ticket>"
        )

    return Workload(message, lambda: subscription(owners), count, 5000)


def negations(rng: random.Random) -> Workload:
    """Only `not()` and `!=`, so that no value selects. Three forms nearly always hold, and three nearly never."""

    def subscription(owners: list[str]) -> str:
        owner = rng.choice(owners)
        forms = [
            f"owner!='{owner}'",
            f"not(owner='{owner}') and queue!='q{rng.randrange(20)}'",
            f"not(contains(title,'{owner}')) and not({rng.choice(owners[:50])})",
            f"status!='open' and owner!='{owner}'",
            f"not(owner!='{owner}')",
            f"not(age>{rng.randrange(1000)}) and owner!='{owner}'",
        ]
        return f"/ticket[{rng.choice(forms)}]"

    return tickets(rng, subscription, 20_000)


def hot_value(rng: random.Random) -> Workload:
    """Every subscription tests a value that every message has, and one rare thing."""

    def subscription(owners: list[str]) -> str:
        age = rng.randrange(100_000)
        forms = [
            f"owner='{rng.choice(owners)}'",
            f"age>{age} and age<{age + 20}",
            f"contains(title,'{rng.choice(owners)}')",
            f"starts-with(owner,'{rng.choice(owners)[:4]}')",
            rng.choice(owners),
        ]
        return f"/ticket[status='open' and {rng.choice(forms)}]"

    return tickets(rng, subscription, 100_000)


def any_element(rng: random.Random) -> Workload:
    """`//*[...]`, which names no element to start from."""
    grammar, vocabulary = Grammar.drawn(rng, 123, values=1000), words(rng, 20_000, 5, 10)
    names, keys = list(grammar.children), sorted({key for keys in grammar.attributes.values() for key in keys})

    def subscription() -> str:
        word, value = rng.choice(vocabulary), rng.randrange(1000)
        forms = [
            f"@{rng.choice(keys)}='{value}'",
            f"@*='{value}' and {rng.choice(names)}",
            f"{rng.choice(names)}='{word}'",
            f".='{word}'",
            f"contains(text(),'{word}')",
            f"{rng.choice(names)} and {rng.choice(names)}",
        ]
        return f"//*[{rng.choice(forms)}]"

    def message() -> str:
        return grammar.element(rng, grammar.root, 4000, 8, lambda: rng.choice(vocabulary))

    return Workload(message, subscription, 50_000, 1000)


def short_keywords(rng: random.Random) -> Workload:
    """Keywords of 1 to 4 letters, on the messages of `feeds`."""

    def subscription() -> str:
        [length] = rng.choices([1, 2, 3, 4], [1, 10, 100, 400])
        keyword = "".join(rng.choices(string.ascii_lowercase, k=length))
        return f"//item[contains({rng.choice(['title', 'description'])},'{keyword}')]"

    return replace(feeds(rng), subscription=subscription, subscriptions=50_000, messages=2000)


def english(rng: random.Random) -> Workload:
    """Words and phrases in passages of the language reference that comes with Python."""
    text = [word for topic in sorted(set(topics.values())) for word in topic.split() if re.search(r"\w", word)]
    vocabulary = sorted({word for word in text if word.isalpha() and len(word) > 3})

    def passage(length: int) -> str:
        start = rng.randrange(len(text) - length)
        return " ".join(text[start : start + length])

    def message() -> str:
        return f"<item><title>{escape(passage(9))}</title><body>{escape(passage(300))}</body></item>"

    def subscription() -> str:
        first, second = rng.sample(vocabulary, 2)
        phrase = passage(rng.randint(3, 4)).replace("'", "")
        forms = [
            f"contains(title,'{first}')",
            f"contains(body,'{first}') and contains(body,'{second}')",
            f"contains(body,'{first} {second}')",
            f"contains(body,'{phrase}')",
        ]
        return f"/item[{rng.choice(forms)}]"

    return Workload(message, subscription, 100_000, 2000)


def recursive_values(rng: random.Random) -> Workload:
    """Twigs with attribute and text tests, over the grammar of `recursive`."""
    grammar, keys, vocabulary = recursive_grammar(rng), words(rng, 8, 2, 7), words(rng, 200)
    grammar.attributes = {name: rng.sample(keys, 1) for name in [*grammar.children, *grammar.leaves()]}
    grammar.values = 50

    def subscription() -> str:
        test = f"[@{rng.choice(keys)}>{rng.randrange(50)}]" if rng.random() < 0.5 else f"[.='{rng.choice(vocabulary)}']"
        return grammar.query(rng, 6, 0.2, 0.3) + test

    def message() -> str:
        return grammar.element(rng, grammar.root, 4000, 12, lambda: rng.choice(vocabulary))

    return Workload(message, subscription, 50_000, 1000)


def negated_twigs(rng: random.Random) -> Workload:
    """The twigs of `schemas`, each inside `not()`."""
    base = schemas(rng)
    return replace(base, subscription=lambda: f"not({base.subscription()})", subscriptions=20_000, messages=2000)


def undeclared_sensor(rng: random.Random) -> Workload:
    """`sensor` without the declaration of UTF-8, so that it can be recoded."""
    base = sensor(rng)
    return replace(base, message=lambda: base.message().partition("?>")[2], messages=5000)


def latin1_feeds(rng: random.Random) -> Workload:
    base, declaration = feeds(rng), '<?xml version="1.0" encoding="ISO-8859-1"?>'
    return replace(base, message=lambda: declaration + base.message().replace("—", "·"), encoding="latin-1")


def sized(shape: str, size: int, rng: random.Random) -> Workload:
    """Lists of about `size` bytes. The subscriptions and the kinds of item do not depend on the size."""
    symbols, text, vocabulary = words(rng, 5000, 4, 4), prose(rng, 8, 12), words(rng, 20_000, 5, 10)
    subscriber = random.Random(rng.random())

    def item() -> str:
        symbol, price = rng.choice(symbols), f"{rng.uniform(100, 500):.2f}"
        if shape == "json":
            return f'{{"symbol":"{symbol}","price":{price}}}'
        if shape == "text":
            return f"<q>{text()} {rng.choice(vocabulary)}</q>"
        return f"<q><sym>{symbol}</sym><px>{price}</px></q>"

    def message() -> str:
        items = [item() for _ in range(max(1, round((size - 10) / {"json": 33, "text": 93, "xml": 37}[shape])))]
        return f'{{"m":{{"q":[{",".join(items)}]}}}}' if shape == "json" else f"<m>{''.join(items)}</m>"

    def subscription() -> str:
        if shape == "text":
            return f"/m/q[contains(.,'{subscriber.choice(vocabulary)}')]"
        symbol, price = ("symbol", "price") if shape == "json" else ("sym", "px")
        return f"/m/q[{symbol}='{subscriber.choice(symbols)}'][{price}>{subscriber.uniform(100, 600):.2f}]"

    return Workload(message, subscription, 10_000, max(4, min(20_000, 10_000_000 // size)))


MIXES: dict[str, Callable[[random.Random], Workload]] = {
    "everything": everything,
    "negations": negations,
    "negated-twigs": negated_twigs,
    "hot-value": hot_value,
    "any-element": any_element,
    "short-keywords": short_keywords,
    "english": english,
    "recursive-values": recursive_values,
    "sensor-utf16": undeclared_sensor,
    "feeds-utf16": feeds,
    "feeds-latin1": latin1_feeds,
}
SHAPES = ["xml", "json", "text"]
SIZES = [50, *(10**power for power in range(2, 9))]
SIZED = {f"{shape}-{size}": partial(sized, shape, size) for shape in SHAPES for size in SIZES}
