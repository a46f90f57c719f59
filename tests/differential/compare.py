"""Compares the xsieve command with lxml, or with Saxon, on random pairs of an expression and a message."""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any

from expressions import NAMESPACES

EXPRESSIONS_PER_ROUND = 200
MESSAGES_PER_ROUND = 10
FINDINGS_SHOWN = 10


def tells_apart(answers: list[bool | None]) -> bool:
    return True in answers and False in answers


def telling_cases(judge: ModuleType, random: Random, messages: list[Any]) -> list[tuple[str, list[bool | None]]]:
    """A round's expressions and their answers. Most that give every message the same answer are passed over."""
    cases = (case for case in judge.random_cases(random, messages) if tells_apart(case[1]) or random.random() < 0.2)
    return list(islice(cases, EXPRESSIONS_PER_ROUND))


def run_command(command: str, expressions: list[str], messages: list[Any], *flags: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(messages))]
        for path, message in zip(paths, messages, strict=True):
            path.write_bytes(message.text.encode())
        options = [f"--namespace={prefix}={uri}" for prefix, uri in NAMESPACES.items()]
        options += [f"--expr={expression}" for expression in expressions]
        done = subprocess.run([command, "match", *flags, *options, *paths], capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"the command ended with {done.returncode}:\n{done.stderr.decode()}{done.stdout.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


class Tally:
    def __init__(self, judge: ModuleType) -> None:
        self.judge = judge
        self.counts: Counter[str] = Counter()
        self.features: Counter[str] = Counter()
        self.findings: list[dict[str, Any]] = []

    def play_round(self, command: str, random: Random) -> None:
        messages = [self.judge.random_message(random) for _ in range(MESSAGES_PER_ROUND)]
        cases = telling_cases(self.judge, random, messages)
        lines = run_command(command, [expression for expression, _ in cases], messages)
        for number, (expression, answers) in enumerate(cases, start=1):
            is_telling = tells_apart(answers)
            self.counts.update(pairs=len(answers), true=answers.count(True), unjudged=answers.count(None))
            self.counts.update(expressions=1, telling=is_telling)
            if is_telling:
                self.features.update(set(self.judge.FEATURE.findall(expression)))
            differing: list[dict[str, Any]] = [
                {"xpath": expression, "message": message.text, "expected": answer}
                for message, line, answer in zip(messages, lines, answers, strict=True)
                if answer is not None and (number in line["matches"]) != answer
            ]
            self.counts.update(differing=len(differing))
            self.findings += sorted(differing, key=lambda finding: len(finding["message"]))[:1]

    def report(self) -> None:
        counts = self.counts
        findings = sorted(self.findings, key=lambda finding: 8 * len(finding["xpath"]) + len(finding["message"]))
        for finding in findings[:FINDINGS_SHOWN]:
            print(json.dumps(finding, ensure_ascii=False))
        judged = counts["pairs"] - counts["unjudged"]
        print(f"{counts['differing']} of {judged} pairs differ; {counts['true'] / max(1, judged):.0%} are true")
        if counts["unjudged"]:
            print(f"{counts['unjudged']} more are not judged, as the reference raises an error")
        print(f"{counts['telling']} of {counts['expressions']} expressions tell their messages apart. They have:")
        for title, features in self.judge.FEATURES.items():
            uses = [self.features[feature] for feature in features]
            print(f"  {sum(map(bool, uses))} of {len(uses)} {title}, the rarest in {min(uses)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of the xsieve command")
    parser.add_argument("--saxon", action="store_true", help="test what comes from XPath 2.0, against Saxon")
    parser.add_argument("--pairs", type=int, default=1_000_000, help="rounded up to whole rounds")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.pairs < 1:
        parser.error("--pairs must be at least 1")
    judge = importlib.import_module("saxon" if arguments.saxon else "libxml")
    random, tally = Random(arguments.seed), Tally(judge)
    while tally.counts["pairs"] < arguments.pairs:
        tally.play_round(arguments.command, random)
    tally.report()
    if 2 * tally.counts["unjudged"] > tally.counts["pairs"]:
        sys.exit("most pairs were not judged")
    return 1 if tally.findings else 0


if __name__ == "__main__":
    sys.exit(main())
