"""A set of business rules, with the documents and the right answers that come with it.

The folder has `subscriptions.txt`, with a label and a tab before each rule, and `expected.jsonl`, with a line for each
document:

    {"file": "invoice.xml", "matches": []}
    {"message": "<Invoice/>", "matches": ["BR-01", "BR-02"], "errors": ["BR-CO-15"]}

A `file` is in `messages/`. A rule in `errors` has no right answer for that document.
"""

import hashlib
import json
import random
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from . import real
from .datasets import Answers, Cache, Dataset, keep

PARTS = ["subscriptions.txt", "messages", "expected.jsonl"]
REPEATS = 2000


class Document(NamedTuple):
    content: bytes
    is_file: bool
    matches: list[int]
    unjudged: set[int]


@dataclass
class Judged(Dataset):
    """A dataset whose messages end with these documents. libxml2 cannot read the rules, and is not asked."""

    documents: list[Document] = field(default_factory=list)

    @cached_property
    def expected(self) -> tuple[int, Answers]:
        return sum(1 for _ in self.lines()), [document.matches for document in reversed(self.documents)]

    def agrees(self, answers: Answers, live: range | None = None) -> bool:
        pairs = zip(answers, reversed(self.documents), strict=False)
        return super().agrees([list(set(found) - document.unjudged) for found, document in pairs], live)


class RuleSet(NamedTuple):
    once: Judged  # each file
    repeated: Judged  # the files over and over with some digits changed, and then as they are
    everything: Judged  # each document, also those that are no file


def read_rules(folder: Path) -> tuple[list[str], dict[str, int]]:
    """The lines as the harness takes them, with no comments or labels, and each label's line number there."""
    lines, ids = [], {}
    for line in (folder / "subscriptions.txt").read_text("utf-8").split("\n"):
        if line.startswith("xmlns:"):
            lines.append(line)
        elif line.strip() and not line.startswith("#"):
            label, tab, rule = line.partition("\t")
            if not tab or label in ids:
                raise ValueError(f"{folder} has a rule without a label of its own: {line[:60]}")
            lines.append(rule)
            ids[label] = len(lines)
    return lines, ids


def read_documents(folder: Path, ids: dict[str, int]) -> list[Document]:
    documents = []
    for entry in map(json.loads, (folder / "expected.jsonl").read_bytes().splitlines()):
        content = (folder / "messages" / entry["file"]).read_bytes() if "file" in entry else entry["message"].encode()
        matches, unjudged = ({ids[label] for label in entry.get(key, [])} for key in ("matches", "errors"))
        documents.append(Document(content, "file" in entry, sorted(matches - unjudged), unjudged))
    return documents


def rule_set(cache: Cache, folder: Path) -> RuleSet:
    lines, ids = read_rules(folder)
    documents = read_documents(folder, ids)
    files = [document for document in documents if document.is_file]
    if len(files) < 2:
        raise ValueError(f"{folder} has answers for fewer than two files")
    text = "".join(f"{line}\n" for line in lines).encode()
    digest = hashlib.sha256(b"\0".join([text, *(document.content for document in documents)])).hexdigest()
    kept = cache.folder / f"rules-{digest[:8]}"
    subscriptions = keep(kept / "all.subs", lambda: [text])

    def dataset(name: str, varied: int, last: list[Document]) -> Judged:
        def messages() -> list[bytes]:
            rng = random.Random(cache.seed)
            drawn = [real.varied(rng.choice(files).content, rng).encode("latin-1") for _ in range(varied)]
            return [message + b"\0" for message in [*drawn, *(document.content for document in last)]]

        path = keep(kept / f"{name}.msgs", messages)
        return Judged(folder.resolve().name, len(ids), subscriptions, path, documents=last)

    return RuleSet(
        once=dataset("once", 0, files),
        repeated=dataset("repeated", REPEATS // cache.shrink, files),
        everything=dataset("everything", 0, documents),
    )
