from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol, Self, SupportsIndex, TypeAlias, final, type_check_only

from _typeshed import ReadableBuffer, StrPath, SupportsItems, SupportsRead

from . import (
    Added,
    Counters,
    ExplainedStep,
    Location,
    MessageError,
    Origin,
    Subscription,
    SubscriptionError,
    Suggestion,
    UndecidedError,
)

__all__ = [
    "Batch",
    "Changes",
    "Engine",
    "Explanation",
    "MessageReader",
    "Record",
    "Records",
    "Stats",
    "Stream",
    "Summary",
    "SummaryLine",
    "Table",
    "Until",
    "__version__",
    "covers",
    "read_messages",
    "run_command",
]
__version__: str

_Message: TypeAlias = str | ReadableBuffer
_Namespaces: TypeAlias = Mapping[str, str] | Mapping[str | None, str]
# A value's type is checked at run time, as those of NumPy and pandas cannot be named here.
_Properties: TypeAlias = SupportsItems[str, object] | Iterable[tuple[str, object]]
_Source: TypeAlias = StrPath | SupportsRead[bytes]

@type_check_only
class _Table(Protocol):
    @property
    def columns(self) -> object: ...

@type_check_only
class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...

@final
class Engine:
    def __new__(
        cls,
        *,
        namespaces: _Namespaces | None = None,
        default_namespace: str | None = None,
        ignore_namespaces: bool = False,
        format: Literal["xml", "json"] | None = None,
        max_depth: int | None = None,
        max_message_bytes: int | None = None,
        max_expansion_bytes: int | None = None,
        max_expansion_ratio: int | None = None,
        max_expression_depth: int | None = None,
        max_expression_bytes: int | None = None,
        max_pattern_bytes: int | None = None,
        work_budget: int | None = None,
        max_result_bytes: int | None = None,
        max_total_result_bytes: int | None = None,
        cache_bytes: int | None = None,
        shards: int | None = None,
        costs: _Source | None = None,
        count_matches: bool = False,
    ) -> Self: ...
    def save(self, path: StrPath) -> None: ...
    @staticmethod
    def load(path: StrPath, *, shards: int | None = None, cache_bytes: int | None = None) -> Engine: ...
    @property
    def namespaces(self) -> dict[str, str]: ...
    def bind_prefix(self, prefix: str, uri: str) -> None: ...
    def add(
        self,
        id: SupportsIndex | None,
        xpath: str,
        *,
        namespaces: _Namespaces | None = None,
        name: str | None = None,
        owner: SupportsIndex | None = None,
        scope: str | None = None,
    ) -> Added: ...
    def add_many(
        self,
        subscriptions: Iterable[tuple[SupportsIndex, str]] | Mapping[int, str],
        *,
        namespaces: _Namespaces | None = None,
        name: str | None = None,
        owner: SupportsIndex | None = None,
        scope: str | None = None,
    ) -> None: ...
    def add_file(
        self, source: _Source, *, owner: SupportsIndex | None = None, scope: str | None = None
    ) -> dict[int, str]: ...
    def replace(
        self,
        id: SupportsIndex,
        xpath: str,
        *,
        namespaces: _Namespaces | None = None,
        name: str | None = None,
        owner: SupportsIndex | None = None,
        scope: str | None = None,
    ) -> bool: ...
    def remove(self, id: SupportsIndex) -> bool: ...
    def remove_owner(self, owner: SupportsIndex) -> int: ...
    def changes(self, *, skip_refused: bool = False) -> Changes: ...
    def subscriptions(self) -> list[Subscription]: ...
    def prepare(self) -> None: ...
    def stats(self) -> Stats: ...
    def counters(self) -> Counters: ...
    def match_counts(self) -> dict[int, int]: ...
    def match(
        self,
        message: _Message | None,
        *,
        properties: _Properties | None = None,
        scope: str | None = None,
        timeout: float | None = None,
    ) -> list[int]: ...
    def match_names(
        self,
        message: _Message | None,
        *,
        properties: _Properties | None = None,
        scope: str | None = None,
        timeout: float | None = None,
    ) -> list[str]: ...
    def match_owners(
        self,
        message: _Message | None,
        *,
        properties: _Properties | None = None,
        scope: str | None = None,
        timeout: float | None = None,
    ) -> list[int]: ...
    def results(
        self,
        message: _Message | None,
        *,
        properties: _Properties | None = None,
        scope: str | None = None,
        timeout: float | None = None,
    ) -> dict[int, list[Any]]: ...
    def locate(
        self,
        message: _Message | None,
        *,
        properties: _Properties | None = None,
        scope: str | None = None,
        timeout: float | None = None,
        origin: Origin | None = None,
    ) -> dict[int, list[tuple[Any, Location | None]]]: ...
    def records(
        self,
        path: str,
        source: _Source | None = None,
        *,
        namespaces: _Namespaces | None = None,
        properties: _Properties | None = None,
        scope: str | None = None,
        max_context_bytes: int | None = None,
    ) -> Records: ...
    def stream(self, source: _Source | None = None) -> Stream: ...
    def until(self, path: str, *, namespaces: _Namespaces | None = None) -> Until: ...
    def match_batch(
        self,
        messages: Iterable[_Message | None] | None,
        threads: int | None = None,
        *,
        properties: Mapping[str, object] | _Table | Iterable[_Properties | None] | None = None,
        scope: str | Iterable[str | None] | None = None,
    ) -> Batch: ...
    def match_table(
        self,
        table: _ArrowStream,
        column: str | None = None,
        *,
        properties: Iterable[str] | None = None,
        scope: str | None = None,
        results: bool = False,
        threads: int | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Table: ...
    def explain(
        self,
        xpath: str,
        message: _Message | None,
        *,
        namespaces: _Namespaces | None = None,
        properties: _Properties | None = None,
    ) -> Explanation: ...
    def explain_index(
        self, messages: Iterable[_Message] | None = None, *, properties: _Properties | None = None
    ) -> str: ...
    def __len__(self) -> int: ...
    def __contains__(self, id: object, /) -> bool: ...
    def __copy__(self) -> Engine: ...
    def __deepcopy__(self, _memo: object, /) -> Engine: ...
    @staticmethod
    def _build(bytes: bytes) -> tuple[Engine, bool]: ...

@final
class Changes:
    def add(
        self,
        id: SupportsIndex | None,
        xpath: str,
        *,
        namespaces: _Namespaces | None = None,
        name: str | None = None,
        owner: SupportsIndex | None = None,
        scope: str | None = None,
    ) -> int: ...
    def replace(
        self,
        id: SupportsIndex,
        xpath: str,
        *,
        namespaces: _Namespaces | None = None,
        name: str | None = None,
        owner: SupportsIndex | None = None,
        scope: str | None = None,
    ) -> None: ...
    def add_file(
        self, source: _Source, *, owner: SupportsIndex | None = None, scope: str | None = None
    ) -> dict[int, str]: ...
    def remove(self, id: SupportsIndex) -> None: ...
    def remove_owner(self, owner: SupportsIndex) -> None: ...
    def remove_scope(self, scope: str) -> None: ...
    def remove_all(self) -> None: ...
    def commit(self) -> None: ...
    @property
    def refused(self) -> list[SubscriptionError]: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, _error: object, _traceback: object, /) -> None: ...

