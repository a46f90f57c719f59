import datetime as dt
import decimal
import json
import random
import zoneinfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import xsieve

BODIES = ["<a><b/></a>", None, '{"a": "é"}', "<a>", "<c>a text that is too long to stand within a view</c>"]
IDS = [[1, 3], None, [2, 3], None, []]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]


def ids(answers):
    return pa.table(answers)["ids"].to_pylist()


def layouts(values, kind):
    """The same column whole, as a slice, in chunks and as a dictionary."""
    whole = pa.array(values, kind)
    yield whole
    yield pa.array([values[-1], *values, values[0]], kind)[1:-1]
    yield pa.chunked_array([whole[:1], whole[:0], whole[1:]])
    yield pa.DictionaryArray.from_arrays(pa.array(range(len(values)), pa.int8()), whole)


@pytest.mark.parametrize("kind", TEXTS, ids=str)
def test_messages_in_any_layout(engine, kind):
    for column in layouts(BODIES, kind):
        assert ids(engine.match_table(pa.table({"other": [{"x": 1}] * 5, "body": column}), "body")) == IDS


def test_the_columns_of_the_answers(engine, costly):
    engine.add(9, costly[0])
    engine.add(8, "/a/b[2]/text()", name="second")
    engine.add(7, "/a/b[1]/text()", name="first")
    table = pa.table({"body": [costly[1], "<a>", None, "<c/>"]})
    answers = engine.match_table(table, "body")
    assert pa.table(answers).to_pydict() == {
        "ids": [[1, 3, 7, 8], None, None, []],
        "names": [["first", "second"], None, None, []],
        "undecided": [[9], None, None, []],
        "error": [None, "1:4: the message ends before <a> is closed", "the message is null", None],
    }
    assert pl.DataFrame(answers).to_dicts() == pa.table(answers).to_pylist()
    assert duckdb.sql("select count(error), sum(len(ids)) from answers").fetchall() == [(2, 4)]
    assert pa.table(engine.match_table(table[:0], "body")).schema == pa.schema(answers)


def test_results_are_json():
    engine = xsieve.Engine(max_result_bytes=100)
    engine.add_many([(1, "/a/b"), (2, "/a ! map{'n': count(b)}")])
    bodies = ['<a><b>"</b></a>', "<c/>", None, "<a>" + "<b/>" * 50 + "</a>"]
    answers = pa.table(engine.match_table(pa.table({"body": bodies}), "body", results=True))
    results = [text and json.loads(text) for text in answers["results"].to_pylist()]
    assert results == [{"1": ['<b>"</b>'], "2": [{"n": 1}]}, {}, None, {"2": [{"n": 50}]}]
    assert answers["ids"][3].as_py() == [1, 2] and "max_result_bytes" in answers["error"][3].as_py()


def test_each_library_gives_the_same(engine):
    frame = pd.DataFrame({"body": BODIES, "unconvertible": [object()] * 5}, index=list("vwxyz"))
    source = pa.table({"body": BODIES})
    tables = [frame, frame.astype({"body": "category"}), pl.DataFrame(source), source.to_batches()[0]]
    for table in [*tables, source.to_reader(2), duckdb.sql("select * from source")]:
        assert ids(engine.match_table(table, "body")) == IDS


def test_columns_without_a_value(engine):
    frame = pl.DataFrame({"body": ["<a/>"], "none": [None], "empty": [[]]})
    assert ids(engine.match_table(frame, "body", properties=["none", "empty"], scope="none")) == [[3]]
    assert ids(engine.match_table(pd.DataFrame({"body": [float("nan")]}), "body")) == [None]
    assert ids(engine.match_table(pd.DataFrame({"body": []}), "body")) == []


PARIS = zoneinfo.ZoneInfo("Europe/Paris")
TIMES = [dt.datetime(2026, 3, 1, 0, 30), None, dt.datetime(1969, 7, 20, 20, 17, 40, 1000), dt.datetime(9999, 12, 31)]
LISTS = [["x", None, "y"], None, [], ["z"]]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["é", None, ""], pa.string_view()),
        ([b"ab", None], pa.binary(2)),
        ([None, None], pa.null()),
        ([-128, None, 7], pa.int8()),
        ([2**64 - 1, 0], pa.uint64()),
        ([2.0, -0.0, 1e-7, 1e21, 0.1 + 0.2, float("nan"), float("-inf"), None], pa.float64()),
        ([True, None, False], pa.bool_()),
        ([decimal.Decimal("1.50"), None, decimal.Decimal("-0.05")], pa.decimal128(5, 2)),
        ([dt.date(1969, 12, 31), None, dt.date(9999, 12, 31)], pa.date32()),
        ([dt.date(2026, 3, 1), None], pa.date64()),
        (TIMES, pa.timestamp("us")),
        (TIMES[:3], pa.timestamp("ms", "-03:30")),
        ([dt.datetime(2026, month, 1, tzinfo=PARIS) for month in (1, 7)], pa.timestamp("s", "Europe/Paris")),
        ([pd.Timestamp("2026-03-01T09:30:00.000000001Z"), None], pa.timestamp("ns", "UTC")),
        *((LISTS, make(pa.string())) for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)),
        ([[1, 2], None, [3, None]], pa.list_(pa.int32(), 2)),
    ],
    ids=lambda part: str(part) if isinstance(part, pa.DataType) else "",
)
def test_a_property_reads_as_its_python_value_does(values, kind):
    engine = xsieve.Engine()
    engine.add(1, "$p")
    expected = [engine.results(None, properties={"p": value}) for value in pa.array(values, kind).to_pylist()]
    for column in layouts(values, kind):
        answers = pa.table(engine.match_table(pa.table({"p": column}), properties=["p"], results=True))
        assert [json.loads(text).get("1") for text in answers["results"].to_pylist()] == [it.get(1) for it in expected]


