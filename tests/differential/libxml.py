"""Random expressions of XPath 1.0, with lxml's answers."""

import math
import re
from collections.abc import Iterator
from random import Random
from typing import Any

from expressions import AXES, BOOLEANS, INTEGERS, NAMESPACES, NUMBERS, STRINGS, Writer
from lxml import etree
from messages import Message, random_message

__all__ = ["FEATURE", "FEATURES", "random_cases", "random_message"]

CALLS = sorted({*re.findall(r"[a-z-]{2,}\(", " ".join(BOOLEANS + INTEGERS + NUMBERS + STRINGS)), "id("})
NODE_TESTS = ["node(", "text(", "comment(", "processing-instruction("]
OPERATORS = ["or", "and", "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "div", "mod", "|"]
FEATURES = {
    "axes": [f"{axis}::" for axis in AXES],
    "functions": CALLS,
    "node tests": NODE_TESTS,
    "operators": OPERATORS,
}
FEATURE = re.compile(r"[a-z][a-z-]*(?:::|\()|(?<= )(?:or|and|div|mod|[-+*|=]|[!<>]=?)(?= )")


def oracle(expression: str) -> Any:
    """lxml starts at the root element, so a predicate moves the context to the document node."""
    return etree.XPath(f"boolean((/)[boolean({expression})])", namespaces=NAMESPACES)


def random_expression(random: Random, messages: list[Message]) -> str:
    """A condition, or a test that a number or a string has the very value that it has in one of the messages."""
    kind = random.choice(["B", "B", "//*Q", "W", "W", "N", "S", "count(P)", "count(P)", "string(P)", "name(P)"])
    expression = Writer(random).fill(kind, random.randint(1, 3))
    if kind in ("B", "//*Q", "W"):
        return expression
    value = random.choice(messages).tree.xpath(re.sub(r"(position|last)\(\)", "1", expression), namespaces=NAMESPACES)
    if isinstance(value, str):
        return f"{expression} = '{value}'"
    return f"{expression} = {value:f}" if math.isfinite(value) else f"not({expression} < 0 or {expression} >= 0)"


def random_cases(random: Random, messages: list[Message]) -> Iterator[tuple[str, list[bool]]]:
    """Expressions and their answers, without end."""
    while True:
        expression = random_expression(random, messages)
        ask = oracle(expression)
        yield expression, [ask(message.tree) for message in messages]
