import datetime
import decimal
import enum
import json
import types
import uuid

import numpy as np
import pandas as pd
import pytest

import xsieve


def engine_of(*expressions, **options):
    engine = xsieve.Engine(**options)
    engine.add_many(enumerate(expressions))
    return engine


def test_they_go_beside_one_message():
    engine = engine_of("$topic = 'a' and /m", "not($topic)", "count($tag) = 2", format="xml")
    assert engine.match("<m/>", properties={"topic": "a", "tag": ["x", "x"]}) == [0, 2]
    assert engine.match(b"<m/>", properties=types.MappingProxyType({"topic": "a"})) == [0]
    assert engine.match("<m/>", properties=[("tag", b"x"), ["tag", 1]]) == [1, 2]
    assert engine.match("<m/>") == engine.match("<m/>", properties=None) == engine.match(None, properties={}) == [1]
    assert engine.match(None, properties={"topic": "a", "tag": (1, 2)}) == [2]


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        (["é", "é".encode(), bytearray(b"a"), np.str_("b"), np.bytes_(b"c"), ""], ["é", "é", "a", "b", "c", ""]),
        ([True, False, np.True_], ["true", "false", "true"]),
        ([-7, 2**70, np.int8(-3), enum.IntEnum("Level", "LOW").LOW], ["-7", str(2**70), "-3", "1"]),
        (np.uint64(2**64 - 1), [str(2**64 - 1)]),
        ([1.50, 2.0, -0.0, np.float32(0.1), np.float64(0.1), -np.inf], ["1.5", "2", "0", "0.1", "0.1", "-Infinity"]),
        ([decimal.Decimal("1.50"), uuid.UUID(int=1)], ["1.50", "00000000-0000-0000-0000-000000000001"]),
        (datetime.date(2026, 3, 1), ["2026-03-01"]),
        (datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC), ["2026-03-01T12:00:00+00:00"]),
        ([np.datetime64("2026-03-01T12:30"), pd.Timestamp("2026-03-01T12:30")], ["2026-03-01T12:30:00"] * 2),
        (np.datetime64("2026-03-01", "ns"), ["2026-03-01T00:00:00.000000000"]),
        (np.array([1, 2]), ["1", "2"]),
        ([None, np.nan, np.float32("nan"), np.datetime64("NaT", "s"), pd.NaT, pd.NA, decimal.Decimal("nan")], []),
        (None, []),
    ],
)
def test_the_text_of_values(value, texts):
    tests = [f"count($v) = {len(texts)}", *(f"$v[{at}] = '{text}'" for at, text in enumerate(texts, 1))]
    assert engine_of(*tests).match(None, properties={"before": 1, "v": value}) == list(range(len(tests)))


@pytest.mark.parametrize("number", [1e21, 1.5e-9, 0.1 + 0.2, -0.0, 5e-324, 100.0, 12345678901234567890])
def test_a_number_reads_as_it_does_in_json(number):
    assert engine_of("string($n) = string(/n)").match(json.dumps({"n": number}), properties={"n": number}) == [0]


@pytest.mark.parametrize(
    ("properties", "error", "text"),
    [
        ("topic=a", TypeError, "a mapping, or .* not str"),
        (7, TypeError, "a mapping, or .* not int"),
        (["ab"], TypeError, "pair, not str"),
        ({1: "a"}, TypeError, "name must be a str, not int"),
        ({"a": {}}, TypeError, "not dict\nin the property 'a'"),
        ({"a": [[1]]}, TypeError, "flat list of those, not list"),
        ({"a": np.timedelta64(1, "ns")}, TypeError, "not timedelta64"),
        ({"a": b"\xff"}, xsieve.MessageError, 'property "a" is not valid UTF-8'),
        ({"a": "\ud800"}, xsieve.MessageError, 'property "a" is not valid UTF-8'),
        ({"a": [""] * 20}, xsieve.MessageError, "max_message_bytes"),
    ],
)
def test_bad_ones(properties, error, text):
    engine = engine_of("$a", max_message_bytes=100)
    with pytest.raises(error, match=text):
        engine.match("<m/>", properties=properties)
    assert engine.match("<m/>", properties={"b": 1}) == []


@pytest.mark.parametrize("threads", [1, 2])
def test_batches(threads):
    engine, count = engine_of("$n mod 2 = 1", "/m"), 40_000
    assert list(engine.match_batch(["<m/>", None] * count, threads, properties={"n": 1})) == [[0, 1], [0]] * count
    rows = ({"n": n} for n in range(2 * count))
    assert list(engine.match_batch(["<m/>"] * 2 * count, threads, properties=rows)) == [[1], [0, 1]] * count
    batch = engine.match_batch(None, threads, properties=[{"n": b"\xff"}, None, [("n", 3)]])
    assert (list(batch.errors), batch[1], batch[2]) == ([0], [], [0])


@pytest.mark.parametrize(
    ("messages", "properties", "error", "text"),
    [
        (["<m/>"], [], ValueError, "fewer items"),
        (["<m/>"], [{}, {}], ValueError, "more items"),
        (None, {"a": 1}, TypeError, "without messages"),
        (None, None, TypeError, "NoneType"),
        (None, [{}, "a"], TypeError, "pairs, not str\nat index 1"),
    ],
)
def test_bad_batches(engine, messages, properties, error, text):
    with pytest.raises(error, match=text):
        engine.match_batch(messages, properties=properties)


def test_the_rows_of_a_data_frame():
    frame = pd.DataFrame({"price": [5, None], "paid": [True, False], "sent": pd.to_datetime([None, "2026-03-02"])})
    engine = engine_of("$price != 4", "$paid = 'false'", "xs:dateTime($sent) > xs:dateTime('2026-03-01T00:00:00Z')")
    assert list(engine.match_batch(None, properties=frame.to_dict("records"))) == [[0], [1, 2]]
    assert [engine.match(None, properties=row) for _, row in frame.iterrows()] == [[0], [1, 2]]


def test_words_patterns_dates_networks_and_lists():
    engine = engine_of(
        "contains-word(/title, 'flood')",
        "matches(/title, '^flash', 'i')",
        "xs:date($sent) > xs:date('2026-03-01')",
        "in-cidr($source, '10.0.0.0/8')",
        "/level = ('Severe', 'Extreme')",
    )
    near, far = {"sent": datetime.date(2026, 3, 2), "source": "10.1.2.3"}, {"sent": "2026-02-02", "source": "::1"}
    assert engine.match('{"title": "Flash Flood", "level": "Severe"}', properties=near) == [0, 1, 2, 3, 4]
    assert engine.match('{"title": "No floods", "level": "Minor"}', properties=far) == []


def test_a_value_may_match_while_it_is_read():
    engine = engine_of("$a = 1 and $b = 2", "$c")

    class Meddler(datetime.date):
        def isoformat(self):
            assert engine.match(None, properties={"c": 1}) == [1]
            return "2"

    assert engine.match(None, properties={"a": 1, "b": Meddler(2026, 3, 1)}) == [0]
