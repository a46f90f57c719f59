"""Documents in which what stands before a record grows with the number of records."""

from collections.abc import Callable
from typing import NamedTuple

# The subscription of each document matches one record in so many, starting with the first.
PERIOD = 4


class Growing(NamedTuple):
    path: str
    subscription: str
    text: str


def _word(record: int, wanted: str, other: str) -> str:
    return other if record % PERIOD else wanted


def orders(records: int) -> Growing:
    """Each line is a record. An order with no lines holds no record, and must not pile up in the context."""
    listed: list[str] = []
    for record in range(records):
        if len(listed) % 10 == 9:
            listed.append(f'{{"id":{len(listed)},"status":"cancelled","lines":[]}}')
        line = f'{{"sku":"{_word(record, "tea", "cups")}","quantity":{record % 20 + 1}}}'
        listed.append(f'{{"id":{len(listed)},"status":"paid","lines":[{line}]}}')
    return Growing("/orders/lines", "/orders/lines[sku='tea']", f'{{"orders":[{",".join(listed)}]}}')


def alternating(records: int) -> Growing:
    pairs = (
        f"<note>checkpoint {record}</note><entry><level>{_word(record, 'error', 'info')}</level></entry>"
        for record in range(records)
    )
    return Growing("/log/entry", "/log/entry[level='error']", f"<log>{''.join(pairs)}</log>")


def street_map(records: int) -> Growing:
    """Each way is a record, and joins two of the nodes."""
    nodes = (
        f'<node id="{node}" lat="{50 + node / 1e6:.6f}" lon="{8 + node / 1e6:.6f}"><tag k="source" v="survey"/></node>'
        for node in range(2 * records)
    )
    ways = (
        f'<way id="{way}"><nd ref="{2 * way}"/><nd ref="{2 * way + 1}"/>'
        f'<tag k="{_word(way, "highway", "building")}" v="yes"/></way>'
        for way in range(records)
    )
    return Growing("/osm/way", "//way[tag/@k='highway']", f"<osm>{''.join(nodes)}{''.join(ways)}</osm>")


GROWING: dict[str, Callable[[int], Growing]] = {
    "Lines of JSON orders, where one order in ten has none": orders,
    "Records that alternate with other elements": alternating,
    "The ways of a map, after all of its nodes": street_map,
}
