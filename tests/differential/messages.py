"""Random messages, each with the tree that lxml is asked about."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from lxml import etree

# No value has a `+` or an `e`, which libxml2 reads differently in a number.
VALUES = ["1", "2", "3", "1", "2", "10", "2.5", "-1", " 2 ", "0", "x", "y", "xy", "x y", " y  x", "ñx", "i1", "i2 i3"]
LANGUAGES = ["en", "en-GB", "EN-us", "da", ""]

DOCTYPE = """<!DOCTYPE a [
<!ENTITY word "x">
<!ENTITY number "&#50;">
<!ENTITY markup "1<c k='&number;'>&word;</c>y">
<!ATTLIST b k CDATA "2" m NMTOKENS #IMPLIED>
<!ATTLIST c id ID #IMPLIED m CDATA #FIXED "x">
]>"""

PARSER = etree.XMLParser(attribute_defaults=True, resolve_entities=True, no_network=True)

# Only a transformation gives lxml a document with several elements at its top, as JSON has.
UNWRAP = etree.XSLT(
    etree.XML(
        '<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">'
        '<template match="/"><copy-of select="/*/*"/></template></stylesheet>'
    )
)


@dataclass
class Message:
    text: str
    tree: Any


class XmlWriter:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.has_doctype = random.random() < 0.3
        self.has_namespaces = random.random() < 0.5
        self.free_ids = ["i1", "i2", "i3", "x"]
        random.shuffle(self.free_ids)

    def document(self) -> str:
        before, after = (self.aside() if self.random.random() < 0.2 else "" for _ in range(2))
        return (DOCTYPE if self.has_doctype else "") + before + self.element(3, []) + after

    def aside(self) -> str:
        value = self.random.choice(VALUES)
        return self.random.choice([f"<!--{value}-->", f"<?t {value}?>", "<?u?>"])

    def text(self) -> str:
        value = self.random.choice(VALUES)
        rare = [f"<![CDATA[{value}]]>", "<![CDATA[<&]]>", "<![CDATA[]]>", "&#49;", "&lt;&amp;", "\r\n ", " "]
        if self.has_doctype:
            rare += ["&word;", "&number;"]
        return value if self.random.random() < 0.75 else self.random.choice(rare)

    def element(self, depth: int, prefixes: list[str], is_defaulted: bool = False) -> str:
        random, attributes = self.random, {}
        if self.has_namespaces and random.random() < (0.8 if depth == 3 else 0.15):
            prefix = random.choice(["p", "q", "r", ""])
            attributes[f"xmlns:{prefix}".rstrip(":")] = random.choice(["urn:p", "urn:p", "urn:q"])
            prefixes = [*prefixes, prefix] if prefix else prefixes
            is_defaulted = is_defaulted or not prefix
        name = random.choice("abc")
        if prefixes and random.random() < 0.3:
            name = f"{random.choice(prefixes)}:{name}"
        attributes |= self.attributes(name, prefixes)

        def child() -> str:
            roll = random.random()
            if roll < 0.65:
                return self.element(depth - 1, prefixes, is_defaulted)
            if roll < 0.7 and self.has_doctype and not is_defaulted:
                return "&markup;"
            return self.text() if roll < 0.88 else self.aside()

        if depth == 3 or (depth > 0 and random.random() < 0.5):
            content = "".join(child() for _ in range(random.randint(2, 5)))
        else:
            content = self.text() if random.random() < 0.8 else ""
        tag = name + "".join(f' {key}="{value}"' for key, value in attributes.items())
        return f"<{tag}>{content}</{name}>" if content else f"<{tag}/>"

    def attributes(self, element: str, prefixes: list[str]) -> dict[str, str]:
        random = self.random
        names = [name for name in random.sample(["k", "m"], 2) if random.random() < 0.4]
        if prefixes and random.random() < 0.25:
            names.append(f"{random.choice(prefixes)}:k")
        values = [*VALUES, "&#50;", "x\ty", *(["&word;"] if self.has_doctype else [])]
        attributes = {name: random.choice(values) for name in names}
        if random.random() < 0.15:
            attributes["xml:lang"] = random.choice(LANGUAGES)
        if self.free_ids and random.random() < 0.25:
            attributes["id" if element == "c" else "xml:id"] = self.free_ids.pop()
        return attributes


def json_value(random: Random, depth: int) -> Any:
    roll = random.random()
    if depth > 0 and roll < 0.35:
        return json_object(random, depth - 1)
    if depth > 0 and roll < 0.6:
        return [json_value(random, depth - 1) for _ in range(random.randint(0, 4))]
    return random.choice([*VALUES, 1, 2, 3, 10, -1, 2.5, 2.0, True, False, None, "", '"\\'])


def json_object(random: Random, depth: int) -> dict[str, Any]:
    return {key: json_value(random, depth) for key in random.sample("abc", random.randint(1, 3))}


def lay_out(parent: Any, value: Any) -> None:
    """Gives `parent` the content that a JSON value stands for."""
    if isinstance(value, dict):
        for key, member in value.items():
            for item in member if isinstance(member, list) else [member]:
                lay_out(etree.SubElement(parent, key), item)
    elif isinstance(value, list):
        lay_out(parent, {"item": value})
    elif isinstance(value, str):
        parent.text = value or None
    elif value is not None:
        parent.text = json.dumps(value).removesuffix(".0")


def with_empty_doctype(tree: Any) -> Any:
    """libxml2 takes a DTD's entities for content, and leaves the document's first child out of `preceding::`.

    An empty DTD has no entities, and is that first child. Defaults and IDs stay as they were parsed.
    """
    tree.docinfo.clear()
    tree.docinfo.system_url = "unused"
    return tree


def random_message(random: Random) -> Message:
    if random.random() < 0.75:
        text = XmlWriter(random).document()
        tree = etree.fromstring(text.encode(), PARSER).getroottree()
        return Message(text, with_empty_doctype(tree))
    wrapper = etree.Element("wrapper")
    # libxml2 compares the document node by the first two bytes of its first element, and then in full.
    while len(wrapper) == 0 or (len(wrapper) > 1 and len(wrapper[0].xpath("string()")) < 2):
        wrapper.clear()
        value = json_object(random, 4) if random.random() < 0.85 else [json_value(random, 3) for _ in range(3)]
        lay_out(wrapper, value)
    text = json.dumps(value, ensure_ascii=random.random() < 0.5, indent=random.choice([None, 1]))
    return Message(text, with_empty_doctype(UNWRAP(wrapper)))
