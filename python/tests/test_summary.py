import io

import pytest

import xsieve


def texts(lines):
    return sorted(line.xpath for line in lines)


def test_covers():
    assert xsieve.covers("//b", "/a/b") and not xsieve.covers("/a/b", "//b")
    assert xsieve.covers("/p:a", "/a[b]", namespaces={"p": "urn:p"}, default_namespace="urn:p")
    assert xsieve.covers("/a", "/p:a", ignore_namespaces=True)
    assert not xsieve.covers("/a", "/p:a", namespaces={"p": "urn:p"})
    with pytest.raises(xsieve.SubscriptionError, match="not bound"):
        xsieve.covers("/a", "/p:a")


def test_changes_keep_an_engine_current():
    summary, engine = xsieve.Summary(namespaces={"p": "urn:p"}), xsieve.Engine()

    def matches(message):
        added, removed = summary.take_changes()
        for line in added:
            engine.add(line.key, line.xpath, namespaces=line.namespaces)
        assert all(engine.remove(key) for key in removed)
        return bool(engine.match(message))

    summary.add(1, "/p:a")
    summary.add(2, "/a[b]", namespaces={"": "urn:p"})
    assert matches("<a xmlns='urn:p'/>") and (len(summary), len(engine)) == (2, 1)
    assert summary.remove(1) and not summary.remove(1)
    assert not matches("<a xmlns='urn:p'/>") and matches("<a xmlns='urn:p'><b/></a>")
    with pytest.raises(xsieve.SubscriptionError, match="in use"):
        summary.add(2, "/c")


def test_reduced():
    summary = xsieve.Summary()
    summary.add_file(io.BytesIO("/a[b][é]\n/a[b][d]\n/a[e][é]\n/a[e][d]".encode()))
    declared = "<?xml version='1.0' encoding='ISO-8859-1'?><a><é/></a>"
    assert texts(summary.reduced(2, [declared, b"<a><d/></a>"] * 9)) == ["/a/b", "/a/e"]
    assert texts(summary.reduced(1)) == ["/a"]
    with pytest.raises(xsieve.MessageError) as caught:
        summary.reduced(2, ["<a/>", "<a>"])
    assert caught.value.__notes__ == ["at index 1"]
    with pytest.raises(TypeError, match="iterable of messages"):
        summary.reduced(2, "<a/>")
    with pytest.raises(ValueError, match="at least 1"):
        summary.reduced(0)


def test_a_bad_file_adds_nothing():
    summary = xsieve.Summary()
    with pytest.raises(xsieve.SubscriptionError, match="line 2"):
        summary.add_file(io.BytesIO(b"/a\n/b["))
    assert len(summary) == 0 and summary.lines() == []


def test_a_dtd(tmp_path):
    (tmp_path / "a.dtd").write_text("<!ELEMENT a (b)> <!ELEMENT b EMPTY>")
    summary = xsieve.Summary(dtd=tmp_path / "a.dtd", root="a")
    for number, xpath in enumerate(["/a/b", "/b", "/a/c"]):
        summary.add(number, xpath)
    assert texts(summary.compacted()) == ["/a/b"]
    with pytest.raises(xsieve.MessageError, match="1:12"):
        xsieve.Summary(dtd=io.BytesIO(b"<!ELEMENT a>"))
    with pytest.raises(ValueError, match="pass dtd too"):
        xsieve.Summary(root="a")
