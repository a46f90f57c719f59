"""Matches XML and JSON messages against millions of XPath subscriptions.

>>> import xsieve
>>> engine = xsieve.Engine()
>>> engine.add(7, "/quote[symbol='TEA'][price>100]")
7
>>> engine.match("<quote><symbol>TEA</symbol><price>101.5</price></quote>")
[7]
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, final

from ._explain import ExplainedStep, Suggestion
from ._native import (
    Batch,
    Changes,
    Engine,
    Explanation,
    MessageReader,
    Record,
    Records,
    Stats,
    Stream,
    Summary,
    SummaryLine,
    Table,
    Until,
    __version__,
    covers,
    read_messages,
)

__all__ = [
    "Added",
    "Batch",
    "Changes",
    "Counters",
    "Engine",
    "ExplainedStep",
    "Explanation",
    "IncompleteError",
    "LoadError",
    "Location",
    "MessageError",
    "MessageReader",
    "Origin",
    "PathWarning",
    "Record",
    "Records",
    "ResultsError",
    "Stats",
    "Stream",
    "Subscription",
    "SubscriptionError",
    "Suggestion",
    "Summary",
    "SummaryLine",
    "Table",
    "UndecidedError",
    "Until",
    "__version__",
    "covers",
    "read_messages",
]


@final
class Added(int):
    """The id of a subscription that Engine.add has added.

    Attributes:
        kind: What it adds to the time of a match. The index answers one that is "indexed". One that is "computed"
            tests a value that is worked out once for all with the very same value. One that is "narrowed" may be
            evaluated by itself for messages with a value that it names, and one that is "evaluated" for every message
            that has its nodes.
    """

    kind: Literal["indexed", "computed", "narrowed", "evaluated"]


class Subscription(NamedTuple):
    """One of Engine.subscriptions(). namespaces has the prefixes that it was added under."""

    id: int
    xpath: str
    namespaces: dict[str, str]
    name: str | None
    owner: int | None
    scope: str | None


class Location(NamedTuple):
    """Where the node of a result is, from Engine.locate.

    Attributes:
        line: The line of its first character, from 1, counted as for a MessageError.
        column: The column of that character, in characters from 1.
        path: Selects just this node, under the prefixes of its subscription.
    """

    line: int
    column: int
    path: str


class Origin(NamedTuple):
    """Where a record stands: the byte at offset in its message is at this line and column of its document."""

    offset: int
    line: int
    column: int


class Counters(NamedTuple):
    """What an engine holds, and what it has done since it was made or loaded.

    Attributes:
        messages: The messages that were matched.
        refusals: The messages that were refused, as malformed or past a limit.
        undecided: How often a subscription was left undecided for a message.
        subscriptions: The subscriptions that it holds.
        pending_changes: The changes that are in effect, and wait to be indexed.
        memory_bytes: The bytes of the index and the subscriptions, without the matching threads' caches.
    """

    messages: int
    refusals: int
    undecided: int
    subscriptions: int
    pending_changes: int
    memory_bytes: int


class SubscriptionError(ValueError):
    """A subscription, a namespace binding, a subscriptions file or a set of changes was refused.

    Attributes:
        cause: What is wrong and what to write instead, without the place.
        id: The id of the subscription, which from Engine.add_file is its line number.
        column: The place in the expression or the line, in characters from 1.
        errors: For a file or a set of changes, one error for each bad line or change.
        line: The number of its line, if it comes from a file.
    """

    def __init__(
        self,
        text: str,
        cause: str | None = None,
        id: int | None = None,
        column: int | None = None,
        errors: Iterable["SubscriptionError"] = (),
        line: int | None = None,
    ) -> None:
        super().__init__(text)
        self.cause = cause or text
        self.id = id
        self.column = column
        self.errors = list(errors)
        self.line = line


class MessageError(ValueError):
    """A message is malformed or past a limit, or a row of a batch cannot be read.

    Attributes:
        cause: What is wrong, without the place.
        line: The line of the fault in the message, from 1.
        column: Its column, in characters from 1.
    """

    def __init__(self, text: str, cause: str | None = None, line: int | None = None, column: int | None = None) -> None:
        super().__init__(text)
        self.cause = cause or text
        self.line = line
        self.column = column


class IncompleteError(MessageError):
    """Until.cut came to the end of the bytes before the end of its element. It can be tried again with more."""


class UndecidedError(RuntimeError):
    """Some subscriptions ran out of their work budget or of time on a message. All other answers stand.

    It is no MessageError and no ValueError, so that code which skips bad messages does not drop those answers.

    Attributes:
        matches: What the call would have returned: the ids that match, or their names or owners.
        undecided: The ids that may or may not match, ascending.
    """

    def __init__(self, text: str, matches: Iterable[Any] = (), undecided: Iterable[int] = ()) -> None:
        super().__init__(text)
        self.matches = list(matches)
        self.undecided = list(undecided)


class ResultsError(UndecidedError):
    """Some subscriptions are undecided, or their results are past a limit or the work budget. All others stand.

    Attributes:
        results: What Engine.results or Engine.locate would have returned for the others.
        errors: For each id that matches and has no results, the cause.
    """

    def __init__(
        self,
        text: str,
        matches: Iterable[int] = (),
        undecided: Iterable[int] = (),
        results: Mapping[int, list[Any]] | None = None,
        errors: Mapping[int, str] | None = None,
    ) -> None:
        super().__init__(text, matches, undecided)
        self.results = dict(results or {})
        self.errors = dict(errors or {})


class LoadError(ValueError):
    """A saved engine is cut, damaged or in a later version's format, or the file is something else."""


class PathWarning(UserWarning):
    """A document has no element at the path of Engine.records or Engine.until. The text says what it has instead."""