def test_narrow_floats_and_unfit_values():
    engine = xsieve.Engine()
    engine.add(1, "$p = '0.1'")
    assert ids(engine.match_table(pa.table({"p": pa.array([0.1], pa.float32())}), properties=["p"])) == [[1]]
    for column, cause in [(pa.array([2**31 - 1, 0], pa.date32()), "beyond the year"), ([b"\xff", b""], "not valid")]:
        errors = pa.table(engine.match_table(pa.table({"p": column}), properties=["p"]))["error"].to_pylist()
        assert cause in errors[0] and errors[1] is None


def test_many_rows_on_any_threads_agree_with_match():
    rng, engine = random.Random(1), xsieve.Engine()
    for id in range(300):
        scope, name = rng.choice([None, "acme", "7"]), rng.choice([None, f"n{id % 40}"])
        engine.add(id, f"/v = {rng.randrange(60)} and $p > {rng.randrange(9)}", name=name, scope=scope)
    body = [rng.choice([f'{{"v": {rng.randrange(80)}}}'] * 30 + ["<", None]) for _ in range(40_000)]
    tenants = rng.choices([None, "acme", "7"], k=len(body))
    table = pa.table({"body": body, "p": rng.choices(range(12), k=len(body)), "tenant": tenants})

    def answer(row):
        if row["body"] in ("<", None):
            return None, None, True
        keywords = {"properties": {"p": row["p"]}, "scope": row["tenant"]}
        return engine.match(row["body"], **keywords), engine.match_names(row["body"], **keywords), False

    expected = [answer(row) for row in table.to_pylist()]
    for threads in 1, 2:
        counts = []
        keywords = {"properties": ["p"], "scope": "tenant", "threads": threads, "progress": counts.append}
        answers = pa.table(engine.match_table(table, "body", **keywords))
        answers.validate(full=True)
        assert [(row["ids"], row["names"], bool(row["error"])) for row in answers.to_pylist()] == expected
        assert counts == sorted(counts) and len(counts) > 1 and counts[-1] == len(body)


def test_a_stream_is_matched_as_it_is_read_and_only_once(engine):
    batch, drawn = pa.record_batch({"body": ["<a/>"] * 3}), []

    def batches():
        for number in range(3):
            drawn.append(number)
            yield batch
        raise RuntimeError("the disk has gone")

    answers = engine.match_table(pa.RecordBatchReader.from_batches(batch.schema, batches()), "body")
    reader = pa.RecordBatchReader.from_stream(answers)
    assert drawn == [] and reader.read_next_batch()["ids"].to_pylist() == [[3]] * 3 and drawn == [0]
    with pytest.raises(ValueError, match="only once"):
        pa.table(answers)
    with pytest.raises((OSError, ValueError), match="the disk has gone"):
        reader.read_all()
    generated = pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range(2)))
    assert pl.DataFrame(engine.match_table(generated, "body")).height == 6


def test_ctrl_c_stops_a_table_and_a_stream(run_python):
    script = """
        import itertools, signal, threading, time, pyarrow as pa, xsieve
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
        engine = xsieve.Engine()
        engine.add(1, "//b[. > following-sibling::b]")
        message = "<a>" + "".join(f"<b>{n}</b>" for n in range(300)) + "</a>"
        batch = pa.record_batch({"body": pa.DictionaryArray.from_arrays([0] * 3_000_000, [message])})
        for table in batch, pa.RecordBatchReader.from_batches(batch.schema, itertools.repeat(batch)):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            try:
                try:
                    pa.table(engine.match_table(table, "body"))
                except Exception:
                    time.sleep(5)
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_python(script).split() == ["stopped"] * 2


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        ({"column": "gone"}, KeyError, "no column"),
        ({"column": "n"}, TypeError, "strings or binaries"),
        ({"properties": ["pair"]}, TypeError, "'?pair.* must hold"),
        ({"properties": "n"}, TypeError, "list of names"),
        ({"column": "body", "scope": "pair"}, TypeError, "one scope"),
        ({}, TypeError, "name the column"),
        ({"column": "body", "progress": lambda _: 1 / 0}, ZeroDivisionError, "zero"),
    ],
)
def test_mistakes_are_named(engine, arguments, kind, cause):
    table = pa.table({"body": ["<a/>"], "n": [1], "pair": [{"x": 1}]})
    for given in table, table.to_pandas():
        with pytest.raises(kind, match=cause):
            engine.match_table(given, **arguments)


def test_only_a_table_is_taken(engine):
    with pytest.raises(TypeError, match="pandas.period"):
        engine.match_table(pd.DataFrame({"p": [pd.Period("2026-01")]}), properties=["p"])
    for given in ["<a/>"], pa.chunked_array([["<a/>"]]), pl.LazyFrame({"body": ["<a/>"]}):
        with pytest.raises(TypeError, match="takes a table"):
            engine.match_table(given, "body")
