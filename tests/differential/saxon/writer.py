"""Random expressions of a given type, from the forms of the grammar."""

import re
from contextlib import suppress
from functools import cache
from random import Random

from .documents import DAYS, DURATIONS, INTEGERS, NUMBERS, WORDS, random_instant, random_text
from .grammar import ATOMS, FORMS, KINDS, SOURCES, readers
from .grammar import WORDS as CHOICES
from .patterns import random_pattern
from .spellings import Both, fill, same

# The type of each variable in scope, and of `.`, which is "/" at the document node.
Scope = dict[str, str]
TOP: Scope = {".": "/"}

HOLE = re.compile(r"\{([^{}]+)\}")
# An operand between these needs no parentheses.
OPENS = re.compile(r"(?:[(\[]|(?:,|then|else|return|satisfies| in|:=) )$")
CLOSES = re.compile(r"$|[)\],]| (?:else|return|satisfies)")
LITERAL = re.compile(r"""'[^']*'|"[^"]*\"""")
BRACKETS = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
WORDS_ALONE = {word for words in CHOICES.values() for word in words}
COMMENTS = [" (: a :) ", " (::)", " (: it's (: nested :) ) :) "]


class NoNodeError(Exception):
    """A path is wanted where the context item is no node, and no variable has one."""


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def constant(type_: str, text: str) -> str:
    """The constant of this type that `string()` writes as this text."""
    if type_ in ("I", "D"):
        return text
    if type_ == "F":
        return text if "E" in text else f"xs:double('{text}')" if text[-1].isalpha() else f"{text}e0"
    if type_ == "B":
        return f"{text}()"
    return quoted(text) if type_ == "S" else f"{ATOMS[type_]}('{text}')"


def enclosed(text: str) -> str:
    """The expression in parentheses, unless it is a path or binds as tightly."""
    outside, count = LITERAL.sub("", text), 1
    while count:
        outside, count = BRACKETS.subn("", outside)
    return f"({text})" if " " in outside or outside.startswith("-") else text


def fitted(before: str, operand: Both, after: str) -> Both:
    """The operand with the parentheses that it needs between these parts of a form."""
    if OPENS.search(before) and CLOSES.match(after):
        return operand
    is_step = before.endswith("/") and not re.match(r"[\w:-]+\(|\$", operand.ours)
    # `a/b[1]` counts for each parent, and `(a/b)[1]` in all.
    is_filtered = after.startswith("[") and "/" in operand.ours
    ours, theirs = map(enclosed, fill("({})", operand) if is_step or is_filtered else operand)
    # Saxon 13.1 cannot parse a slash right after `!`.
    return Both(ours, f"({theirs})" if before.endswith("! ") else theirs)


