"""The right answers, from libxml2 through lxml."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from lxml import etree

# XPath cannot spell every JSON key, nor XML hold every character. No subscription here asks for these stand-ins.
UNSPELLABLE, UNWRITABLE = "_unspellable", "\ufffd"
_PARSER = etree.XMLParser(huge_tree=True)
# A JSON document may have several members at the top, and lxml builds such a tree only as the result of XSLT.
_HOIST = etree.XSLT(
    etree.XML(
        '<transform version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">'
        '<template match="/top"><copy-of select="*"/></template></transform>'
    )
)


def _members(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        yield from (("item", item) for item in value)
    elif isinstance(value, dict):
        for key, member in value.items():
            name = key if re.fullmatch(r"[A-Za-z_][\w.-]*", key, re.ASCII) else UNSPELLABLE
            yield from ((name, item) for item in (member if isinstance(member, list) else [member]))


def _text(value: object) -> str:
    match value:
        case str():
            return re.sub("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", UNWRITABLE, value)
        case bool() | int():
            return str(value).lower()
        case float():
            return f"{Decimal(repr(value)).normalize():f}" if value else "0"
    return ""


def _grow(element: Any, value: object) -> Any:
    element.text = _text(value) or None
    for name, member in _members(value):
        _grow(etree.SubElement(element, name), member)
    return element


def tree(message: bytes) -> Any:
    """XML as it is, and JSON as docs/subscriptions.md maps it."""
    if message.startswith((b"{", b"[")):
        return _HOIST(_grow(etree.Element("top"), json.loads(message)))
    return etree.fromstring(message, _PARSER).getroottree()


def _string(argument: Any) -> str:
    """The string value of a function's argument, which is a string or a list of nodes."""
    if isinstance(argument, list):
        argument = argument[0] if argument else ""
    return argument if isinstance(argument, str) else "".join(argument.itertext())


# libxml2 has only the functions of XPath 1.0, and calls back for these.
_LATER_FUNCTIONS = {
    (None, "lower-case"): lambda _, text: _string(text).lower(),
    (None, "ends-with"): lambda _, text, end: _string(text).endswith(_string(end)),
}


class Loop:
    """Tries each distinct expression in turn, on as many lines of a subscriptions file as hold `most` of them."""

    def __init__(self, lines: Iterable[str], most: int | None = None) -> None:
        namespaces: dict[str, str] = {}
        ids: dict[str, list[int]] = {}
        self.lines = 0
        for line in map(str.rstrip, lines):
            if len(ids) == most and line not in ids:
                break
            self.lines += 1
            if binding := re.fullmatch(r'xmlns:(\w+)="(.*)"', line):
                namespaces[binding[1]] = binding[2]
            else:
                ids.setdefault(line, []).append(self.lines)
        options = {"namespaces": namespaces, "regexp": "re" in namespaces, "extensions": _LATER_FUNCTIONS}
        # lxml starts at the root element, and a subscription at the document.
        self.queries = [
            (etree.XPath(f"boolean(/self::node()[boolean({xpath})])", **options), same) for xpath, same in ids.items()
        ]

    def answer(self, message: bytes) -> list[int]:
        document = tree(message)
        return [number for holds, ids in self.queries if holds(document) for number in ids]