@final
class Explanation:
    @property
    def matched(self) -> bool: ...
    @property
    def undecided(self) -> bool: ...
    @property
    def steps(self) -> list[ExplainedStep]: ...
    @property
    def suggestion(self) -> Suggestion | None: ...

@final
class Stats:
    @property
    def subscriptions(self) -> int: ...
    @property
    def expressions(self) -> int: ...
    @property
    def evaluated(self) -> int: ...
    @property
    def memory_bytes(self) -> int: ...

@final
class Batch:
    @property
    def offsets(self) -> memoryview: ...
    @property
    def ids(self) -> memoryview: ...
    @property
    def errors(self) -> dict[int, MessageError]: ...
    @property
    def undecided(self) -> dict[int, UndecidedError]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> list[int]: ...
    def __iter__(self) -> Iterator[list[int]]: ...

@final
class Table:
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...
    def __arrow_c_schema__(self) -> object: ...

@final
class Stream:
    @property
    def document(self) -> int: ...
    def feed(self, chunk: ReadableBuffer) -> Self: ...
    def finish(self) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> bytes: ...

@final
class MessageReader:
    @property
    def line(self) -> int: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> bytes: ...

@final
class Records:
    def feed(self, chunk: ReadableBuffer) -> Self: ...
    def finish(self) -> Self: ...
    def origin(self) -> Origin: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Record: ...

@final
class Record:
    @property
    def number(self) -> int: ...
    @property
    def message(self) -> bytes: ...
    @property
    def matches(self) -> list[int]: ...

@final
class Until:
    def cut(self, message: _Message) -> bytes: ...

def read_messages(source: _Source, *, max_message_bytes: int | None = None) -> MessageReader: ...
def run_command(arguments: Sequence[str]) -> int: ...

@final
class Summary:
    def __new__(cls, *, dtd: _Source | None = None, root: str | None = None, **options: Any) -> Self: ...
    def add(self, id: SupportsIndex, xpath: str, *, namespaces: _Namespaces | None = None) -> None: ...
    def add_file(self, source: _Source) -> None: ...
    def remove(self, id: SupportsIndex) -> bool: ...
    def lines(self) -> list[SummaryLine]: ...
    def take_changes(self) -> tuple[list[SummaryLine], list[int]]: ...
    def compacted(self) -> list[SummaryLine]: ...
    def reduced(self, max: int, samples: Iterable[_Message] | None = None) -> list[SummaryLine]: ...
    def __len__(self) -> int: ...

@final
class SummaryLine:
    @property
    def key(self) -> int: ...
    @property
    def xpath(self) -> str: ...
    @property
    def namespaces(self) -> dict[str, str]: ...

def covers(general: str, specific: str, **options: Any) -> bool: ...