@cache
def forms(type_: str) -> list[str]:
    """The forms of a type. Its own are listed twice, or those that all types share would crowd them out."""
    item, star = type_.removesuffix("*"), "*" * type_.endswith("*")
    keys = [type_, type_, "U" + star, ("T" if item in ATOMS else "K") + star]
    lines = (line.strip() for key in keys for line in FORMS.get(key, "").splitlines())
    return [re.sub(r"\b[TKU]\b(?!')", item, line) for line in lines if line]


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random

    def write(self, type_: str, depth: int, scope: Scope) -> Both:
        random = self.random
        if type_ in CHOICES:
            return same(random.choice(CHOICES[type_]))
        if type_ == "pattern":
            # `tokenize` and `replace` take no pattern that matches the empty string.
            return same(quoted(random_pattern(random, 0) + random.choice(["a", "b", ".", r"\s"])))
        if type_ == "path":
            nodes = {name: bound for name, bound in scope.items() if not bound.endswith("*")}
            return same(self.path("n", False, nodes))
        if type_.endswith("!"):
            return same(self.constant(type_[:-1]))
        named = [name for name, bound in scope.items() if bound == type_]
        if named and random.random() < (0.4 if depth > 0 else 0.85):
            return same(random.choice(named))
        # Most conditions compare values, so one that is a leaf would test little.
        if depth > 0 or (type_ == "B" and depth == 0):
            for _ in range(5):
                try:
                    return self.expand(self.form(type_, scope), depth - 1, scope)
                except NoNodeError:
                    continue
        return self.leaf(type_, scope)

    def form(self, type_: str, scope: Scope) -> str:
        """Leans towards the forms that can use a variable or the context item."""
        wanted = [f"{{{SOURCES.get(bound, bound)}}}" for bound in scope.values()]
        wanted += [f"{{{bound}}}" for bound in scope.values()]
        drawn = self.random.choices(forms(type_), k=8)
        return next((form for form in drawn if any(hole in form for hole in wanted)), drawn[0])

    def expand(self, form: str, depth: int, scope: Scope) -> Both:
        random = self.random
        # Three names are few enough that one variable often hides another.
        v, w = random.sample(["$x", "$y", "$z"], 2)
        atom = random.choice([*ATOMS, *"SSIID"])
        for name, choice in {"T'": atom, "K'": random.choice(KINDS), "$v": v, "$w": w}.items():
            form = form.replace(name, choice)
        ours, _, theirs = form.partition(" ~ ")
        pieces = HOLE.split(ours)
        written, operands = [pieces[0]], []
        for before, hole, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            type_, *bindings = hole.split()
            inner = scope | dict(binding.split("=") for binding in bindings)
            operand = self.write(type_, depth - (random.random() < 0.3), inner)
            if type_ not in CHOICES:
                operand = fitted(before, operand, after)
            operands.append(operand)
            written += ["{}", after]
        both = fill("".join(written), *operands)
        if not theirs:
            return both
        spelled = (text if text in WORDS_ALONE else f"({text})" for _, text in operands)
        return Both(both.ours, theirs.format(*spelled))

    def constant(self, type_: str) -> str:
        random = self.random
        if type_ == "S":
            return random.choice([quoted(random_text(random, 2)), quoted("a'b"), *map(quoted, random.sample(WORDS, 4))])
        pools = {"B": ["true", "false"], "I": INTEGERS, "D": NUMBERS, "F": NUMBERS, "Day": DAYS, "Span": DURATIONS}
        return constant(type_, random_instant(random) if type_ == "Time" else random.choice(pools[type_]))

    def leaf(self, type_: str, scope: Scope) -> Both:
        item = type_.removesuffix("*")
        if item not in ATOMS:
            return same(self.path(item, type_ == item, scope))
        if self.random.random() < 0.9:
            with suppress(NoNodeError):
                return self.expand(self.random.choice(readers(type_)), -1, scope)
        if type_ != item:
            return same(f"({self.constant(item)}, {self.constant(item)})")
        # A bare literal would be a double.
        return same(f"xs:decimal({self.constant(item)})" if item == "D" else self.constant(item))

    def path(self, kind: str, is_single: bool, scope: Scope) -> str:
        random, paths = self.random, []
        for name, bound in scope.items():
            start = "" if name == "." else f"{name}/"
            if bound in ("g", "g*"):
                paths += [f"{start}{kind}"] * 5 + [f"{name}//{kind}"]
            elif bound.removesuffix("*") in KINDS:
                paths += [name] * 6 if bound.removesuffix("*") == kind else [f"{start}../{kind}"] * 2
        if scope["."] not in ATOMS:
            absolute = [f"/r/{kind}", f"/r/{kind}", f"//{kind}", f"/r/g/{kind}", f"//({kind} | none)"]
            paths.append(random.choice(absolute))
        if not paths:
            raise NoNodeError
        path = random.choice(paths)
        if not is_single or scope.get(path) == kind:
            return path
        place = random.choice(CHOICES["place"])
        return f"{path}[{place}]" if path in (kind, f"/r/{kind}", f"../{kind}") else f"({path})[{place}]"

    def commented(self, text: str) -> str:
        """The expression with a comment in place of some of its spaces."""

        def replace(found: re.Match[str]) -> str:
            return self.random.choice(COMMENTS) if found[0] == " " and self.random.random() < 0.2 else found[0]

        return re.sub(f"{LITERAL.pattern}| ", replace, text)
