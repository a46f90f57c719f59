import doctest
import importlib.metadata
import re
import subprocess
import sys

import pytest

import xsieve

PAGES = ["python", "brokers", "explain", "messages", "records", "results", "selectors", "summaries", "tutorial"]


@pytest.mark.parametrize("page", ["README.md", "python/README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_a_page(page, pytestconfig, monkeypatch):
    monkeypatch.chdir(pytestconfig.rootpath)
    text = (pytestconfig.rootpath / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)  # noqa: S102
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page, page, 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs


def test_the_description_has_no_link_that_would_break_on_pypi():
    description = importlib.metadata.metadata("xsieve").json["description"]
    assert description.startswith("# xsieve")
    assert re.findall(r"\]\((?!https://)[^)]*\)", description) == []


def test_docstrings():
    failed, attempted = doctest.testmod(xsieve)
    assert attempted > 0 and failed == 0
    for item in [getattr(xsieve, name) for name in xsieve.__all__ if name != "__version__"]:
        members = [member for name, member in getattr(item, "__dict__", {}).items() if not name.startswith("_")]
        assert all(part.__doc__ for part in [item, *members]), item


def test_the_example_script(pytestconfig, tmp_path):
    examples = pytestconfig.rootpath / "examples"
    corpus = [*examples.glob("alerts/*.xml"), examples / "orders.jsonl"]
    command = [sys.executable, examples / "python/match_corpus.py", examples / "subscriptions.txt", *corpus]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert lines[0] == "6 messages, 8 subscriptions, 10 matches"
    assert [line.split() for line in lines[1:3]] == [["2", "coast"], ["2", "big-order"]]
    assert (tmp_path / "matches.png").read_bytes().startswith(b"\x89PNG")
