"""Random expressions of each type. docs/subscriptions.md lists where libxml2 is no guide; they keep away from that."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from messages import LANGUAGES, VALUES

NAMESPACES = {"p": "urn:p", "q": "urn:q"}
AXES = [
    "ancestor",
    "ancestor-or-self",
    "attribute",
    "child",
    "descendant",
    "descendant-or-self",
    "following",
    "following-sibling",
    "namespace",
    "parent",
    "preceding",
    "preceding-sibling",
    "self",
]
COMPARISONS = ["=", "=", "=", "!=", "<", "<=", ">", ">="]

# A capital stands for a random operand: see `Writer.operand`.
BOOLEANS = [
    *["P", "P C N", "P E S", "P C P", ". E P", "N C N", "S E S", "N C P", "S E P", "string(P) C N"] * 2,
    *["(B) E (B)", "(B) C N", "(P) C (B)", "(B) E S", "(B and B)", "(B or B)", "not(B)", "boolean(A)"],
    *["contains(S, S)", "starts-with(S, S)", "contains(P, L)", "starts-with(P, L)", "lang(G)"],
    *[
        "(B or false())",
        "(false() or B)",
        "(B and true())",
        "lang(G)",
        "//*[lang(G)]",
        "(true() and B)",
        "Z",
        "Z E 'urn:q'",
        "count(Z) C I",
    ],
]
INTEGERS = ["count(P)", "count(P)", "string-length(S)", "string-length()", "position()", "last()", "(I + I)", "-I"]
NUMBERS = [
    *["I", "I", "sum(P)", "number(A)", "number()", "floor(N)", "ceiling(N)", "round(N)", "-(P)"],
    *["(N + N)", "(N - N)", "(N * N)", "(N div N)", "(N mod N)", "((P) + N)"],
]
STRINGS = [
    *["string(P)", "string(P)", "string()", "string(I)", "string(I div 4)", "string(B)", "concat(S, S)"],
    *["concat(P, L, I)", "name(P)", "name()", "local-name(P)", "local-name()", "namespace-uri(P)", "namespace-uri()"],
    *["normalize-space(S)", "normalize-space(P)", "normalize-space()", "substring(S, N)", "substring(S, N, N)"],
    *["substring-before(S, L)", "substring-after(S, L)", "translate(S, L, L)"],
]
POSITIONS = [
    "1",
    "1",
    "2",
    "last()",
    "last() - 1",
    "position() C 2",
    "position() = last()",
    "position() mod 2 = 0",
    "N",
]

# What the index answers without the evaluator, or nearly.
TWIG_TESTS = [
    *["T", "T", "T E L", "T C D", "D C T", "not(W)", "(W and W)", "(W or W)", "contains(T, L)", "starts-with(T, L)"],
    *["count(T) C D", "normalize-space(T) = L", "string(T) E L", "number(T) C D", "local-name() = 'b'"],
    *["(T | T) = L", "(. = L or . = L or . = L or . = L)"],
]


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.predicates_open = 0
        # Whether the context node may be an attribute.
        self.at_attribute = False

    def fill(self, template: str, depth: int) -> str:
        return "".join(self.operand(part, depth) if part.isupper() else part for part in template)

    def operand(self, kind: str, depth: int) -> str:
        random = self.random
        is_leaf = depth <= 0 or random.random() < 0.25
        match kind:
            case "A":
                return self.operand(random.choice("BNSP"), depth)
            case "B":
                return self.choose(["P", "P E L", "P C D"] if is_leaf else BOOLEANS, depth)
            case "C":
                return random.choice(COMPARISONS)
            case "D":
                return random.choice(["0", "1", "1", "2", "2", "3", "2.5", ".5", "-1", "10"])
            case "E":
                return random.choice(["=", "=", "!="])
            case "G":
                return f"'{random.choice(LANGUAGES)}'"
            case "I":
                return str(random.randint(0, 3)) if is_leaf else self.choose(INTEGERS, depth)
            case "L":
                return f"'{random.choice([*VALUES, '', ' ', 'a', 'b'])}'"
            case "N":
                return self.choose(["D"] if is_leaf else NUMBERS, depth)
            case "P":
                return self.nodes(depth)
            case "Q":
                return self.predicate(BOOLEANS, depth)
            case "S":
                return self.choose(["L"] if is_leaf else STRINGS, depth)
            case "T":
                return self.twig(depth)
            case "W":
                return self.choose(TWIG_TESTS[:4] if is_leaf else TWIG_TESTS, depth)
            case "Z":
                return f"({self.nodes(depth)})/{self.namespace_step()}"
        raise ValueError(kind)

    def choose(self, templates: list[str], depth: int) -> str:
        return self.fill(self.random.choice(templates), depth - 1)

    def predicate(self, templates: list[str], depth: int) -> str:
        self.predicates_open += 1
        text = self.choose(templates, depth)
        self.predicates_open -= 1
        return f"[{text}]"

    def predicates(self, depth: int) -> str:
        count = self.random.choice([0, 0, 0, 1, 1, 2]) if depth >= 0 else 0
        return "".join(self.predicate(self.random.choice([POSITIONS, ["B"]]), depth) for _ in range(count))

    def nodes(self, depth: int) -> str:
        random = self.random
        if depth > 0 and random.random() < 0.2:
            # libxml2 puts the nodes of id() in document order only when it stands in parentheses, and misses an ID
            # after leading white space.
            by_id = ["(id('i1 x i3'))", "(id((P)[. = normalize-space()]))", "id('i2')"]
            # Its shortcut for `[1]` right after a union can pick the wrong node.
            text = self.choose(["(P | P)[true()]", "(P | P)[true()]", "(P)", *by_id], depth)
            with self.moving():
                self.at_attribute = self.at_attribute or "@" in text or "attribute::" in text
                return text + self.predicates(depth) + (f"/{self.steps(depth - 1)}" if random.random() < 0.4 else "")
        with self.moving():
            if random.random() < (0.85 if self.predicates_open else 0.1):
                return self.steps(depth)
            start = random.choice(["//", "//", "//*/", "//b/", "/*/", "//node()/", "/", "//@*/"])
            self.at_attribute = "@" in start
            return start + self.steps(depth)

    @contextmanager
    def moving(self) -> Iterator[None]:
        before = self.at_attribute
        yield
        self.at_attribute = before

    def steps(self, depth: int) -> str:
        text = self.step(depth)
        while self.random.random() < 0.25:
            text += self.random.choice(["/", "/", "/", "//"]) + self.step(depth)
        return text

    def step(self, depth: int) -> str:
        random = self.random
        if random.random() < 0.1:
            return random.choice([".", ".."])
        axis = random.choice([*(f"{axis}::" for axis in AXES), "", "", "", "@"])
        if axis == "following::" and self.at_attribute:
            return self.step(depth)
        if axis == "namespace::":
            # Namespace nodes have no set order, so the path goes on from them. The operand Z has the other uses.
            return f"{self.namespace_step()}/{random.choice(['..', 'ancestor::*', 'parent::b', 'preceding::*'])}"
        if axis in ("@", "attribute::"):
            tests = ["k", "k", "m", "*", "*", "p:k", "p:*", "xml:lang", "node()"]
        elif random.random() < 0.85:
            tests = ["a", "b", "c", "*", "*", "*", "node()", "node()", "text()"]
        else:
            tests = [
                "p:a",
                "p:*",
                "q:*",
                "item",
                "comment()",
                "processing-instruction()",
                "processing-instruction('t')",
            ]
        self.at_attribute = axis in ("@", "attribute::") or (self.at_attribute and "self" in axis)
        return axis + random.choice(tests) + self.predicates(depth)

    def namespace_step(self) -> str:
        return "namespace::" + self.random.choice(["*", "node()", "p", "xml", "*[. = 'urn:p']", "*[name() = '']"])

    def twig(self, depth: int) -> str:
        random = self.random
        if self.predicates_open and random.random() < 0.3:
            return random.choice([".", ".", "@k", "@m", "text()"])
        text = random.choice(["", "", "", ".//"] if self.predicates_open else ["//", "//", "/*/", "/", ""])
        while True:
            text += random.choice(["a", "b", "c", "a", "b", "c", "*", "*", "p:a", "item"])
            if random.random() < 0.1:
                text += random.choice(["[1]", "[2]", "[last()]"])
            while depth >= 0 and random.random() < 0.35:
                text += self.predicate(["W"], depth + 1)
            if random.random() < 0.65:
                return text + random.choice(["", "", "", "", "", "/@k", "/@*", "//@m", "/text()", "//text()"])
            text += random.choice(["/", "/", "//"])
