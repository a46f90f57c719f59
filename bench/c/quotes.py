"""Stock quotes, and price alerts on them: `quotes.py subscriptions COUNT` or `quotes.py messages COUNT QUOTES_EACH`."""

import random
import sys

SYMBOLS = 5000


def subscriptions(count: int, margin: float = 500) -> list[str]:
    """Prices run from 0 to 500, and each alert is for one within `margin` of either end."""
    rng = random.Random(1)

    def alert() -> str:
        distance = rng.uniform(0, margin)
        test = rng.choice([f"< {distance:.2f}", f"> {500 - distance:.2f}"])
        return f"/quotes/quote[symbol = 'S{rng.randrange(SYMBOLS)}'][price {test}]"

    return [alert() for _ in range(count)]


def messages(count: int, quotes_each: int = 1) -> list[str]:
    rng = random.Random(2)

    def quote() -> str:
        return (
            f"<quote><symbol>S{rng.randrange(SYMBOLS)}</symbol><exchange>{rng.choice(['XNAS', 'XNYS'])}</exchange>"
            f"<time>2026-03-02T15:{rng.randrange(60):02}:{rng.randrange(60):02}Z</time>"
            f"<price>{rng.uniform(0, 500):.2f}</price><volume>{rng.randrange(10**6)}</volume></quote>"
        )

    return [f"<quotes>{''.join(quote() for _ in range(quotes_each))}</quotes>" for _ in range(count)]


if __name__ == "__main__":
    if sys.argv[1] == "subscriptions":
        print(*subscriptions(int(sys.argv[2])), sep="\n")
    else:
        print(*messages(int(sys.argv[2]), int(sys.argv[3])), sep="\0", end="\0")
