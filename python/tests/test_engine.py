import array
import base64
import contextlib
import importlib.metadata
import json
import mmap
import pickle
import random

import numpy as np
import pytest

import xsieve


def test_the_shared_cases(pytestconfig):
    lines = (pytestconfig.rootpath / "tests/cases.jsonl").read_bytes().splitlines()
    assert lines
    for case in map(json.loads, lines):
        message = base64.b64decode(case["message_base64"]) if "message_base64" in case else case["message"].encode()
        engine = xsieve.Engine(namespaces=case.get("namespaces"))
        subscriptions = list(enumerate(case.get("subscriptions", [])))
        engine.add_many((id, xpath) for id, (xpath, _) in subscriptions)
        if case.get("error"):
            with pytest.raises(xsieve.MessageError):
                engine.match(message)
        else:
            expected = [id for id, (_, does_match) in subscriptions if does_match]
            assert engine.match(message) == engine.match_batch([message])[0] == expected, case["name"]


def test_changes(engine):
    assert (len(engine), 3 in engine, 4 in engine, -1 in engine, "3" in engine) == (3, True, False, False, False)
    assert (engine.remove(3), engine.remove(3)) == (True, False)
    assert (engine.replace(1, "/c"), engine.replace(2**32 - 1, "/c")) == (True, False)
    engine.add(np.int64(0), "/c")
    engine.add_many({5: "/c"})
    engine.add_many([[6, "/c"]])
    assert engine.match("<c/>") == [0, 1, 5, 6, 2**32 - 1]
    assert repr(engine) == "<xsieve.Engine subscriptions=6>"


@pytest.mark.parametrize("last", [(9, "/a["), (3, "/a"), (8, "/a"), (-1, "/a"), (9, None), "/a", (9,)])
def test_add_many_is_all_or_nothing(engine, last):
    with pytest.raises((xsieve.SubscriptionError, TypeError)):
        engine.add_many([(8, "/a"), last])
    assert (len(engine), engine.match("<a/>")) == (3, [3])


def test_a_refused_expression_shows_its_place(engine):
    with pytest.raises(xsieve.SubscriptionError) as caught:
        engine.replace(3, "/é = true")
    error = caught.value
    assert isinstance(error, ValueError) and (error.id, error.column) == (3, 6)
    assert str(error) == f"subscription 3: column 6: {error.cause}\n    /é = true\n         ^"
    assert engine.match("<a/>") == [3]


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda engine: engine.add(-1, "/a"), xsieve.SubscriptionError, "from 0 to 4294967295, and -1 is not"),
        (lambda engine: engine.remove(2**32), xsieve.SubscriptionError, "4294967296 is not"),
        (lambda engine: engine.replace(10**5000, "/a"), xsieve.SubscriptionError, "from 0 to 4294967295"),
        (lambda engine: engine.add("/a", 9), TypeError, "an id must be an int, not str"),
        (lambda engine: engine.add(9.0, "/a"), TypeError, "an id must be an int, not float"),
        (lambda engine: engine.add(9, b"/a"), TypeError, "an expression must be a str, not bytes"),
        (lambda engine: engine.add(9, "/p:a"), xsieve.SubscriptionError, "prefix"),
        (lambda engine: engine.add(9, "/a", namespaces=["p"]), TypeError, "must be a mapping"),
        (lambda engine: engine.add(9, "/a", namespaces={"p": 1}), TypeError, "URI must be a str, not int"),
        (lambda engine: engine.add(9, "/a", namespaces={"p:": "u"}), xsieve.SubscriptionError, "cannot bind"),
        (lambda engine: engine.add_many("/a"), TypeError, "pairs, not str"),
        (lambda engine: engine.add_many([(8, "/a"), "/b"]), TypeError, "pair, not str\nat index 1"),
        (lambda engine: engine.match({"a": 1}), TypeError, "bytes, a str or a buffer, as from json.dumps.*, not dict"),
        (lambda engine: engine.match(5), TypeError, "not int"),
        (lambda engine: engine.match_batch("<a/>"), TypeError, "such as a list, not str"),
        (lambda engine: engine.match_batch(b"<a/>"), TypeError, "such as a list, not bytes"),
        (lambda engine: engine.match_batch([], threads=0), ValueError, "threads must be at least 1, not 0"),
        (lambda _: xsieve.Engine(format="yaml"), ValueError, "'xml' or 'json', not 'yaml'"),
        (lambda _: xsieve.Engine(max_depth=-1), ValueError, "max_depth must be at least 1"),
        (lambda _: xsieve.Engine(work_budget=0), ValueError, "work_budget must be at least 1, not 0"),
        (lambda _: xsieve.Engine(max_expression_depth=10**6), ValueError, "max_expression_depth must be at most"),
        (lambda _: xsieve.Engine(max_expression_depth=2).add(1, "a[a[a[a]]]"), ValueError, "max_expression_depth"),
        (lambda _: xsieve.Engine(max_expression_bytes=2).add(1, "//a"), ValueError, "max_expression_bytes"),
        (lambda _: xsieve.Engine(max_pattern_bytes=9).add(1, "matches(., 'ab')"), ValueError, "max_pattern_bytes"),
        (lambda _: xsieve.Engine(shards=0), ValueError, "shards must be at least 1, not 0"),
    ],
)
def test_misuse_is_named(engine, call, kind, text):
    with pytest.raises(kind, match=text):
        call(engine)
    assert len(engine) == 3


