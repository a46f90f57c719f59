"""Compares the xsieve command with lxml on random pairs of an expression and a message."""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

from expressions import AXES, BOOLEANS, INTEGERS, NAMESPACES, NUMBERS, STRINGS, Writer
from lxml import etree
from messages import Message, random_message

EXPRESSIONS_PER_ROUND = 200
MESSAGES_PER_ROUND = 10
FINDINGS_SHOWN = 10

CALLS = sorted({*re.findall(r"[a-z-]{2,}\(", " ".join(BOOLEANS + INTEGERS + NUMBERS + STRINGS)), "id("})
NODE_TESTS = ["node(", "text(", "comment(", "processing-instruction("]
OPERATORS = ["or", "and", "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "div", "mod", "|"]
FEATURES = {
    "axes": [f"{axis}::" for axis in AXES],
    "functions": CALLS,
    "node tests": NODE_TESTS,
    "operators": OPERATORS,
}
FEATURE = re.compile(r"[a-z][a-z-]*(?:::|\()|(?<= )(?:or|and|div|mod|[-+*|=]|[!<>]=?)(?= )")


def oracle(expression: str) -> Any:
    """lxml starts at the root element, so a predicate moves the context to the document node."""
    return etree.XPath(f"boolean((/)[boolean({expression})])", namespaces=NAMESPACES)


def random_expression(random: Random, messages: list[Message]) -> str:
    """A condition, or a test that a number or a string has the very value that it has in one of the messages."""
    kind = random.choice(["B", "B", "//*Q", "W", "W", "N", "S", "count(P)", "count(P)", "string(P)", "name(P)"])
    expression = Writer(random).fill(kind, random.randint(1, 3))
    if kind in ("B", "//*Q", "W"):
        return expression
    value = random.choice(messages).tree.xpath(re.sub(r"(position|last)\(\)", "1", expression), namespaces=NAMESPACES)
    if isinstance(value, str):
        return f"{expression} = '{value}'"
    return f"{expression} = {value:f}" if math.isfinite(value) else f"not({expression} < 0 or {expression} >= 0)"


def telling_expression(random: Random, messages: list[Message]) -> tuple[str, list[bool]]:
    """An expression and its answers. Most that give every message the same answer are passed over."""
    while True:
        expression = random_expression(random, messages)
        ask = oracle(expression)
        answers = [ask(message.tree) for message in messages]
        if len(set(answers)) == 2 or random.random() < 0.2:
            return expression, answers


def run_command(command: str, expressions: list[str], messages: list[Message]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(messages))]
        for path, message in zip(paths, messages, strict=True):
            path.write_bytes(message.text.encode())
        options = [f"--namespace={prefix}={uri}" for prefix, uri in NAMESPACES.items()]
        options += [f"--expr={expression}" for expression in expressions]
        done = subprocess.run([command, "match", *options, *paths], capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"the command ended with {done.returncode}:\n{done.stderr.decode()}{done.stdout.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.features: Counter[str] = Counter()
        self.findings: list[dict[str, Any]] = []

    def play_round(self, command: str, random: Random) -> None:
        messages = [random_message(random) for _ in range(MESSAGES_PER_ROUND)]
        cases = [telling_expression(random, messages) for _ in range(EXPRESSIONS_PER_ROUND)]
        lines = run_command(command, [expression for expression, _ in cases], messages)
        for number, (expression, answers) in enumerate(cases, start=1):
            is_telling = len(set(answers)) == 2
            self.counts.update(pairs=len(answers), true=sum(answers), expressions=1, telling=is_telling)
            if is_telling:
                self.features.update(set(FEATURE.findall(expression)))
            differing: list[dict[str, Any]] = [
                {"xpath": expression, "message": message.text, "lxml": answer}
                for message, line, answer in zip(messages, lines, answers, strict=True)
                if (number in line["matches"]) != answer
            ]
            self.counts.update(differing=len(differing))
            self.findings += sorted(differing, key=lambda finding: len(finding["message"]))[:1]

    def report(self) -> None:
        counts = self.counts
        findings = sorted(self.findings, key=lambda finding: 8 * len(finding["xpath"]) + len(finding["message"]))
        for finding in findings[:FINDINGS_SHOWN]:
            print(json.dumps(finding, ensure_ascii=False))
        print(
            f"{counts['differing']} of {counts['pairs']} pairs differ; {counts['true'] / counts['pairs']:.0%} are true"
        )
        print(f"{counts['telling']} of {counts['expressions']} expressions tell their messages apart. They have:")
        for title, features in FEATURES.items():
            uses = [self.features[feature] for feature in features]
            print(f"  {sum(map(bool, uses))} of {len(uses)} {title}, the rarest in {min(uses)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of the xsieve command")
    parser.add_argument("--pairs", type=int, default=1_000_000, help="rounded up to whole rounds")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.pairs < 1:
        parser.error("--pairs must be at least 1")
    random, tally = Random(arguments.seed), Tally()
    while tally.counts["pairs"] < arguments.pairs:
        tally.play_round(arguments.command, random)
    tally.report()
    return 1 if tally.findings else 0


if __name__ == "__main__":
    sys.exit(main())
