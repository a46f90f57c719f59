"""Long documents of records, each with the same records as lines."""

import copy
import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from . import real, reference
from .datasets import Cache, Dataset

# The records of feeds and of bank statements.
REAL_RECORDS = ["item", "entry", "Ntry"]


@dataclass
class Document:
    name: str
    path: str
    head: bytes
    records: list[bytes]
    tail: bytes
    subscriptions: str
    bare: list[bytes]  # the records as messages without their context
    bare_subscriptions: str

    @property
    def separator(self) -> bytes:
        return b"\n" if self.head.startswith(b"<") else b",\n"

    def in_context(self) -> list[bytes]:
        return [self.head + record + self.tail for record in self.records]


def wrapped(name: str, data: Dataset, records: list[bytes] | None = None) -> Document:
    """The messages in one element or array."""
    records, text = records or data.read_messages(), "".join(data.lines())
    is_xml = records[0].startswith(b"<")
    head, tail, path, step = (b"<all>", b"</all>", "/all/*", "/all") if is_xml else (b"[", b"]", "/item", "/item")
    return Document(name, path, head, records, tail, re.sub(r"(?m)(^| )/(?=\w)", rf"\1{step}/", text), records, text)


def generated(cache: Cache) -> list[Document]:
    quotes, as_json = (cache.generated(name, 100_000 // cache.shrink) for name in ["quotes", "quotes-json"])
    members = [message[len(b'{"quote":') : -1] for message in as_json.read_messages()]
    batches = [b'{"quote":[%s]}' % b",".join(members[at : at + 1000]) for at in range(0, len(members), 1000)]
    return [
        wrapped("quotes", quotes),
        wrapped("quotes-json", as_json),
        wrapped("orders", cache.generated("orders")),
        wrapped("feeds", cache.generated("feeds")),
        wrapped("soap", cache.generated("soap")),
        wrapped("1,000 quotes-json", as_json, batches),
    ]


def _split(message: bytes) -> tuple[str, bytes, bytes, bytes, bytes] | None:
    """The first record's path, what stands before it, itself, what ends it, and itself in its ancestors alone."""
    tree = reference.tree(message)
    found = tree.xpath("/*//*[" + " or ".join(f"local-name()='{name}'" for name in REAL_RECORDS) + "]")
    if not found:
        return None
    spine = [found[0], *found[0].iterancestors()]
    for element in spine[:-1]:
        del element.getparent()[element.getparent().index(element) + 1 :]
        element.tail = None
        # An earlier element of the same name is no part of the context.
        for namesake in list(element.itersiblings(element.tag, preceding=True)):
            element.getparent().remove(namesake)
    found[0].addprevious(etree.Comment("cut"))
    found[0].addnext(etree.Comment("cut"))

    def line() -> bytes:
        return re.sub(rb"\s*\n\s*", b" ", etree.tostring(copy.copy(spine[-1]), encoding="utf-8"))

    head, record, tail = line().split(b"<!--cut-->")
    for element in spine[:-1]:
        element.getparent()[:] = [element]
    return "".join(f"/*:{etree.QName(element).localname}" for element in spine[::-1]), head, record, tail, line()


def from_family(cache: Cache, folder: Path) -> list[Document]:
    """The first record of a real document, over and over. Of the family, those with the middle and the most context."""
    splits = [split for message in real.originals(folder) if message[:1] == b"<" and (split := _split(message))]
    if len(splits) < 10:
        return []
    splits.sort(key=lambda split: len(split[1]) / len(split[2]))
    text = "".join(cache.family(folder)[0].lines())
    return [
        Document(f"real {folder.name}, {which}", path, head, [record], tail, text, [bare], text)
        for which, (path, head, record, tail, bare) in {"middle": splits[len(splits) // 2], "most": splits[-1]}.items()
    ]