def test_namespaces_of_one_call_lie_on_top_of_the_engines():
    engine = xsieve.Engine(namespaces={"p": "urn:a", "q": "urn:b"})
    engine.add(1, "/p:a/q:b")
    engine.add(2, "/p:a/q:b", namespaces={"p": "urn:b"})
    engine.add_many([(3, "/a/q:b")], namespaces={None: "urn:a"})
    engine.replace(4, "/a/q:b", namespaces={"": "urn:b"})
    assert engine.namespaces == {"p": "urn:a", "q": "urn:b"}
    engine.bind_prefix("p", "urn:b")
    engine.add(5, "/p:a")
    assert engine.match("<a xmlns='urn:a'><b xmlns='urn:b'/></a>") == [1, 3]
    assert engine.match("<a xmlns='urn:b'><b/></a>") == [2, 4, 5]


@pytest.mark.parametrize("options", [{"default_namespace": "urn:a"}, {"ignore_namespaces": True, "cache_bytes": 0}])
def test_options_for_names(options):
    engine = xsieve.Engine(**options)
    engine.add(1, "/a")
    assert engine.match("<a xmlns='urn:a'/>") == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "xml"}, "{}"),
        ({"format": "json"}, "<a/>"),
        ({"max_depth": 1}, "<a><b><c/></b></a>"),
        ({"max_message_bytes": 3}, "<a/>"),
        (
            {"max_expansion_bytes": 1000, "max_expansion_ratio": 2},
            f"<!DOCTYPE a [<!ENTITY b '{'x' * 100}'>]><a>{'&b;' * 11}</a>",
        ),
    ],
)
def test_options_that_refuse_messages(options, message):
    assert xsieve.Engine().match(message) == []
    with pytest.raises(xsieve.MessageError):
        xsieve.Engine(**options).match(message)


def test_the_work_budget_is_an_option():
    engine = xsieve.Engine(work_budget=1)
    engine.add(1, "count(//a/following::a) = 2")
    with pytest.raises(xsieve.UndecidedError):
        engine.match("<a><a/><a/><a/></a>")


def test_every_form_of_message(engine):
    data = "<a>é</a>".encode()
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        forms = [
            data,
            data.decode(),
            "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>",
            "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>".encode("latin-1"),
            "<a>é</a>".encode("utf-16"),
            '{"a": "é"}',
            data + b" " * 100_000,
            bytearray(data),
            memoryview(b"xx" + data + b"xx")[2:-2],
            memoryview(data[::-1])[::-1],
            memoryview(bytearray(data)).toreadonly(),
            array.array("B", data),
            np.frombuffer(data, np.uint8),
            np.bytes_(data),
            np.str_(data.decode()),
            mapped,
        ]
        assert [engine.match(form) for form in forms] == list(engine.match_batch(forms)) == [[2, 3]] * len(forms)


