import subprocess
import sys

import pytest


@pytest.fixture
def run(pytestconfig):
    def run(*files, cwd):
        command = [sys.executable, pytestconfig.rootpath / "examples/python/check_schematron.py", *files]
        done = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False)
        return done.returncode, done.stdout.splitlines(), done.stderr.splitlines()

    return run


@pytest.fixture
def check(run, tmp_path):
    def check(patterns, message):
        (tmp_path / "s").write_text(f'<schema xmlns="http://purl.oclc.org/dsdl/schematron">{patterns}</schema>')
        (tmp_path / "m").write_text(message)
        return run("s", "m", cwd=tmp_path)

    return check


def test_the_invoice(run, pytestconfig):
    line = "/inv:Invoice/inv:Line[3]"
    assert run("invoice.sch", "invoice.xml", cwd=pytestconfig.rootpath / "examples/schematron") == (
        1,
        [
            f"invoice.xml:4:3: AMOUNT failed at {line}: The amount must be 30.",
            f"invoice.xml:4:3: BULK reported at {line}: More than 100 are ordered.",
            f"invoice.xml:4:60: CURRENCY failed at {line}/inv:Amount/@currency: The Amount must be in EUR.",
            "invoice.xml:5:10: CURRENCY failed at /inv:Invoice/inv:Total/@currency: The Total must be in EUR.",
        ],
        [],
    )


def test_a_node_meets_the_first_rule_of_each_pattern(check):
    patterns = """
        <pattern>
          <rule context="b[@k = '|' or (c | d)]"/>
          <rule context="/b | b[1] | /"><report id="second" test="1">x</report></rule>
          <rule context="b"><report id="third" test="1">x</report></rule>
        </pattern>
        <pattern><rule context="b[c]"><report test="1">x</report></rule></pattern>"""
    status, found, refused = check(patterns, "<a><b/><b k='|'/><b><c/></b><b/></a>")
    assert (status, refused) == (1, [])
    assert found == [
        "m:1:1: second reported at /: x",
        "m:1:4: second reported at /a/b[1]: x",
        "m:1:18: pattern-2.1.1 reported at /a/b[3]: x",
        "m:1:29: third reported at /a/b[4]: x",
    ]


def test_lets_build_on_each_other(check):
    patterns = """
        <let name="all" value="a/b"/>
        <let name="unread" value="unknown()"/>
        <pattern>
          <let name="last" value="count($all)"/>
          <rule context="b[. = $last]">
            <let name="own" value=". + $last"/>
            <assert id="A" test="some $b in $all satisfies $b = $own">
              <value-of select="$own"/> is not among <emph><value-of select="$all"/></emph>
            </assert>
          </rule>
        </pattern>"""
    assert check(patterns, "<a><b>2</b><b>3</b></a>") == (1, ["m:1:4: A failed at /a/b[1]: 4 is not among 2 3"], [])
    assert check(patterns, "<a><b>2</b><b>4</b></a>") == (0, [], [])


def test_nothing_is_skipped_in_silence(check):
    patterns = """
        <include href="more.sch"/>
        <pattern id="P" is-a="other"/>
        <pattern>
          <rule id="R" context="a">
            <extends rule="other"/>
            <assert id="function" test="unknown(.)"/>
            <assert id="variable" test="$missing"/>
            <assert id="fine" test="b">It needs a b.</assert>
          </rule>
          <rule context="key('k', 'v')"><assert id="context" test="b"/></rule>
          <rule context="b"><assert id="after" test="b"/></rule>
        </pattern>"""
    status, found, refused = check(patterns, "<a/>")
    assert (status, found) == (2, ["m:1:1: fine failed at /a: It needs a b."])
    names = ["include more.sch", "P", "R", "function", "variable", "context", "after"]
    assert [line.split(": ")[:3] for line in refused] == [["s", "not checked", name] for name in names]


def test_a_malformed_message_is_not_checked(check):
    status, found, refused = check("", "<a>")
    assert (status, found) == (2, []) and refused[0].startswith("m: not checked: 1:")


def test_a_let_can_be_a_pattern_or_share_its_name_with_a_loop(check):
    patterns = """
        <let name="form" value="'^x'"/>
        <pattern><rule context="a">
          <let name="id" value="@id"/>
          <report id="r" test="matches($id, $form) and (every $id in b satisfies $id > 0)">x</report>
        </rule></pattern>"""
    assert check(patterns, "<a id='xy'><b>1</b></a>") == (1, ["m:1:1: r reported at /a: x"], [])
