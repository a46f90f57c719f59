"""Approximate twigs over messages whose schemas differ."""

import math
import random
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import reference
from .parts import prose, words
from .spellings import Beyond, Spellings

SYNONYMS = {
    "book": ["publication", "item"],
    "author": ["writer", "creator"],
    "title": ["name"],
    "publisher": ["imprint"],
}
COSTS = "".join(f"rename {name} {' '.join(others)} 0.5\n" for name, others in SYNONYMS.items()) + "insert data 0.5\n"


def approximate(rng: random.Random, count: int) -> Beyond:
    """Book records from 40 sources, each with its own wrappers, gaps and names.

    The catalogue grows with the count of subscriptions, so that a message matches about as many at any count.
    """
    text = prose(rng, 1, 8)
    parts = ["title", "author", "series", "publisher", "year", "language", "price", "summary"]
    wrappers = ["data", "details", "info", "meta"]

    def source() -> tuple[list[str], dict[str, list[str]]]:
        def path(name: str, wrapped: float) -> list[str]:
            spelt = rng.choice(SYNONYMS[name]) if name in SYNONYMS and rng.random() < 0.25 else name
            return [rng.choice(wrappers), spelt] if rng.random() < wrapped else [spelt]

        return path("book", 0.3), {part: path(part, 0.2) for part in parts if part == "title" or rng.random() < 0.9}

    sources = [source() for _ in range(40)]
    authors, series, publishers = (words(rng, max(1, count // share), 5) for share in (10, 20, 50))

    def work() -> dict[str, str]:
        return {
            "author": rng.choice(authors),
            "series": rng.choice(series),
            "publisher": rng.choice(publishers),
            "year": str(rng.randint(1980, 2026)),
            "language": rng.choice(["en", "en", "en", "de", "es", "fr", "ja", "zh"]),
            "price": str(rng.randint(5, 60)),
        }

    def nested(path: list[str], content: str) -> str:
        return "".join(f"<{name}>" for name in path) + content + "".join(f"</{name}>" for name in reversed(path))

    def message() -> str:
        (top, layout), values = rng.choice(sources), work()
        reviews = "".join(
            f'<review stars="{rng.randint(1, 5)}"><by>{text()}</by><text>{text()}</text></review>'
            for _ in range(rng.randint(2, 8))
        )
        return nested(top, "".join(nested(path, values.get(part) or text()) for part, path in layout.items()) + reviews)

    def subscription() -> Spellings:
        twig, cost = rng.choice(
            [
                ("/book[author='{author}']/title", 1),
                ("/book[author='{author}'][series='{series}']/title", 3),
                ("/book[author='{author}'][publisher='{publisher}'][year={year}]/title", 3),
                ("/book[price<{price}][language='{language}']/series='{series}'", 2.5),
                ("/book[author='{author}']/review[@stars>3]/text", 1.5),
            ]
        )
        twig = twig.format_map(work())
        return Spellings(f"approximately({twig}, {cost})", twig, f"approximately({twig}, {cost})")

    return Beyond(message, subscription, 5000)


class Step(NamedTuple):
    name: str
    test: str
    branches: list["Step"]


class Loop(reference.Loop):
    """Works out the cost of each twig above as docs/approximate.md defines it, since libxml2 cannot."""

    def __init__(self, lines: Iterable[str], most: int | None = None) -> None:
        self.by_value: dict[str, list[tuple[int, list[Step], float]]] = {}
        self.lines, self.queries = 0, []
        for self.lines, line in enumerate(lines, 1):
            twig, limit = line.removeprefix("approximately(").removesuffix(")\n").split(", ")
            steps = [self.step(text) for text in twig.split("/")[1:]]
            # No twig can afford to drop all its names and series.
            for value in re.findall(r"'(\w{5,})'", twig):
                self.by_value.setdefault(value, []).append((self.lines, steps, float(limit)))

    def step(self, text: str) -> Step:
        head, *branches = text.replace("]", "").split("[")
        name = re.split("[=<>]", head)[0]
        return Step(name, head.removeprefix(name), [self.step(branch) for branch in branches])

    def cost(self, steps: list[Step], parent: Any) -> float:
        """Of a path that starts below `parent`."""
        if not steps:
            return 0
        step, rest = steps[0], steps[1:]

        def below(node: Any) -> float:
            return sum(min(2, self.cost([branch], node)) for branch in step.branches) + self.cost(rest, node)

        costs = [2 + below(parent) if rest else math.inf]
        if step.name.startswith("@") and parent.xpath(step.name + step.test):
            costs.append(0)
        for child in parent:
            renaming = 0 if child.tag == step.name else 0.5 if child.tag in SYNONYMS.get(step.name, []) else math.inf
            if renaming < math.inf and child.xpath("." + step.test):
                costs.append(renaming + below(child))
            if len(child) or step.name.startswith("@"):
                costs.append((0.5 if child.tag == "data" else 1) + self.cost(steps, child))
        return min(costs)

    def answer(self, message: bytes) -> list[int]:
        document = reference.tree(b"<document>" + message + b"</document>").getroot()
        twigs = [twig for value in set(document.itertext()) for twig in self.by_value.get(value, [])]
        return list({number for number, steps, limit in twigs if self.cost(steps, document) <= limit})
