import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import xsieve

COLUMNS = {
    "pandas": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas objects": lambda values: pd.Series(values, dtype=object),
    "pandas NA": pd.array,
    "pandas categories": pd.Categorical,
    "pandas index": pd.Index,
    "polars": pl.Series,
    "numpy": np.array,
    "arrow": pa.array,
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
}
TABLES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
each_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


@pytest.fixture
def engine():
    engine = xsieve.Engine()
    engine.add_many({1: "$topic = 'a'", 2: "$topic = 'b'", 3: "not($topic)", 4: "$n = 0.1 or $n = 7", 5: "/m"})
    return engine


@each_column
def test_a_column_has_a_value_for_each_row(engine, column):
    topics = column(["a", None, "b"] * 1000)
    assert list(engine.match_batch(None, properties={"topic": topics})) == [[1], [3], [2]] * 1000
    batch = engine.match_batch(iter(["<m/>"] * 3000), properties={"topic": topics, "n": [6, 7]})
    assert list(batch) == [[1, 4, 5], [3, 4, 5], [2, 4, 5]] * 1000


@pytest.mark.parametrize(
    "numbers",
    [
        np.array([0.1, np.nan], np.float32),
        np.ma.array([7, 7], mask=[False, True]),
        np.array([[6, 7], [8, 9]]),
        pd.Series([0.1, None], dtype="float32"),
        pd.Series([0.1, None], dtype="Float32"),
        pd.Series([0.1, None], dtype="float32[pyarrow]"),
        pd.Series([[6, 7], None]),
        pl.Series([0.1, None], dtype=pl.Float32),
        pl.Series([[6, 7], None]),
        pa.array([0.1, None], pa.float32()),
        pa.array([[6, 7], None]),
    ],
)
def test_numbers_and_lists_in_a_column_read_as_they_do_alone(engine, numbers):
    assert list(engine.match_batch(None, properties={"n": numbers})) == [[3, 4], [3]]


def test_times_in_a_column():
    engine, times = xsieve.Engine(), [datetime.datetime.fromisoformat("2026-03-01T12:30"), None]
    engine.add_many({1: "starts-with($sent, '2026-03-01T12:30:00')", 2: "not($sent)"})
    for column in np.array(times, "datetime64[ns]"), pd.Series(times), pl.Series(times), pa.array(times):
        assert list(engine.match_batch(None, properties={"sent": column})) == [[1], [2]]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_properties_and_never_messages(engine, table):
    frame = table({"topic": ["a", None], "n": [1, 7]})
    assert list(engine.match_batch(["<m/>", "<x/>"], properties=frame)) == [[1, 5], [3, 4]]
    for call in engine.match_batch, engine.explain_index, lambda samples: xsieve.Summary().reduced(1, samples):
        with pytest.raises(TypeError, match=r"pick the column .*\['body'\]"):
            call(frame)
    with pytest.raises(TypeError):
        engine.match("<m/>", properties=frame)


def test_columns_of_one_name_and_columns_of_mappings(engine):
    assert engine.match_batch(None, properties=pd.DataFrame([["a", "b"]], columns=["topic"] * 2))[0] == [1, 2]
    rows = [{"topic": "a"}, None]
    for column in pd.Series([rows[0], np.nan]), pl.Series(rows), pa.array(rows), [rows[0], pd.NA]:
        assert list(engine.match_batch(None, properties=column)) == [[1], [3]]


@pytest.mark.parametrize(
    ("messages", "properties", "error", "text"),
    [
        (["<m/>"] * 3, {"topic": pd.Series(["a"])}, ValueError, "'topic' has 1 values, and there are 3 messages"),
        (None, {"topic": np.array(["a"]), "n": pa.array([1, 2])}, ValueError, "'n' has 2 values, and there are 1"),
        (iter(["<m/>"]), {"topic": pl.Series(["a", "b"])}, ValueError, "more items"),
        (["<m/>"] * 2, {"topic": ["a", "b"]}, TypeError, r"'topic' has as many values as .*\* len\(messages\)"),
        (iter(["<m/>"] * 2), {"topic": ("a", "b")}, TypeError, "'topic' has as many values as"),
        (None, {"topic": ["a", "b"], "n": np.arange(2)}, TypeError, "'topic' has as many values as"),
        (["<m/>"] * 2, {"topic": iter("ab"), "n": np.arange(2)}, TypeError, "in the property 'topic'"),
        (["<m/>"] * 2, pd.Series(["a", "b"]), TypeError, "must be a mapping"),
        (["<m/>"], pd.DataFrame([[1]]), TypeError, "name must be a str"),
        ({"first": "<m/>"}, None, TypeError, r"\.values\(\)"),
    ],
)
def test_what_is_uneven_or_ambiguous_is_refused(engine, messages, properties, error, text):
    with pytest.raises(error, match=text):
        engine.match_batch(messages, properties=properties)


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array, COLUMNS["arrow chunks"]])
def test_one_message_takes_no_column(engine, column):
    properties = {"topic": column(["a", "b"])}
    for call in [
        lambda: engine.match("<m/>", properties=properties),
        lambda: engine.results("<m/>", properties=properties),
        lambda: engine.explain("$topic", "<m/>", properties=properties),
        lambda: engine.records("/m", properties=properties),
    ]:
        with pytest.raises(TypeError, match="only match_batch takes a column"):
            call()
    assert engine.match(None, properties={"topic": np.array(["a", "b"])}) == [1, 2]


@each_column
@pytest.mark.parametrize("properties", [None, {"topic": "a"}, [{"topic": "a"}] * 3])
def test_a_null_in_a_column_of_messages_is_its_rows_error(engine, column, properties):
    batch = engine.match_batch(column(["<m/>", None, "<x/>"]), properties=properties)
    assert {index: str(error) for index, error in batch.errors.items()} == {1: "the message is null"}
    assert (batch[0], batch[2]) == (([1, 5], [1]) if properties else ([3, 5], [3]))


def test_arrow_text_is_already_decoded():
    engine = xsieve.Engine()
    engine.add(1, "/a = 'é'")
    assert engine.match_batch(pa.array(["<?xml version='1.0' encoding='latin1'?><a>é</a>"]))[0] == [1]
