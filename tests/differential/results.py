"""Compares the nodes and the records of `xsieve match --results` with lxml's, on random paths and messages."""

import argparse
import json
import sys
from collections import Counter
from random import Random
from typing import Any

from compare import EXPRESSIONS_PER_ROUND, FINDINGS_SHOWN, MESSAGES_PER_ROUND, run_command
from expressions import NAMESPACES, Writer
from lxml import etree
from messages import Message, lay_out, random_message


def canonical(markup: str) -> str:
    """Parses it alone. The canonical form has the namespaces in scope, whether they are used or not."""
    return str(etree.tostring(etree.fromstring(markup), method="c14n").decode())


def agrees(result: Any, node: Any, is_json: bool) -> bool:
    if isinstance(node, str | dict):
        return bool(result == node)
    if isinstance(node, tuple):
        return bool(result == node[1])
    markup = etree.tostring(node, encoding="unicode", with_tail=False)
    if is_json:
        element = etree.Element(node.tag)
        lay_out(element, json.loads(result))
        result = etree.tostring(element, encoding="unicode")
    return canonical(f"<alone>{result}</alone>") == canonical(f"<alone>{markup}</alone>")


class Case:
    """A subscription, and a query that hands lxml's results to Python, with the document node as its context."""

    def __init__(self, random: Random) -> None:
        writer = Writer(random)
        # lxml cannot hand over the document node.
        nodes = f"({writer.fill('P', random.randint(1, 2))})[..]"
        if random.random() < 0.4:
            nodes = writer.fill(random.choice(["//*Q", "//*[W]", "/*/*[W and W]", "//*[T C D]/*", "//*[T E L]"]), 1)
        if random.random() < 0.6:
            self.xpath, query = nodes, f"nodes({nodes})"
        else:
            writer.at_attribute = True
            path, string, condition = (writer.fill(kind, 1) for kind in "PSB")
            self.xpath = f"{nodes} ! map{{'path': {path}, 'string': {string}, 'holds': boolean({condition})}}"
            query = f"({nodes})[record(boolean({path}), string({path}), string({string}), boolean({condition}))]"
        self.found: list[Any] = []
        functions = {(None, "nodes"): self.note_nodes, (None, "record"): self.note_record}
        self.query = etree.XPath(f"boolean((/)[{query}])", namespaces=NAMESPACES, extensions=functions)

    def note_nodes(self, _: object, nodes: list[Any]) -> bool:
        self.found += nodes
        return False

    def note_record(self, _: object, exists: bool, text: str, string: str, holds: bool) -> bool:
        self.found.append({"path": text if exists else None, "string": string, "holds": holds})
        return False

    def expected(self, message: Message) -> list[Any]:
        self.found = []
        self.query(message.tree)
        return self.found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of the xsieve command")
    parser.add_argument("--pairs", type=int, default=200_000, help="rounded up to whole rounds")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random, counts, findings = Random(arguments.seed), Counter[str](), []
    while counts["pairs"] < arguments.pairs:
        messages = [random_message(random) for _ in range(MESSAGES_PER_ROUND)]
        cases = [Case(random) for _ in range(EXPRESSIONS_PER_ROUND)]
        lines = run_command(arguments.command, [case.xpath for case in cases], messages, "--results")
        for message, line in zip(messages, lines, strict=True):
            for number, case in enumerate(cases, start=1):
                results, expected = line["results"].get(str(number), []), case.expected(message)
                is_json = message.text[0] in "{["
                counts.update(pairs=1, results=len(expected))
                if len(results) != len(expected) or not all(map(agrees, results, expected, [is_json] * len(results))):
                    findings.append({"xpath": case.xpath, "message": message.text, "results": results})
    for finding in sorted(findings, key=lambda finding: len(str(finding)))[:FINDINGS_SHOWN]:
        print(json.dumps(finding, ensure_ascii=False))
    print(f"{len(findings)} of {counts['pairs']} pairs differ; they have {counts['results']} results")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
