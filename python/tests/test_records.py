import gzip
import io

import pytest

import xsieve

FEED = "<f xmlns='u'><t>é</t><e>1</e>\n<e>2</e></f>".encode()


@pytest.fixture
def feeds():
    engine = xsieve.Engine(namespaces={"p": "u"})
    engine.add_many({1: "/p:f[p:t='é']/p:e[.=2]", 2: "$topic='x'"})
    return engine


def answers(records):
    return [(record.number, record.matches) for record in records]


def test_every_split_gives_the_same_records(feeds):
    for at in range(len(FEED) + 1):
        records = feeds.records("/p:f/p:e")
        found = answers(records.feed(FEED[:at])) + answers(records.feed(memoryview(FEED)[at:]))
        assert found + answers(records.finish()) == [(1, []), (2, [1])]


def test_sources_properties_and_results(feeds, tmp_path):
    (tmp_path / "feed").write_bytes(FEED)
    for source in [tmp_path / "feed", gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(FEED)))]:
        first, second = feeds.records("//q:e", source, namespaces={"q": "u"}, properties={"topic": "x"})
        assert (first.matches, second.matches) == ([2], [1, 2])
        assert feeds.results(second.message) == {1: ['<e xmlns="u">2</e>']}


def test_earlier_records_stand_at_a_fault(feeds):
    records = feeds.records("/*/*:e", io.BytesIO(FEED[:-2]))
    assert [next(records).number, next(records).number] == [1, 2]
    with pytest.raises(xsieve.MessageError) as raised:
        next(records)
    assert (raised.value.line, raised.value.column) == (2, 11)
    with pytest.raises(xsieve.MessageError, match="max_context_bytes"):
        next(feeds.records("/*/*:e", io.BytesIO(FEED), max_context_bytes=5))


def test_an_undecided_record_never_reads_as_no_match():
    engine = xsieve.Engine(work_budget=1)
    engine.add(1, "//b[. > following-sibling::b]")
    slow = "".join(f"<b>{number}</b>" for number in range(3000))
    first, second = engine.records("/a/r").feed(f"<a><r>{slow}</r><r/></a>".encode())
    with pytest.raises(xsieve.UndecidedError):
        _ = first.matches
    assert second.matches == []


def test_finding_nothing_warns(feeds):
    with pytest.warns(xsieve.PathWarning, match='"f" in the namespace "u"'):
        assert list(feeds.records("/f/e", io.BytesIO(FEED))) == []
    with pytest.warns(xsieve.PathWarning, match='has "t", "e"'):
        assert feeds.until("/p:f/p:x").cut(FEED) == FEED


def test_until(feeds):
    until = feeds.until("/p:f/p:e")
    assert feeds.match(until.cut("<?xml version='1.0' encoding='latin1'?><f xmlns='u'><t>é</t><e>2</e><<")) == [1]
    with pytest.raises(xsieve.MessageError, match="1:4: "):
        until.cut(b"<f></g>")
    with pytest.raises(xsieve.IncompleteError, match="ends before <e> is closed"):
        until.cut(b"<f xmlns='u'><e>1")


def test_misuse(feeds):
    with pytest.raises(xsieve.SubscriptionError, match="predicate"):
        feeds.records("/a[1]")
    with pytest.raises(TypeError, match="not str"):
        feeds.records("/a").feed("<a/>")
    for records in [feeds.records("/a").finish(), feeds.records("/a", io.BytesIO())]:
        with pytest.raises(ValueError, match="has a source, or is finished"):
            records.feed(b"")
