"""Checks XML files against ISO Schematron rules, and says where each assertion fails and each report fires.

    python examples/python/check_schematron.py examples/schematron/invoice.sch examples/schematron/invoice.xml

Each assert and report becomes one subscription, which selects the nodes that it has something to say about. Every
pattern is checked, whatever the phases. What cannot be checked is listed on standard error. The exit status is 0 if
nothing was found, 1 if something was, and 2 if anything was left unchecked.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

import xsieve

SCH = "{http://purl.oclc.org/dsdl/schematron}"
# String literals, comments and the URIs of names, in which no sign has its usual meaning.
QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\(:.*?:\)|Q\{[^}]*\}""", re.DOTALL)
VARIABLE = r"\$([\w.-]+(?::[\w.-]+)?)"


class Unsupported(Exception):
    """A part of the schema that this script cannot write as XPath."""


@dataclass(frozen=True)
class Let:
    name: str
    value: str | None
    # Those of a schema and of a pattern are evaluated at the document node.
    is_global: bool


@dataclass(frozen=True)
class Check:
    """An assert or a report. Its text has None wherever the next of a result's values goes."""

    id: str
    outcome: str
    text: list[str | None]

    def words(self, values: dict[str, str]) -> str:
        rest = iter(values.values())
        return " ".join("".join(next(rest) if part is None else part for part in self.text).split())


def masked(xpath: str) -> str:
    """Blanks what is quoted, and keeps the offsets of the rest."""
    return QUOTED.sub(lambda found: " " * len(found[0]), xpath)


def as_path(pattern: str) -> str:
    """The path to all the nodes that an XSLT pattern matches: `a | /b` is `(//a | /b)`."""
    sides, start, depth = [], 0, 0
    for sign in re.finditer(r"[(\[]|[)\]]|\||(?<=\s)union(?=\s)", masked(pattern)):
        depth += (sign[0] in "([") - (sign[0] in ")]")
        if depth == 0 and sign[0] in ("|", "union"):
            sides.append(pattern[start : sign.start()].strip())
            start = sign.end()
    sides.append(pattern[start:].strip())
    rooted = (side if re.match(r"\s*(/|\$|(id|key)\s*\()", masked(side)) else f"//{side}" for side in sides)
    return f"({' | '.join(rooted)})"


def variables(xpath: str) -> set[str]:
    return set(re.findall(VARIABLE, masked(xpath)))


def with_lets(xpath: str, lets: list[Let]) -> str:
    """Binds only the variables that are read, so that a let which xsieve refuses costs no other check."""
    needed = variables(xpath)
    for let in reversed(lets):
        if let.name in needed:
            if let.value is None:
                raise Unsupported(f"the let of ${let.name} has content in place of a value")
            # A string alone stays one, so that it can be a pattern.
            value = f"/({let.value})" if let.is_global and masked(let.value).strip() else f"({let.value})"
            xpath = f"let ${let.name} := {value} return ({xpath})"
            needed = needed - {let.name} | variables(let.value)
    # xsieve would read it as a property that is never passed.
    if unbound := needed - set(re.findall(VARIABLE + r"(?:\s+in\b|\s*:=)", masked(xpath))):
        raise Unsupported(f"no let of its rule, its pattern or the schema declares ${min(unbound)}")
    return xpath


def lets_of(parent: Element, *, is_global: bool) -> list[Let]:
    return [Let(let.attrib["name"], let.get("value"), is_global) for let in parent.findall(f"{SCH}let")]


def parts_of(element: Element) -> Iterator[str | Element]:
    """The text of an assert or a report, with each value-of and name that stands in it."""
    yield element.text or ""
    for child in element:
        yield from [child] if child.tag in (f"{SCH}value-of", f"{SCH}name") else parts_of(child)
        yield child.tail or ""


def subscription(check: Element, nodes: str, lets: list[Let]) -> str:
    test = check.attrib["test"]
    condition = f"not({test})" if check.tag == f"{SCH}assert" else f"boolean({test})"
    parts = (part for part in parts_of(check) if not isinstance(part, str))
    values = (part.get("select") or f"name({part.get('path', '.')})" for part in parts)
    texts = (with_lets(f"string-join(for $item in ({value}) return string($item), ' ')", lets) for value in values)
    fields = ", ".join(f"'{number}': {text}" for number, text in enumerate(texts))
    return f"{nodes}[{with_lets(condition, lets)}] ! map{{{fields}}}"


