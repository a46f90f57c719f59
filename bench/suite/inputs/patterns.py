"""The subscriptions of the JSON workloads as EventBridge patterns, which quamina reads too."""

import json
import re
from dataclasses import replace
from typing import Any

from .datasets import Dataset, keep

_PREFIX = re.compile(r"starts-with\(([\w/]+),'([^']*)'\)")
_COMPARISON = re.compile(r"([\w/]+)(<=|>=|<|>|=)(?:'([^']*)'|([\d.]+))")


def has_range(xpath: str) -> bool:
    return "<" in xpath or ">" in xpath


def pattern(xpath: str) -> str:
    """Translates tests joined by `and`, at the top or in the predicates of one step."""
    scoped = re.fullmatch(r"/(\w+)\[(.*)\]", xpath)
    scope, tests = (scoped[1], scoped[2]) if scoped else ("", xpath)
    root: dict[str, Any] = {}
    for test in re.split(r" and |\]\[", tests):
        wanted: object
        if found := _PREFIX.fullmatch(test):
            wanted = {"prefix": found[2]}
        elif found := _COMPARISON.fullmatch(test):
            wanted = found[3] if found[4] is None else {"numeric": [found[2], float(found[4])]}
        else:
            raise ValueError(f"no pattern for {xpath}")
        *parents, field = filter(None, [scope, *found[1].split("/")])
        place = root
        for parent in parents:
            place = place.setdefault(parent, {})
        place[field] = [wanted]
    return json.dumps(root, separators=(",", ":"))


def as_patterns(data: Dataset) -> Dataset:
    """quamina tests fields in the order of their names, and panics unless the symbol comes before the price."""

    def renamed(json: bytes) -> bytes:
        return json.replace(b'"price":', b'"value":')

    patterns, messages = data.subscriptions.with_suffix(".quamina"), data.messages.with_stem("quamina")
    keep(patterns, lambda: (renamed(f"{pattern(line.rstrip())}\n".encode()) for line in data.lines()))
    keep(messages, lambda: [renamed(data.messages.read_bytes())])
    return replace(data, subscriptions=patterns, messages=messages, twin=data)