@pytest.mark.parametrize(
    "message",
    ["", memoryview(b""), bytearray(), "<a>\ud800</a>", "<?xml version='1.0' encoding='ISO-8859-1'?><a>\udce9</a>"],
)
def test_what_is_not_a_message_is_refused(engine, message):
    with pytest.raises(xsieve.MessageError):
        engine.match(message)
    assert list(engine.match_batch(["<a/>", message]).errors) == [1]


def test_a_malformed_message_has_a_place(engine):
    with pytest.raises(xsieve.MessageError) as caught:
        engine.match("<a>\n</b>")
    error = caught.value
    assert isinstance(error, ValueError) and error.line == 2
    assert str(error) == f"2:{error.column}: {error.cause}"
    assert engine.match("<a/>") == [3]


@pytest.mark.parametrize("highest", [60_000, 2**32])
def test_many_ids_come_ascending(highest):
    ids = random.Random(1).sample(range(highest), 30_000)
    engine = xsieve.Engine()
    engine.add_many((id, f"/a>{id % 97}") for id in ids)
    for value in [100, 1, 50]:
        assert engine.match(f"<a>{value}</a>") == sorted(id for id in ids if value > id % 97)


def test_undecided_is_never_no_match(engine, costly):
    xpath, message = costly
    engine.add_many([(9, xpath), (8, xpath)])
    batch = engine.match_batch([message, "<", "<a/>"])
    assert sorted(batch.ids[: batch.offsets[1]]) == [1, 3]
    for call in [lambda: engine.match(message), lambda: batch[0]]:
        with pytest.raises(xsieve.UndecidedError, match="subscription 8 and 1 more") as caught:
            call()
        assert (caught.value.matches, caught.value.undecided) == ([1, 3], [8, 9])


def test_code_that_skips_bad_messages_does_not_skip_an_undecided_one(engine, costly):
    xpath, message = costly
    engine.add(9, xpath)
    matched = engine.match_batch([message, "<", "<a/>"])
    for batch in matched, pickle.loads(pickle.dumps(matched)):
        assert (list(batch.errors), list(batch.undecided)) == ([1], [0])
        assert (batch.undecided[0].matches, batch.undecided[0].undecided) == ([1, 3], [9])
        assert repr(batch) == "<xsieve.Batch messages=3 matches=3 errors=1 undecided=1>"


@pytest.mark.parametrize("call", ["match", "results", "records"])
def test_what_catches_a_bad_message_lets_an_undecided_one_through(engine, costly, call):
    xpath, message = costly
    engine.add(9, xpath)
    with pytest.raises(xsieve.UndecidedError) as caught, contextlib.suppress(xsieve.MessageError, ValueError):
        if call == "records":
            _ = next(engine.records("/a").feed(message.encode())).matches
        else:
            getattr(engine, call)(message)
    assert caught.value.matches == [1, 3]


def test_errors_cross_between_processes():
    for error in [
        xsieve.MessageError("1:2: why", "why", 1, 2),
        xsieve.SubscriptionError("text", "why", 7, 2),
        xsieve.UndecidedError("text", [1], [2]),
        xsieve.LoadError("text"),
    ]:
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))


def test_stats(engine):
    engine.add(4, "/a")
    engine.prepare()
    stats = engine.stats()
    assert stats.subscriptions == 4 and stats.expressions == 3 and stats.memory_bytes > 0
    assert repr(stats).startswith("Stats(subscriptions=4, expressions=3, evaluated=0, ")


def test_the_version_is_the_wheels():
    assert xsieve.__version__ == importlib.metadata.version("xsieve")


def test_add_tells_the_kind():
    engine = xsieve.Engine()
    xpaths = ["/a/b = 'x'", "/a[b * c > 5]", "/a[b = 'x' and c = d]", "/a[c = d]"]
    added = [engine.add(id, xpath) for id, xpath in enumerate(xpaths)]
    assert added == [0, 1, 2, 3]
    assert [each.kind for each in added] == ["indexed", "computed", "narrowed", "evaluated"]
    assert engine.add(4, "count(/p:a/p:b) > 30", namespaces={"p": "urn:p"}).kind == "computed"
