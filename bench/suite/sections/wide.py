"""From one subscription to ten million, from tiny messages to huge ones, and unusual mixes."""

from .. import plots
from ..inputs.datasets import Dataset
from ..inputs.mixes import MIXES, SHAPES, SIZES
from ..report import Table, at_most, duration, number, size
from ..session import Session
from .peers import BEYOND_PUGIXML, XML
from .speed import COST_COLUMNS, MATCH_COLUMNS, cost_cells, match_cells

SWEPT = ["quotes", "schemas"]


def sweep(session: Session, name: str, least: int, most: int) -> list[Dataset]:
    """A workload at each power of ten. The largest is made first, so that the rest are cut from it."""
    counts = [10**power for power in range(8) if least <= 10**power <= most]
    return [session.cache.generated(name, count) for count in reversed(counts)][::-1]


def singles(session: Session) -> list[Dataset]:
    return [session.cache.generated(name, 1) for name in XML if name not in BEYOND_PUGIXML]


def by_size(session: Session, shape: str) -> list[Dataset]:
    sizes = [size for size in SIZES if size <= 100 * session.million and (size > 50 or shape != "text")]
    return [session.cache.generated(f"{shape}-{size}") for size in sizes]


def datasets(session: Session) -> list[Dataset]:
    return [
        *map(session.cache.generated, MIXES),
        *(data for name in SWEPT for data in sweep(session, name, 1, 10 * session.million)),
        *singles(session),
        *(data for shape in SHAPES for data in by_size(session, shape)),
    ]


def run(session: Session) -> None:
    mixes(session)
    one_subscription(session)
    counts(session)
    sizes(session)


def recoding(data: Dataset) -> list[str]:
    """The harness's option for a mix whose messages are stored in another encoding than they are matched in."""
    return ["--utf16"] if data.name.endswith("utf16") else []


def mixes(session: Session) -> None:
    table = Table(["Mix", *MATCH_COLUMNS, "Ratio", *COST_COLUMNS])
    for data in map(session.cache.generated, MIXES):
        figures = session.speed(data, *recoding(data))
        cells = [*match_cells(data, figures), number(figures["ratio"]), *cost_cells(data, figures)]
        table.add(data.name, *cells, right=figures["right"])
    session.report.table("mixes", table)


def one_subscription(session: Session) -> None:
    table = Table(["Workload", "pugixml", "xsieve", "Ratio (≤ 1)"])
    for data in singles(session):
        figures = session.speed(data, "--query", "--digest", runs=3)
        right = figures["right"] and figures["digest"] == figures["peer_digest"]
        times = [duration(figures["yardstick"]), duration(figures["warm"])]
        table.add(data.name, *times, at_most(figures["ratio"], 1), right=right)
    session.report.table("single", table)


def counts(session: Session) -> None:
    table = Table(["Workload", "Ids", "Match", "Ratio to parsing", "Load", "Memory"])
    panels = [plots.Panel("match time ÷ parse time", plots.short), plots.Panel("ids a message", plots.short)]
    for name in SWEPT:
        for data in sweep(session, name, 1, 10 * session.million):
            figures = session.speed(data)
            times = [duration(figures["warm"]), number(figures["ratio"]), duration(figures["load"])]
            label = f"{name} × {data.count:,}"
            table.add(label, number(figures["matches"]), *times, size(figures["memory"]), right=figures["right"])
            for panel, value in zip(panels, [figures["ratio"], figures["matches"]], strict=True):
                if figures["right"] and value > 0:
                    panel.add(name, data.count, value)
    plots.lines(session.report.plot_path("counts"), "subscriptions", [panels])
    session.report.table("counts", table, plot="Match time and answer size against the number of subscriptions")


def sizes(session: Session) -> None:
    table = Table(["Message", "Ids", "Match", "Ratio to parsing", "Growth for ten times the bytes (≤ 12)"])
    panels = [plots.Panel("match time", duration), plots.Panel("match time ÷ parse time", plots.short)]
    for shape in SHAPES:
        last_per_byte = None
        for data in by_size(session, shape):
            figures = session.speed(data)
            per_byte = figures["warm"] / figures["bytes"]
            table.add(
                f"{shape}, {size(figures['bytes'])}",
                number(figures["matches"]),
                duration(figures["warm"]),
                number(figures["ratio"]),
                at_most(10 * per_byte / last_per_byte, 12) if last_per_byte else "",
                right=figures["right"],
            )
            # The step from 50 bytes to 100 is not tenfold.
            last_per_byte = None if data.name.endswith("-50") else per_byte
            if figures["right"]:
                panels[0].add(shape, figures["bytes"], figures["warm"])
                panels[1].add(shape, figures["bytes"], figures["ratio"])
    plots.lines(session.report.plot_path("sizes"), "bytes in a message", [panels])
    session.report.table("sizes", table, plot="Match time against the size of the message")
