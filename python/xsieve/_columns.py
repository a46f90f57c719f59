"""Turns the columns and tables of NumPy, pandas, Polars and Arrow into rows, without importing any of them.

Attributes are looked up on a value's type, because pandas answers for any attribute that is also a label.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

# A column is converted this many rows at a time, so that its values are never all Python objects at once.
SLICE_ROWS = 4096
# Each library's name for the floats that it would widen, turning 0.1 into 0.10000000149011612.
NARROW_FLOATS = {"float32", "Float32", "float", "float[pyarrow]", "float16", "Float16", "halffloat"}


def is_table(value: Any) -> bool:
    return hasattr(type(value), "columns")


def is_column(value: Any) -> bool:
    protocols = "__array__", "__arrow_c_array__", "__arrow_c_stream__"
    is_array = any(hasattr(type(value), name) for name in protocols) and hasattr(type(value), "__len__")
    return is_array and getattr(value, "ndim", 1) > 0 and not is_table(value)


def values_of(column: Any) -> Iterator[Any]:
    rows = column.iloc if hasattr(type(column), "iloc") else column
    return chain.from_iterable(converted(rows[at : at + SLICE_ROWS]) for at in range(0, len(column), SLICE_ROWS))


def converted(part: Any) -> Any:
    """An iterable of values that Engine.match takes."""
    for method in "to_pylist", "to_list":
        if hasattr(type(part), method):
            kind = part.dtype if hasattr(type(part), "dtype") else getattr(part, "type", None)
            return part.__array__() if str(kind) in NARROW_FLOATS else getattr(part, method)()
    # NumPy's own scalars keep what its tolist() loses, such as that a count of nanoseconds is a time.
    return part


def messages_of(messages: Any) -> Any:
    """The values of a column. Anything else is returned as it is, unless iterating would give only its keys."""
    if is_table(messages):
        raise TypeError("a table is no iterable of messages; pick the column that holds them, as in frame['body']")
    if isinstance(messages, Mapping):
        raise TypeError("a mapping is no iterable of messages; write messages.values(), or [json.dumps(message)]")
    return values_of(messages) if is_column(messages) else messages


def narrowed(table: Any, names: list[str]) -> Any:
    """A data frame converts or copies all its columns to export them, and may fail on one that is not needed."""
    library = type(table).__module__.partition(".")[0]
    if not is_table(table) or library not in ("polars", "pandas", "geopandas"):
        return table
    table = table[[name for name in dict.fromkeys(names) if name in table.columns]]
    if library != "polars":
        return table.reset_index(drop=True)
    # Polars exports a column of its type Null with a buffer that Arrow forbids.
    typed = {"Null": str, "List(Null)": list[str]}
    return table.cast({name: typed[str(kind)] for name, kind in table.schema.items() if str(kind) in typed})


def split(properties: Any, message_count: int | None) -> tuple[dict[Any, Any], Iterable[Any] | None]:
    """The properties that a batch's messages all share, and the whole properties of each if they can differ."""
    if is_table(properties):
        if hasattr(type(properties), "items"):
            items = list(properties.items())
        elif hasattr(type(properties), "column_names"):
            items = list(zip(properties.column_names, properties.columns, strict=True))
        else:
            items = [(name, properties[name]) for name in properties.columns]
    elif isinstance(properties, Mapping):
        items = list(properties.items())
    else:
        return {}, values_of(properties) if is_column(properties) else properties

    shared = {name: value for name, value in items if not is_column(value)}
    columns = [(name, value) for name, value in items if is_column(value)]
    if not columns:
        return shared, None
    count = len(columns[0][1]) if message_count is None else message_count
    for name, column in columns:
        if len(column) != count:
            raise ValueError(f"the column {name!r} has {len(column)} values, and there are {count} messages")
    names = [name for name, _ in columns]
    rows = zip(*(values_of(column) for _, column in columns), strict=True)
    # A dict is read fastest, but cannot hold a name that a table repeats.
    if len(set(names)) < len(names):
        return shared, (zip(names, row, strict=True) for row in rows)
    return shared, (shared | dict(zip(names, row, strict=True)) for row in rows)


def refuse_ambiguous(shared: Mapping[Any, Any], message_count: int) -> None:
    """A list with a value for each message may have been meant as a column, and would give each message them all."""
    for name, value in shared.items():
        if isinstance(value, list | tuple) and len(value) == message_count > 1:
            raise TypeError(
                f"the property {name!r} has as many values as there are messages; to give each message its own, "
                f"pass an array, or write properties=[{{{name!r}: value}} for value in values]; "
                "to give each message all of them, write properties=[mapping] * len(messages)"
            )
