"""Workloads for what goes beyond XPath 1.0.

The values that messages draw on grow with the number of subscriptions, so that the matches stay about as many.
"""

import ipaddress
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from string import ascii_lowercase, ascii_uppercase

from .approximate import approximate
from .parts import Grammar, words
from .spellings import Beyond, Spellings


def whole_words(rng: random.Random, count: int) -> Beyond:
    """News items in sentences, and words and phrases to find in them."""
    common, rare, topics = words(rng, 200, 2, 4), words(rng, count * 3 // 5, 5, 10), words(rng, count // 300)

    def sentence() -> str:
        parts = [rng.choice(rng.choice([common, rare])) + rng.choice([""] * 9 + [","]) for _ in range(12)]
        return " ".join(parts).rstrip(",").capitalize() + "."

    def message() -> str:
        body = " ".join(sentence() for _ in range(25))
        return f"<item><title>{sentence()}</title><topic>{rng.choice(topics)}</topic><body>{body}</body></item>"

    def subscription() -> Spellings:
        first, second = rng.sample(rare, 2)
        lead, tests = rng.choice(
            [
                ("", [("title", first)]),
                ("", [("body", first), ("body", second)]),
                ("", [("body", f"{rng.choice(common)} {first}")]),
                (f"[topic='{rng.choice(topics)}']", [("body", first)]),
            ]
        )
        spaced = f"concat(' ',translate({{}},'{ascii_uppercase},.','{ascii_lowercase}'),' ')"
        forms = ["contains-word({},'{}')", "contains({},'{}')", f"contains({spaced},' {{}} ')"]
        return Spellings(*(f"/item{lead}[{' and '.join(form.format(*test) for test in tests)}]" for form in forms))

    return Beyond(message, subscription, 2000)


def patterns(rng: random.Random, count: int) -> Beyond:
    """Log lines, and patterns with anchors, classes, alternatives and the flag for any letter case."""
    names = words(rng, count // 2, 5, 10)

    def message() -> str:
        host, user, verb, noun = rng.sample(names, 4)
        text = f"{verb.capitalize()} of /srv/{noun}/{rng.randrange(1000)} by {user} took {rng.randrange(2000)} ms"
        text = f"{text} in {rng.choice(['Leeds', 'Porto', 'Köln', 'Kraków'])}"
        return f"<log><host>{host}-{rng.randrange(100)}.example.org</host><text>{text}</text></log>"

    def subscription() -> Spellings:
        first, second = rng.sample(names, 2)
        target, pattern, flags = rng.choice(
            [
                ("host", rf"^{first}-\d+\.example\.(org|com)$", ""),
                ("text", f"^{first} of", "i"),
                ("text", f"/srv/({first}|{second})/[0-9]{{3}} ", ""),
                ("text", rf"by {first} took \d{{4}} ms in \w+$", ""),
            ]
        )
        test = f"({target},'{pattern}','{flags}')"
        return Spellings(f"/log[matches{test}]", f"/log[contains({target},'{first}')]", f"/log[re:test{test}]")

    return Beyond(message, subscription, 20_000, {"re": "http://exslt.org/regular-expressions"})


def long_patterns(rng: random.Random, count: int) -> Beyond:
    """Patterns with classes on reports that are too long to backtrack over, so each is compiled when it is woken."""
    names, filler = words(rng, count // 2, 5, 10), words(rng, 500, 2, 4)

    def message() -> str:
        lines = [" ".join(rng.choices(filler, k=12)) + "." for _ in range(400)]
        for user in rng.sample(names, 2):
            lines.insert(
                rng.randrange(len(lines)), f"Signed by {user} {rng.choice(filler)} on day {rng.randrange(400)}."
            )
        return f"<report><text>{' '.join(lines)}</text></report>"

    def subscription() -> Spellings:
        user = rng.choice(names)
        test = rf"(text,'by {user} \w+ on day \d{{{rng.randint(2, 3)}}}','')"
        return Spellings(f"/report[matches{test}]", f"/report[contains(text,'{user}')]", f"/report[re:test{test}]")

    return Beyond(message, subscription, 1000, {"re": "http://exslt.org/regular-expressions"})


def dates(rng: random.Random, count: int) -> Beyond:
    """Events with a time in any zone, and windows and deadlines. Each also has its time in seconds."""
    sources, start, span = words(rng, count // 10), 1_700_000_000, count * 1000

    def written(second: int) -> str:
        zone = rng.choice([UTC, timezone(timedelta(hours=rng.randint(-8, 9)))])
        return datetime.fromtimestamp(second, zone).isoformat().replace("+00:00", "Z")

    def message() -> str:
        second = start + rng.randrange(span)
        return (
            f"<event><source>{rng.choice(sources)}</source><sent>{written(second)}</sent><second>{second}</second>"
            f"<level>{rng.randrange(5)}</level></event>"
        )

    def subscription() -> Spellings:
        second = start + rng.randrange(span)
        lead, limits = rng.choice(
            [
                ("", [(">=", second), ("<", second + rng.randrange(20_000))]),
                (f"[source='{rng.choice(sources)}']", [(rng.choice("<>"), second)]),
            ]
        )
        own = " and ".join(f"xs:dateTime(sent){sign}xs:dateTime('{written(limit)}')" for sign, limit in limits)
        plain = f"/event{lead}[{' and '.join(f'second{sign}{limit}' for sign, limit in limits)}]"
        return Spellings(f"/event{lead}[{own}]", plain, plain)

    return Beyond(message, subscription, 20_000)


def networks(rng: random.Random, count: int) -> Beyond:
    """Flows from IPv4 and IPv6 addresses, and networks of many sizes. Each also has its address as a number."""
    v6 = int(ipaddress.IPv6Address("2001:db8::"))

    def network(number: int, is_v6: bool, host_bits: int) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
        if is_v6:
            return ipaddress.IPv6Network((v6 | number << 64, 64 - host_bits), strict=False)
        return ipaddress.IPv4Network((number, 32 - host_bits), strict=False)

    def address() -> tuple[int, bool]:
        return (10 << 24) + rng.randrange(count * 256), rng.random() < 0.25

    def message() -> str:
        number, is_v6 = address()
        return (
            f"<flow><source>{network(number, is_v6, 0)[-1]}</source><number>{number + (is_v6 << 32)}</number>"
            f"<port>{rng.choice([22, 53, 80, 443])}</port><bytes>{rng.randrange(10**6)}</bytes></flow>"
        )

    def subscription() -> Spellings:
        (number, is_v6), host_bits = address(), rng.randint(0, 14)
        lead, low = rng.choice(["", "[port=443]"]), (number >> host_bits << host_bits) + (is_v6 << 32)
        plain = f"/flow{lead}[number>={low} and number<{low + (1 << host_bits)}]"
        return Spellings(f"/flow{lead}[in-cidr(source,'{network(number, is_v6, host_bits)}')]", plain, plain)

    return Beyond(message, subscription, 20_000)


def ordered(rng: random.Random, count: int) -> Beyond:
    """Twigs that ask for one element before another, or for a position or a parent."""
    grammar, text = Grammar.drawn(rng, 123, values=count // 100), words(rng, 100)
    steps = [
        (parent, keyed, other)
        for parent, children in grammar.children.items()
        for keyed in children
        for other in children
        if grammar.attributes.get(keyed) and other != keyed
    ]

    def subscription() -> Spellings:
        parent, keyed, other = rng.choice(steps)
        test = f"[@{rng.choice(grammar.attributes[keyed])}='{rng.randrange(grammar.values)}']"
        own = rng.choice(
            [
                f"//{parent}/{other}/following-sibling::{keyed}{test}",
                f"//{parent}/{other}[preceding-sibling::{keyed}{test}]",
                f"//{parent}/{other}[following::{keyed}{test}]",
                f"//{parent}/{other}/../{keyed}[2]{test}",
            ]
        )
        return Spellings(own, f"//{parent}[{other}]/{keyed}{test}", own)

    return Beyond(lambda: grammar.element(rng, grammar.root, 2000, 8, lambda: rng.choice(text)), subscription, 2000)


BEYOND: dict[str, Callable[[random.Random, int], Beyond]] = {
    "words": whole_words,
    "patterns": patterns,
    "long-patterns": long_patterns,
    "dates": dates,
    "networks": networks,
    "ordered": ordered,
    "approximate": approximate,
}
