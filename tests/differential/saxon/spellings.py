"""An expression in two spellings, as xsieve keeps the meaning that XPath 1.0 gives to some."""

from typing import NamedTuple


class Both(NamedTuple):
    """One expression, as xsieve and as Saxon are given it."""

    ours: str
    theirs: str


def same(text: str) -> Both:
    return Both(text, text)


def fill(template: str, *parts: Both) -> Both:
    return Both(template.format(*(part.ours for part in parts)), template.format(*(part.theirs for part in parts)))
