"""The parts of an Explanation."""

from typing import NamedTuple


class ExplainedStep(NamedTuple):
    """A step, a predicate or a condition, with what it kept.

    Attributes:
        text: As it is written, cut short if it is long.
        depth: The number of predicates and conditions around it.
        given: The nodes that it was applied to.
        kept: The nodes that a step led to, or those of given that a predicate or a condition holds for.
    """

    text: str
    depth: int
    given: int
    kept: int


class Suggestion(NamedTuple):
    """An expression with its likely slips corrected.

    Attributes:
        xpath: The whole expression.
        bindings: The prefixes to bind for it, as namespaces= takes them. The prefix "" is the default namespace.
        matches: Whether it was found to match the message.
    """

    xpath: str
    bindings: dict[str, str]
    matches: bool