class Schema:
    """The checks of a Schematron file, by the ids of their subscriptions, and what it has that is not checked."""

    def __init__(self, path: Path) -> None:
        root = parse(path).getroot()
        if root.tag != f"{SCH}schema":
            raise Unsupported("it is not ISO Schematron")
        self.engine = xsieve.Engine(namespaces={ns.attrib["prefix"]: ns.attrib["uri"] for ns in root.iter(f"{SCH}ns")})
        self.checks: dict[int, Check] = {}
        self.refusals = [f"include {part.get('href')}: join the files first" for part in root.iter(f"{SCH}include")]
        for number, pattern in enumerate(root.findall(f"{SCH}pattern"), 1):
            name = pattern.get("id", f"pattern-{number}")
            if "is-a" in pattern.attrib:
                self.refusals.append(f"{name}: expand abstract patterns first")
            elif "documents" in pattern.attrib:
                self.refusals.append(f"{name}: it is for other documents")
            elif pattern.get("abstract") != "true":
                self.add_pattern(name, pattern, lets_of(root, is_global=True) + lets_of(pattern, is_global=True))

    def add_pattern(self, name: str, pattern: Element, outer: list[Let]) -> None:
        contexts: list[str] = []
        rules = (rule for rule in pattern.findall(f"{SCH}rule") if rule.get("abstract") != "true")
        for rule_number, rule in enumerate(rules, 1):
            contexts.append(as_path(rule.attrib["context"]))
            # Within a pattern, a node belongs to the first rule whose context it meets.
            nodes = " except ".join([contexts[-1], *contexts[:-1]])
            rule_name, lets = rule.get("id", f"{name}.{rule_number}"), outer + lets_of(rule, is_global=False)
            self.refusals += [f"{rule_name}: expand its extends first" for _ in rule.findall(f"{SCH}extends")]
            checks = (child for child in rule if child.tag in (f"{SCH}assert", f"{SCH}report"))
            for number, check in enumerate(checks, 1):
                check_name = check.get("id", f"{rule_name}.{number}")
                try:
                    added = self.engine.add(None, subscription(check, f"({with_lets(nodes, outer)})", lets))
                except (Unsupported, xsieve.SubscriptionError) as error:
                    self.refusals.append(f"{check_name}: {getattr(error, 'cause', error)}")
                    continue
                text = [part if isinstance(part, str) else None for part in parts_of(check)]
                self.checks[added] = Check(check_name, "failed" if check.tag == f"{SCH}assert" else "reported", text)

    def check(self, message: bytes) -> tuple[list[tuple[xsieve.Location, Check, str]], list[str]]:
        """The findings in the order of the message, and what was left unchecked for it."""
        try:
            results, unchecked = self.engine.locate(message), {}
        except xsieve.ResultsError as error:
            results, unchecked = error.results, error.errors | dict.fromkeys(error.undecided, "it is undecided")
        findings = []
        for number, pairs in results.items():
            for values, location in pairs:
                assert location is not None, "a rule's context is a node of the message"
                findings.append((location, self.checks[number], self.checks[number].words(values)))
        findings.sort(key=lambda finding: finding[0])
        return findings, [f"{self.checks[number].id}: {cause}" for number, cause in unchecked.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("schema", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    try:
        schema = Schema(arguments.schema)
    except KeyError as error:
        parser.error(f"{arguments.schema}: an element lacks its attribute {error}")
    except (OSError, ParseError, Unsupported, xsieve.SubscriptionError) as error:
        parser.error(f"{arguments.schema}: {error}")
    for refusal in schema.refusals:
        print(f"{arguments.schema}: not checked: {refusal}", file=sys.stderr)

    status = 2 if schema.refusals else 0
    for path in arguments.files:
        try:
            findings, unchecked = schema.check(path.read_bytes())
        except (OSError, xsieve.MessageError) as error:
            findings, unchecked = [], [str(error)]
        for (line, column, node), check, words in findings:
            print(f"{path}:{line}:{column}: {check.id} {check.outcome} at {node}: {words}")
        for cause in unchecked:
            print(f"{path}: not checked: {cause}", file=sys.stderr)
        status = max(status, 2 if unchecked else 1 if findings else 0)
    return status


if __name__ == "__main__":
    sys.exit(main())
