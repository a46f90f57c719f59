"""Approximate twigs over messages whose schemas differ."""

import random

from .parts import Workload, prose, words

SYNONYMS = {
    "book": ["publication", "item"],
    "author": ["writer", "creator"],
    "title": ["name"],
    "publisher": ["imprint"],
}
COSTS = "".join(f"rename {name} {' '.join(others)} 0.5\n" for name, others in SYNONYMS.items()) + "insert data 0.5\n"


def approximate(rng: random.Random, count: int = 100_000) -> Workload:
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

    def subscription() -> str:
        twig, cost = rng.choice(
            [
                ("/book[author='{author}']/title", 1),
                ("/book[author='{author}'][series='{series}']/title", 3),
                ("/book[author='{author}'][publisher='{publisher}'][year={year}]/title", 3),
                ("/book[price<{price}][language='{language}']/series='{series}'", 2.5),
                ("/book[author='{author}']/review[@stars>3]/text", 1.5),
            ]
        )
        return f"approximately({twig.format_map(work())}, {cost})"

    return Workload(message, subscription, count, 5000, costs=COSTS)
