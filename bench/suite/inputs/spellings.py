"""Workloads whose subscriptions can each be written in several ways."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .parts import Workload

Spelling = Literal["own", "plain", "reference"]


class Spellings(NamedTuple):
    own: str
    plain: str  # the nearest in XPath 1.0, to compare times with
    reference: str  # gives the same answers in libxml2


@dataclass
class Beyond:
    message: Callable[[], str]
    subscription: Callable[[], Spellings]
    messages: int
    namespaces: dict[str, str] = field(default_factory=dict)

    def spelled(self, spelling: Spelling, count: int) -> Workload:
        def subscription() -> str:
            return str(getattr(self.subscription(), spelling))

        return Workload(self.message, subscription, count, self.messages, self.namespaces)
