"""Log events, and the long rules with which security teams search them."""

import json
import random
from collections.abc import Callable
from typing import TypeVar

from .parts import Workload, words, zipf

T = TypeVar("T")
# The fields that rules test, for each kind of event.
FIELDS = {
    1: ["Program", "Arguments", "Folder", "Parent", "ParentArguments"],
    2: ["Program", "Setting"],
    3: ["Program", "File"],
    4: ["Script"],
    **{kind: ["Program", "File", "Setting"] for kind in range(5, 30)},
}
KIND_WEIGHTS = [50, 9, 7, 7, *[27 / 25] * 25]
PROGRAM_FIELDS = ["Program", "Parent"]
MOST_ARGUMENTS = {"Arguments": 8, "ParentArguments": 8, "Script": 30}


class Site:
    """The words and programs of one site, from which both its events and its rules are drawn."""

    def __init__(self, rng: random.Random, as_json: bool) -> None:
        self.rng, self.as_json = rng, as_json
        self.vocabulary = words(rng, 20_000)
        self.word, self.program = zipf(rng, self.vocabulary[:3000]), zipf(rng, self.vocabulary[3000:3400])
        self.untested_fields = [name.capitalize() for name in self.vocabulary[3400:3412]]

    def weighted(self, weights: dict[T, int]) -> T:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def kind(self) -> int:
        return self.rng.choices(list(FIELDS), KIND_WEIGHTS)[0]

    def folder(self) -> str:
        return "\\".join(["C:", *(self.word().capitalize() for _ in range(self.rng.randint(1, 4)))])

    def executable(self) -> str:
        return rf"{self.folder()}\{self.program()}.{self.weighted({'exe': 2, 'EXE': 1})}"

    def command_line(self, most: int) -> str:
        folder, line = self.folder(), f'"{self.executable()}"'
        for _ in range(self.rng.randint(1, most)):
            word = self.word()
            line += " " + self.rng.choice(["-" + word, "/" + word[:2], word.capitalize(), rf"{folder}\{word}.txt"])
        return line

    def value(self, field: str) -> str:
        if field in MOST_ARGUMENTS:
            return self.command_line(MOST_ARGUMENTS[field])
        return self.executable() if field in PROGRAM_FIELDS else rf"{self.folder()}\{self.word()}"

    def event(self) -> str:
        rng, kind = self.rng, self.kind()
        time = f"2026-03-02T15:{rng.randrange(60):02}:{rng.randrange(60):02}.{rng.randrange(10**6):06}Z"
        system = {"Kind": kind, "Level": 4, "Time": time, "Record": rng.randrange(10**6), "Host": self.word()}
        fields = {field: self.value(field) for field in FIELDS[kind]}
        for field in self.untested_fields:
            if rng.random() < 0.9:
                fields[field] = format(rng.randrange(rng.choice([2**16, 2**128])), "X")
        if self.as_json:
            return json.dumps({"Event": {"System": system, "EventData": fields}}, separators=(",", ":"))
        return (
            "<Event><System>"
            + "".join(f"<{name}>{value}</{name}>" for name, value in system.items())
            + "</System><EventData>"
            + "".join(f'<Data Name="{name}">{value}</Data>' for name, value in fields.items())
            + "</EventData></Event>"
        )

    def string_test(self, field: str) -> str:
        """Most of the strings that rules look for are in no event."""
        rng, usual = self.rng, self.word
        sought = usual() if rng.random() < 0.08 else rng.choice(self.vocabulary)
        if field in PROGRAM_FIELDS and rng.random() < 0.8:
            return rf"ends-with(lower-case(.),'\{self.program() if rng.random() < 0.3 else sought}.exe')"
        parts = {
            sought: 4,
            f" -{sought}": 3,
            f" /{sought[:2]} ": 1,
            f"\\{sought}\\": 2,
            rf"\{usual()}\{sought}": 3,
            f"{sought} -{usual()} {usual()}": 2,
        }
        forms = {
            f"contains(lower-case(.),'{self.weighted(parts)}')": 23,
            rf"lower-case(.)='c:\{usual()}\{sought}'": 3,
            rf"starts-with(lower-case(.),'c:\{sought}')": 1,
        }
        return self.weighted(forms)

    def field_test(self, kind: int) -> str:
        """One field against a list of strings. Most lists have two or three, and a few have a hundred."""
        field, length = self.rng.choice(FIELDS[kind]), min(300, 1 + int(self.rng.lognormvariate(0.8, 1.1)))
        step = field if self.as_json else f"Data[@Name='{field}']"
        return f"/Event/EventData/{step}[{' or '.join(self.string_test(field) for _ in range(length))}]"

    def rule(self) -> str:
        kind = self.kind()

        def some(make: Callable[[], str], counts: dict[int, int]) -> list[str]:
            return [make() for _ in range(self.weighted(counts))]

        def selection() -> str:
            return " and ".join(some(lambda: self.field_test(kind), {1: 3, 2: 5, 3: 2}))

        selections = " or ".join(some(selection, {1: 7, 2: 2, 3: 1}))
        exceptions = some(lambda: f"not({self.field_test(kind)})", {0: 74, 1: 16, 3: 10})
        return " and ".join([f"/Event/System/Kind={kind}", f"({selections})", *exceptions])


def logs(rng: random.Random, as_json: bool) -> Workload:
    """Events with Windows paths, and 2,400 rules that each test fields against lists of strings in any letter case."""
    site = Site(rng, as_json)
    return Workload(site.event, site.rule, 2400, 10_000)
