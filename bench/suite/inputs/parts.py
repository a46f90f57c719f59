"""What seeded workloads are made from: words, text and grammars."""

from __future__ import annotations

import itertools
import random
import string
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Workload:
    message: Callable[[], str]
    subscription: Callable[[], str]
    subscriptions: int
    messages: int  # that are timed; as many come before them, to warm up with
    namespaces: dict[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"


def words(rng: random.Random, count: int, shortest: int = 3, longest: int = 10) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        found["".join(rng.choices(string.ascii_lowercase, k=rng.randint(shortest, longest)))] = None
    return list(found)


def zipf(rng: random.Random, items: list[str], skew: float = 1.0) -> Callable[[], str]:
    weights = list(itertools.accumulate(1 / rank**skew for rank in range(1, len(items) + 1)))
    return lambda: rng.choices(items, cum_weights=weights)[0]


@dataclass
class Grammar:
    """A DTD in outline: the children and attributes that each element may have."""

    root: str
    children: dict[str, list[str]]
    attributes: dict[str, list[str]]
    values: int  # an attribute holds one of this many values
    stray: float = 0  # how often a query's step names an element that cannot stand there

    @staticmethod
    def drawn(rng: random.Random, size: int, values: int) -> Grammar:
        names = words(rng, size)
        children: dict[str, list[str]] = {name: [] for name in names}
        inner = size * 2 // 5
        for index in range(1, size):
            children[names[min((index - 1) // 3, inner - 1) if index < inner else rng.randrange(inner)]].append(
                names[index]
            )
        for name in names[:inner]:  # shared and recursive content models
            children[name] += [n for n in rng.sample(names[size // 8 + 1 :], 2) if n not in children[name]]
        keys = words(rng, 12, 2, 7)
        return Grammar(names[0], children, {n: rng.sample(keys, rng.randint(0, 2)) for n in names}, values)

    def element(self, rng: random.Random, name: str, budget: int, depth: int, text: Callable[[], str]) -> str:
        head = name + "".join(f' {key}="{rng.randrange(self.values)}"' for key in self.attributes.get(name, []))
        options = self.children.get(name)
        if not options or depth == 0:
            return f"<{head}>{text()}</{name}>"
        body = ""
        while not body or len(body) < budget:
            share = int((budget - len(body)) * rng.uniform(0.1, 0.5))
            body += self.element(rng, rng.choice(options), share, depth - 1, text)
        return f"<{head}>{body}</{name}>"

    def path(self, rng: random.Random, name: str, steps: int, predicate: float, branch: float) -> str:
        """A walk from `name`; each step is `*` or follows `//` with probability 0.2."""
        out = ""
        for step in range(steps):
            options = self.children.get(name, [])
            out += "*" if rng.random() < 0.2 else name
            keys = self.attributes.get(name)
            if keys and rng.random() < predicate:
                out += f"[@{rng.choice(keys)}='{rng.randrange(self.values)}']"
            if not options or step == steps - 1:
                break
            if rng.random() < branch:
                out += f"[{self.path(rng, rng.choice(options), rng.randint(1, 3), predicate, 0)}]"
            options = list(self.children) + self.leaves() if rng.random() < self.stray else options
            inner = [child for child in options if self.children.get(child)]
            name = rng.choice(inner if inner and step < steps - 2 else options)
            out += "/"
            if rng.random() < 0.2:
                out += "/"
                while self.children.get(name) and rng.random() < 0.5:
                    name = rng.choice(self.children[name])
        return out

    def leaves(self) -> list[str]:
        return sorted({child for options in self.children.values() for child in options} - set(self.children))

    def query(self, rng: random.Random, steps: int, predicate: float, branch: float) -> str:
        return ("//" if rng.random() < 0.2 else "/") + self.path(rng, self.root, steps, predicate, branch)


def prose(rng: random.Random, shortest: int, longest: int) -> Callable[[], str]:
    word = zipf(rng, words(rng, 5000))
    return lambda: " ".join(word() for _ in range(rng.randint(shortest, longest)))
