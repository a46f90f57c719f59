"""Workloads as files, generated once and kept."""

import hashlib
import itertools
import json
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from . import real, reference
from .beyond import BEYOND
from .mixes import MIXES, SIZED
from .parts import Workload
from .spellings import Spelling
from .workloads import WORKLOADS, book

Answers = list[list[int]]
# What libxml2 is given to do for one dataset, in expressions times the bytes of messages.
CHECK_BUDGET = 1_000_000_000


def keep(path: Path, content: Callable[[], Iterable[bytes]]) -> Path:
    """Writes the file unless it is there. An interrupted run leaves no part of it behind under its name."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"{path.name}.part")
        with unfinished.open("wb") as file:
            file.writelines(content())
        unfinished.rename(path)
    return path


@dataclass
class Dataset:
    name: str
    count: int
    subscriptions: Path
    messages: Path
    twin: "Dataset | None" = None  # the same subscriptions, as libxml2 can read them
    judge: type[reference.Loop] = reference.Loop

    def lines(self) -> Iterator[str]:
        with self.subscriptions.open(encoding="utf-8", newline="\n") as file:
            yield from file

    def read_messages(self) -> list[bytes]:
        return self.messages.read_bytes().split(b"\0")[:-1]

    @cached_property
    def expected(self) -> tuple[int, Answers]:
        """How many lines libxml2 was asked about, and its answers to some messages, from the last backwards."""
        if self.twin:
            return self.twin.expected

        def ask() -> list[bytes]:
            messages = self.read_messages()[::-1]
            cost = len(messages[0]) + 1000
            loop = self.judge(self.lines(), max(10, min(300_000, CHECK_BUDGET // cost // 2)))
            count = min(200, max(1, CHECK_BUDGET // cost // max(1, len(loop.queries))))
            return [json.dumps([loop.lines, [loop.answer(message) for message in messages[:count]]]).encode()]

        path = self.subscriptions.with_name(f"{self.subscriptions.stem}.{self.messages.stem}.json")
        lines, answers = json.loads(keep(path, ask).read_bytes())
        return lines, answers

    def agrees(self, answers: Answers, live: range | None = None) -> bool:
        """Whether these are libxml2's answers, for an engine that holds only the ids in `live`."""
        lines, expected = self.expected
        return len(answers) >= len(expected) and all(
            sorted(number for number in found if number <= lines)
            == sorted(number for number in right if live is None or number in live)
            for found, right in zip(answers, expected, strict=False)
        )


@dataclass
class Cache:
    root: Path
    seed: int
    shrink: int  # divides the usual numbers of subscriptions and messages

    @property
    def folder(self) -> Path:
        return self.root / f"seed-{self.seed}{'-quick' if self.shrink > 1 else ''}"

    def generated(self, name: str, count: int | None = None) -> Dataset:
        return self._dataset(name, (WORKLOADS | MIXES | SIZED)[name], count)

    def books(self, size: int, count: int) -> Dataset:
        return self._dataset(f"book-{size}", partial(book, size=size), count)

    def beyond(self, name: str, count: int, spelling: Spelling) -> Dataset:
        def make(rng: random.Random) -> Workload:
            return BEYOND[name](rng, count // self.shrink).spelled(spelling, count)

        return self._dataset(f"{name}-{count}-{spelling}", make, None)

    def written(self, form: str, make: Callable[[random.Random], Workload], count: int) -> Dataset:
        return self._dataset(f"form-{hashlib.sha256(form.encode()).hexdigest()[:12]}", make, count)

    def family(self, folder: Path) -> tuple[Dataset, Dataset]:
        """Subscriptions for real messages: with those messages repeated, and with each just once."""
        messages = real.originals(folder)
        if len(messages) < 2:
            raise ValueError(f"{folder} has fewer than two messages")
        name = f"{folder.name}-{hashlib.sha256(b''.join(messages)).hexdigest()[:8]}"
        repeated = self._dataset(name, partial(real.family, folder), 10_000 // self.shrink)
        once = keep(self.folder / name / "originals.msgs", lambda: (message + b"\0" for message in messages))
        return repeated, Dataset(name, repeated.count, repeated.subscriptions, once)

    def _dataset(self, name: str, make: Callable[[random.Random], Workload], count: int | None) -> Dataset:
        """The messages are drawn first, so any number of subscriptions is the start of every greater number."""
        folder, workload = self.folder / name, make(random.Random(self.seed))
        count = count or workload.subscriptions // self.shrink
        subscriptions, messages = folder / f"{count}.subs", folder / "all.msgs"
        bindings = [f'xmlns:{prefix}="{uri}"\n'.encode() for prefix, uri in workload.namespaces.items()]
        longer = [file for file in folder.glob("*.subs") if file.stem.isdigit() and int(file.stem) >= count]
        if longer:
            with longer[0].open("rb") as file:
                keep(subscriptions, lambda: itertools.islice(file, len(bindings) + count))
        else:
            total = 2 * max(2, workload.messages // self.shrink)
            drawn = [workload.message().encode(workload.encoding) + b"\0" for _ in range(total)]
            keep(messages, lambda: drawn)
            lines = (f"{workload.subscription()}\n".encode() for _ in range(count))
            keep(subscriptions, lambda: itertools.chain(bindings, lines))
        return Dataset(name, count, subscriptions, messages)
