import subprocess
import sys
import textwrap

import pytest

import xsieve


@pytest.fixture
def engine():
    engine = xsieve.Engine()
    engine.add_many([(3, "/a"), (1, "//b"), (2, "/a='é'")])
    return engine


@pytest.fixture
def sharded():
    """Large enough to be split, and with its workers started. <a><b7/></a> matches 7, and so on."""
    engine = xsieve.Engine(shards=2)
    engine.add_many((id, f"/a/b{id}") for id in range(1000))
    assert engine.match("<a><b7/></a>") == [7]
    return engine


@pytest.fixture
def costly():
    """An expression, and a message on which it runs out of budget."""
    return "//b[. > following-sibling::b]", "<a>" + "".join(f"<b>{n}</b>" for n in range(10_000)) + "</a>"


@pytest.fixture
def run_python():
    """Runs a script in a process of its own, so that a hang or a crash fails one test."""

    def run(script):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
