"""Names, owners, scopes, sets of changes and counters."""

import io
import pickle

import pytest

import xsieve

COSTLY = "//*[" + "(.|../*)[" * 30 + ". = ../x" + "]" * 31


@pytest.fixture
def broker():
    engine = xsieve.Engine(count_matches=True)
    engine.add(7, "/a", name="big", owner=42, scope="acme")
    assert engine.add(None, "/*", name="any", owner=2**64 - 1, namespaces={"p": "urn:p"}) == 1
    return engine


def test_a_message_meets_its_scope_and_the_subscriptions_without_one(broker):
    assert [broker.match("<a/>", scope=scope) for scope in ["acme", None, "init", ""]] == [[1, 7], [1], [1], [1]]
    assert broker.match_names("<a/>", scope="acme") == ["any", "big"]
    assert broker.match_owners("<a/>", properties={"n": 1}, scope="acme") == [42, 2**64 - 1]
    assert list(broker.results("<a/>", scope="acme")) == [1, 7]
    assert [record.matches for record in broker.records("/a", io.BytesIO(b"<a/>"), scope="acme")] == [[1, 7]]
    assert broker.match("<a/>") == [1]


def test_a_batch_takes_one_scope_or_one_for_each_message(broker):
    assert list(broker.match_batch(["<a/>"] * 2, scope="acme")) == [[1, 7]] * 2
    scopes = ["acme", None, float("nan"), "init"] * 5000
    for properties in [None, {"n": 1}]:
        batch = broker.match_batch(["<a/>"] * len(scopes), scope=iter(scopes), properties=properties)
        assert list(batch) == [[1, 7], [1], [1], [1]] * 5000
    with pytest.raises(ValueError, match="scope has 1 items, and there are 2 messages"):
        broker.match_batch(["<a/>"] * 2, scope=["acme"])
    with pytest.raises(TypeError, match="a scope must be a str, not int"):
        broker.match_batch(["<a/>"], scope=[1])


def test_fields_are_listed_saved_and_kept_by_a_replacement(broker, tmp_path):
    assert broker.replace(7, "/b", owner=43)
    broker.add_many({8: "/c"}, name="more", scope="init")
    listed = [
        (1, "/*", {"p": "urn:p"}, "any", 2**64 - 1, None),
        (7, "/b", {}, "big", 43, "acme"),
        (8, "/c", {}, "more", None, "init"),
    ]
    broker.save(tmp_path / "engine")
    for engine in [broker, pickle.loads(pickle.dumps(broker)), xsieve.Engine.load(tmp_path / "engine", cache_bytes=0)]:
        assert [(s.id, s.xpath, s.namespaces, s.name, s.owner, s.scope) for s in engine.subscriptions()] == listed
    assert (broker.remove_owner(43), broker.remove_owner(43), len(broker)) == (1, 0, 2)


def test_changes_take_effect_at_the_end_of_the_block_or_never(broker):
    with broker.changes() as changes:
        changes.remove_owner(42)
        picked = changes.add(None, "/a", scope="acme")
        changes.replace(1, "/b")
        assert broker.match("<a/>", scope="acme") == [1, 7]
    assert broker.match("<a/>", scope="acme") == [picked]
    with pytest.raises(ValueError, match="has ended"):
        changes.remove(1)
    with pytest.raises(KeyError), broker.changes() as changes:
        changes.remove_all()
        raise KeyError
    assert len(broker) == 2


@pytest.mark.parametrize("skip_refused", [False, True])
def test_every_bad_change_is_reported(broker, skip_refused):
    changes = broker.changes(skip_refused=skip_refused)
    changes.remove_scope("acme")
    labels = changes.add_file(io.BytesIO(b"rain\t/r\nrain\t/r[\n"), scope="acme")
    changes.add(1, "/taken")
    if skip_refused:
        changes.commit()
    else:
        with pytest.raises(xsieve.SubscriptionError, match="2 changes are refused") as caught:
            changes.commit()
        assert [str(error) for error in caught.value.errors] == [str(error) for error in changes.refused]
    assert [(error.id, error.line, error.column) for error in changes.refused] == [(max(labels), 2, 9), (1, None, None)]
    assert broker.match_names("<r/>", scope="acme") == (["any", "rain"] if skip_refused else ["any"])
    assert (7 in broker) != skip_refused


def test_counters(broker):
    assert broker.counters().pending_changes == 2
    broker.match_batch(["<a/>", "<b/>", "<"], scope="acme")
    assert broker.counters()[:5] == (2, 1, 0, 2, 0)
    assert broker.match_counts() == {1: 2, 7: 1}
    with pytest.raises(ValueError, match="count_matches"):
        xsieve.Engine().match_counts()


def test_a_timeout_holds_for_one_call():
    engine = xsieve.Engine(work_budget=2**62)
    engine.add(1, COSTLY, scope="greedy")
    engine.add(2, "/r[a = b]", owner=5)
    engine.add(3, "/r", owner=6)
    message = "<r><a/><b/><c/><d/></r>"
    with pytest.raises(xsieve.UndecidedError) as caught:
        engine.match_owners(message, scope="greedy", timeout=0.01)
    assert 6 in caught.value.matches and 1 in caught.value.undecided
    with pytest.raises(xsieve.UndecidedError):
        engine.match(message, timeout=0)
    assert engine.match(message) == engine.match(message, timeout=float("inf")) == [2, 3]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda engine: engine.add(2, "/a", owner=-1), "an owner must be from 0"),
        (lambda engine: engine.add(2, "/a", owner="me"), "an owner must be an int, not str"),
        (lambda engine: engine.add(2, "/a", name=1), "a name must be a str"),
        (lambda engine: engine.match("<a/>", scope=b"acme"), "a scope must be a str"),
        (lambda engine: engine.match("<a/>", timeout=-1), "timeout must be"),
        (lambda engine: engine.remove_owner(None), "an owner must be an int"),
    ],
)
def test_bad_arguments(broker, call, error):
    with pytest.raises((TypeError, ValueError), match=error):
        call(broker)
