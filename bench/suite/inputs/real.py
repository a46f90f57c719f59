"""Subscriptions for a folder of real messages, made from their own paths and values."""

import random
import re
from pathlib import Path
from typing import Any

from lxml import etree

from . import reference
from .parts import Workload

XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"


def originals(folder: Path) -> list[bytes]:
    """The folder's distinct messages, but for those in UTF-16."""
    contents = (file.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip() for file in sorted(folder.iterdir()))
    return list(dict.fromkeys(content for content in contents if b"\0" not in content))


class Subscriber:
    """Picks an element of a message, and asks for it by its path and by values near it."""

    def __init__(self, messages: list[bytes], rng: random.Random) -> None:
        self.rng = rng
        self.documents = [reference.tree(message).xpath("//*") for message in messages]
        names = (name for elements in self.documents for element in elements for name in [element.tag, *element.attrib])
        uris = sorted({etree.QName(name).namespace for name in names} - {None, XML_NAMESPACE})
        self.namespaces = {f"ns{number}": uri for number, uri in enumerate(uris)}
        self.prefixes = {uri: f"{prefix}:" for prefix, uri in self.namespaces.items()} | {XML_NAMESPACE: "xml:"}

    def spell(self, name: str) -> str:
        parts = etree.QName(name)
        return "*" if name == reference.UNSPELLABLE else f"{self.prefixes.get(parts.namespace, '')}{parts.localname}"

    def field(self, element: Any) -> tuple[str, str]:
        """The relative path and the value of an attribute or a leaf, found by a random descent."""
        choices = [*element.attrib, *element.iterchildren("*")]
        if not choices or (len(element) == 0 and element.text and self.rng.random() < 0.5):
            return ".", element.xpath("string()")
        choice = self.rng.choice(choices)
        if isinstance(choice, str):
            return f"@{self.spell(choice)}", element.get(choice)
        below, value = self.field(choice)
        return f"{self.spell(choice.tag)}/{below}".removesuffix("/."), value

    def condition(self, element: Any) -> str:
        rng, (path, value) = self.rng, self.field(element)
        if re.fullmatch(r"\s*-?[0-9]{1,12}(\.[0-9]+)?\s*", value):
            return f"{path}{rng.choice(['<', '<=', '>=', '>'])}{float(value) + rng.uniform(-10, 10):.3f}"
        value = value[:100]
        if not value or not value.isprintable() or "'" in value or reference.UNWRITABLE in value:
            return path
        if rng.random() < 0.3:  # a value that no message has
            value += str(rng.randrange(1000))
        cut = rng.randrange(len(value))
        forms = {
            f"{path}='{value}'": 60,
            f"contains({path},'{value[cut:][: rng.randint(3, 12)]}')": 16,
            f"starts-with({path},'{value[: cut + 1]}')": 12,
            f"{path}!='{value}'": 6,
            f"normalize-space({path})='{' '.join(value.split())}'": 6,
        }
        return rng.choices(list(forms), list(forms.values()))[0]

    def predicates(self, element: Any) -> str:
        one, other = self.condition(element), self.condition(element)
        forms = {
            f"[{one}]": 45,
            f"[{one} and {other}]": 17,
            f"[{one}][{other}]": 10,
            f"[{one} or {other}]": 10,
            f"[{one} and not({other})]": 10,
            f"[{self.rng.choice(['1', '2', 'last()'])}][{one}]": 4,
            f"[count(*)>{self.rng.randrange(10)}][{one}]": 4,
        }
        return self.rng.choices(list(forms), list(forms.values()))[0]

    def step(self, element: Any, tested: float) -> str:
        name = "*" if self.rng.random() < 0.08 else self.spell(element.tag)
        return name + (self.predicates(element) if self.rng.random() < tested else "")

    def subscription(self) -> str:
        element = self.rng.choice(self.rng.choice(self.documents))
        path = "/" + self.step(element, 0.9)
        for ancestor in element.iterancestors():
            if self.rng.random() < 0.75:
                path = f"/{self.step(ancestor, 0.15)}{path}"
            elif not path.startswith("//"):
                path = "/" + path
        return path


def varied(message: bytes, rng: random.Random) -> str:
    """The message with three in ten of the digits that end a value changed, to be encoded as Latin-1."""

    def vary(digit: re.Match[str]) -> str:
        return rng.choice("123456789") if rng.random() < 0.3 else digit[0]

    # Latin-1 carries the bytes of any encoding through unchanged.
    return re.sub(r'[1-9](?=</|",)', vary, message.decode("latin-1"))


def family(folder: Path, rng: random.Random) -> Workload:
    """The messages over and over, with some digits changed."""
    messages = originals(folder)
    subscriber = Subscriber(messages, rng)

    def message() -> str:
        return varied(rng.choice(messages), rng)

    return Workload(message, subscriber.subscription, 10_000, 1000, subscriber.namespaces, "latin-1")
