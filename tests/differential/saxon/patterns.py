"""Random regular expressions.

They keep away from two points where Saxon 13.1 departs from the standards: it finds `A` in `[^a-[1]]` with the flag
`i`, and misses some matches of a repeated group that can be empty or is reluctant.
"""

from random import Random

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


def random_pattern(random: Random, depth: int) -> str:
    def atom() -> str:
        if depth and random.random() < 0.2:
            branches = [random_pattern(random, depth - 1) for _ in range(random.randint(1, 2))]
            if random.random() < 0.5:
                return f"({'|'.join(branches)})"
            repeat = random.choice(REPEATS).replace("+?", "+")
            return f"({'|'.join(branch + random.choice(ATOMS) for branch in branches)}){repeat}"
        return random.choice(random.choice([ATOMS, ATOMS, CLASSES])) + random.choice(REPEATS)

    return "".join(atom() for _ in range(random.randint(1, 3)))
