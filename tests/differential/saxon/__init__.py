"""Random uses of what xsieve takes from XPath 2.0 and later, with Saxon's answers."""

import re
from collections.abc import Iterator
from random import Random

from . import lists, oracle
from .documents import Message, random_message
from .grammar import ATOMS, BY_VALUE, FORMS, GENERAL, WORDS
from .spellings import Both, fill, same
from .writer import TOP, Writer, constant, enclosed

__all__ = ["FEATURE", "FEATURES", "random_cases", "random_message"]

# How many of each are drawn for one query.
LISTS, CONDITIONS, VALUES = 20, 50, 20

CALLS = {
    *re.findall(r"[a-z][a-zA-Z:-]+\(", " ".join(FORMS.values())),
    *(f"{name}(" for name in [*ATOMS.values(), *WORDS["rounds"], *WORDS["extreme"]]),
} - {"local:number(", "local:written("}
KEYWORDS = ["if", "some", "every", "for", "let", "cast", "castable", "(:"]
OPERATORS = sorted({*GENERAL, *BY_VALUE, *WORDS["combines"], *WORDS["order"], "idiv", "to", "||", "!"})
FEATURES = {"functions": sorted(CALLS), "keywords": KEYWORDS, "operators": OPERATORS}
FEATURE = re.compile(r"[a-z][a-zA-Z:-]+\(|\(:|\b[a-z]+(?= )|(?<= )[=!<>|]+(?= )")


def condition(writer: Writer) -> Both:
    """A condition on the document, or on some of its nodes."""
    form = writer.random.choice(["{B}", "{B}", "{B}", "//g[{B .=g}]", "/r/g[{B .=g}]", "//K'[{B .=K'}]", "{K'*}"])
    return writer.expand(form, writer.random.choice([0, 1, 1, 2, 2, 3]), TOP)


def comparisons(writer: Writer, messages: list[Message]) -> Iterator[Both]:
    """Values compared with constants, as the index takes them. A constant is the very value that some message has."""
    random, drawn = writer.random, []
    for type_ in random.choices([*"SSSIIIDDDFF", "Day", "Time", "Span"], k=VALUES):
        place, scope = random.choice([("{}", TOP), ("{}", TOP), ("//g[{}]", {".": "g"})])
        value = writer.write(type_, random.randint(1, 3), scope)
        drawn.append((type_, place, Both(*map(enclosed, value))))
    asked = [value.theirs if place == "{}" else f"(//g)[1] ! {value.theirs}" for _, place, value in drawn]
    for (type_, place, value), found in zip(drawn, oracle.values(asked, messages), strict=True):
        texts = [text for text in found if text or (text == "" and type_ == "S")]
        for text in random.sample(texts, min(3, len(texts))):
            operator = random.choice(WORDS["compares-text" if type_ == "S" else "compares"])
            sides = [value, same(constant(type_, text))]
            yield fill(place, fill(f"{{}} {operator} {{}}", *(sides if random.random() < 0.8 else sides[::-1])))


def random_cases(random: Random, messages: list[Message]) -> Iterator[tuple[str, list[bool | None]]]:
    """Expressions and their answers, without end. An answer is None where Saxon raises an error."""
    writer = Writer(random)
    while True:
        cases = [
            *(lists.random_conditions(random) for _ in range(LISTS)),
            *(condition(writer) for _ in range(CONDITIONS)),
            *comparisons(writer, messages),
        ]
        random.shuffle(cases)
        found = oracle.values([f"boolean({case.theirs})" for case in cases], messages)
        for case, texts in zip(cases, found, strict=True):
            expression = writer.commented(case.ours) if random.random() < 0.05 else case.ours
            yield expression, [None if text is None else text == "true" for text in texts]
