"""Runs the benchmarks, and writes their tables and plots into docs/benchmarks.md.

Exits 1 if an answer was wrong or a section failed. A missed goal is marked and listed, but is no failure.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import machine
from .inputs.datasets import Cache
from .inputs.rules import PARTS
from .report import Report
from .sections import (
    beyond,
    bindings,
    brokers,
    changes,
    command,
    cores,
    forms,
    grep,
    languages,
    links,
    peers,
    records,
    results,
    routing,
    rules,
    speed,
    summaries,
    switches,
    wide,
)
from .session import ROOT, TARGET, Session

SECTIONS = {
    "speed": speed,
    "peers": peers,
    "command": command,
    "grep": grep,
    "records": records,
    "wide": wide,
    "beyond": beyond,
    "forms": forms,
    "languages": languages,
    "rules": rules,
    "switches": switches,
    "results": results,
    "summaries": summaries,
    "cores": cores,
    "changes": changes,
    "brokers": brokers,
    "routing": routing,
    "links": links,
    "bindings": bindings,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small inputs, and a copy of the page under target/")
    parser.add_argument("--seed", type=int, default=1, help="for every generated input; by default 1")
    parser.add_argument("--messages", type=Path, metavar="DIR", help="real messages, in one folder for each family")
    parser.add_argument("--rules", type=Path, metavar="DIR", help=f"a set of rules, with {', '.join(PARTS)}")
    parser.add_argument("--generate", action="store_true", help="only fill the cache of inputs and right answers")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}; there are {', '.join(SECTIONS)}")
    if arguments.messages and not any(arguments.messages.glob("*/")):
        parser.error(f"{arguments.messages} has no folders of messages")
    if arguments.rules and (missing := [part for part in PARTS if not (arguments.rules / part).exists()]):
        parser.error(f"{arguments.rules} has no {missing[0]}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    page = ROOT / "docs/benchmarks.md"
    if arguments.quick:
        copy = TARGET / "bench/quick" / page.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        page = shutil.copyfile(page, copy)
    cache = Cache(TARGET / "bench/inputs", arguments.seed, shrink=20 if arguments.quick else 1)
    families = sorted(arguments.messages.glob("*/")) if arguments.messages else []
    session = Session(cache, Report(page), arguments.quick, families, arguments.rules)
    chosen = {name: SECTIONS[name] for name in arguments.sections or SECTIONS}

    print(f"Preparing inputs and libxml2's answers in {cache.folder}", flush=True)
    # The largest first, so that smaller sets of the same workload are cut from them.
    for name in reversed(chosen):
        for data in chosen[name].datasets(session):
            _ = data.expected
    if arguments.generate:
        return 0

    session.build("xsieve-bench", "--features", "peers")
    session.report.block("machine", machine.describe(arguments.seed))
    failed = []
    for name, section in chosen.items():
        print(f"\n## {name}", flush=True)
        start = time.monotonic()
        try:
            section.run(session)
        except subprocess.CalledProcessError as error:
            failed.append(f"{name}: {error}")
        print(f"\n{name} took {time.monotonic() - start:.0f} s")

    for title, lines in {"Missed": session.report.missed, "Wrong": session.report.wrong, "Failed": failed}.items():
        if lines:
            print(f"\n{title}:", *lines, sep="\n  ")
    print(f"\nWrote {page}")
    return 1 if session.report.wrong or failed else 0


if __name__ == "__main__":
    sys.exit(main())
