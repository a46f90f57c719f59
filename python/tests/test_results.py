import pickle

import pytest

import xsieve


def engine_of(*xpaths, **options):
    engine = xsieve.Engine(**options)
    engine.add_many(enumerate(xpaths, 1))
    return engine


def test_each_kind_has_its_type():
    record = "//b ! map{'text': ., 'n': number(), 'big': . > 1, 'none': c, 'p': $p}"
    engine = engine_of("//b", record, "count(//b)", "approximately(/b, 1)", "//b = 2", "/z", "//@k", record, "//b")
    results = engine.results("<a k='\u2028\"'><b>2</b><b>é</b></a>", properties={"p": "\0"})
    records = [
        {"text": "2", "n": 2, "big": True, "none": None, "p": "\0"},
        {"text": "é", "n": None, "big": False, "none": None, "p": "\0"},
    ]
    nodes = ["<b>2</b>", "<b>é</b>"]
    assert results == {1: nodes, 2: records, 3: [2], 4: [{"cost": 1}], 5: [], 7: ['\u2028"'], 8: records, 9: nodes}
    assert list(results) == sorted(results)
    assert results[1] is results[9] and results[2] is results[8]


def test_every_form_of_a_message():
    engine, text = engine_of("/a", "$p"), "<?xml version='1.0' encoding='latin1'?><a>é</a>"
    for message in [text, text.encode("latin1"), bytearray(text, "latin1")]:
        assert pickle.loads(pickle.dumps(engine)).results(message) == {1: ["<a>é</a>"]}
    assert engine.results(b'{"a": [1.50, {"b": null}]}') == {1: ["1.50", '{"b": null}']}
    assert engine.results(None, properties={"p": [1, "x"]}) == {2: ["1", "x"]}
    assert engine.results("<b/>") == {}
    with pytest.raises(TypeError):
        engine.results(None)
    with pytest.raises(xsieve.MessageError):
        engine.results("<a>")


@pytest.mark.parametrize("limit", ["max_result_bytes", "max_total_result_bytes"])
def test_what_is_missing_is_raised_with_the_rest(limit):
    engine = engine_of("//b", "//b[1]", "//b[. > following::b]", work_budget=10_000, **{limit: 100})
    with pytest.raises(xsieve.UndecidedError) as caught:
        engine.results(f"<a>{'<b>1</b>' * 500}</a>")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.matches, error.undecided, error.results) == ([1, 2], [3], {2: ["<b>1</b>"]})
    assert list(error.errors) == [1] and limit in error.errors[1]
    with pytest.raises(xsieve.ResultsError, match=f"subscription 1: .*{limit}"):
        engine.results(f"<a>{'<b>1</b>' * 9}</a>")


def test_locations_are_paired_with_the_results():
    engine = engine_of("//b", "//b ! map{'p': $p}", "count(//b)", "$p | //@k", "//b", "/a = ''")
    found = engine.locate("<a k='v'>\n <b/></a>", properties={"p": "1"})
    b, k = xsieve.Location(2, 2, "/a/b"), xsieve.Location(1, 4, "/a/@k")
    assert found == {1: [("<b/>", b)], 2: [({"p": "1"}, b)], 3: [(1, None)], 4: [("1", None), ("v", k)], 5: found[1]}
    assert found[1] is found[5] and found[1][0][1].path == "/a/b"
    assert pickle.loads(pickle.dumps(found)) == found


def test_locations_count_toward_the_limits():
    engine = engine_of("/a", "//b", max_result_bytes=40)
    assert len(engine.results("<a><b/></a>")) == 2
    with pytest.raises(xsieve.ResultsError) as raised:
        engine.locate("<a><b/></a>")
    assert list(raised.value.errors) == [1] and raised.value.results == {2: [("<b/>", (1, 4, "/a/b"))]}


def test_records_are_located_in_their_document():
    engine = engine_of("/item/n")
    records = engine.records("/item").feed(b'[{"n":1},\n {"n":2}]')
    found = [engine.locate(record.message, origin=records.origin())[1] for record in records]
    assert found == [[("1", (1, 7, "/item/n"))], [("2", (2, 7, "/item/n"))]]
    with pytest.raises(ValueError, match="no record"):
        records.origin()
