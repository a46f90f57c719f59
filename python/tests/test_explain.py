import pytest

import xsieve

FEED = "<feed xmlns='urn:feed'><entry/><entry/></feed>"


def test_a_miss_has_steps_and_a_suggestion_that_matches():
    engine = xsieve.Engine()
    explanation = engine.explain("/feed/entry", FEED)
    assert (explanation.matched, explanation.undecided) == (False, False)
    assert explanation.steps == [xsieve.ExplainedStep(text="/feed", depth=0, given=1, kept=0)]
    assert 'the namespace "urn:feed"' in str(explanation)
    xpath, bindings, matches = explanation.suggestion
    assert (xpath, bindings, matches) == ("/feed/entry", {"": "urn:feed"}, True)
    assert engine.explain(xpath, FEED.encode(), namespaces=bindings).steps[-1].kept == 2
    assert len(engine) == 0


def test_properties_and_the_budget():
    explanation = xsieve.Engine().explain("$n > 1", None, properties={"n": 2})
    assert explanation.matched and explanation.suggestion is None
    slow = xsieve.Engine(work_budget=100).explain("//b[. > following::b]", f"<a>{'<b>1</b>' * 500}</a>")
    assert slow.undecided and not slow.matched


def test_bad_input():
    engine = xsieve.Engine()
    with pytest.raises(xsieve.SubscriptionError):
        engine.explain("/a[", "<a/>")
    with pytest.raises(xsieve.MessageError):
        engine.explain("/a", "<a>")
    with pytest.raises(TypeError):
        engine.explain("/a", None)
    with pytest.raises(TypeError):
        engine.explain_index("<a/>")
    with pytest.raises(xsieve.MessageError):
        engine.explain_index(["<a/>", "<a>"])


def test_the_index():
    engine = xsieve.Engine()
    engine.add_many({1: "$topic = 'x'", 2: "sum(//b) > 5"})
    assert "trigger on $topic = 'x'" in engine.explain_index()
    assert "On 2 messages" in engine.explain_index(iter(["<a/>", b"{}"]), properties={"topic": "x"})
