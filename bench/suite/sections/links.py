"""A thin link between two sites: batches, results in place of messages, and hints."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

from ..inputs.datasets import Dataset, keep
from ..report import Table, at_least, at_most, duration, number, rate, size
from ..session import Figures, Session
from . import routing, summaries

BOOK_FIELDS = [
    "/book ! map{'title': title, 'author': author, 'sections': count(//section)}",
    "/book/section[1] ! map{'id': @id, 'title': title}",
    "(//figure)[1] ! map{'title': title, 'source': image/@source}",
]
SOAP_FIELDS = " ! map{'to': wsa:To, 'operation': name(../s:Body/*), 'parts': count(../s:Body/*/*)}"


def datasets(_: Session) -> list[Dataset]:
    """None needs libxml2's answers. The harness counts copies against the library's."""
    return []


def measure(session: Session, data: Dataset, *ways: str) -> Figures:
    """Of figures that were taken in several passes, the median stands."""
    figures = routing.measure(session, "thin", data, 1, "--ways", ",".join(ways), is_current=True)
    for way in ways:
        figures[way] = {name: median(own) if isinstance(own, list) else own for name, own in figures[way].items()}
    return figures


def with_lines(data: Dataset, lines: list[str]) -> Dataset:
    path = keep(
        data.subscriptions.with_name(f"fields-{data.count}.subs"), lambda: [f"{own}\n".encode() for own in lines]
    )
    return replace(data, subscriptions=path)


def add_costs(costs: Table, name: str, whole: Figures, packed: Figures) -> None:
    columns: dict[str, Callable[[float], str]] = {"open_rate": rate, "open_latency": duration, "above": duration}
    costs.add(name, *(show(way[figure]) for figure, show in columns.items() for way in [whole, packed]))


def batches(session: Session, costs: Table) -> None:
    sizes = Table(["Message", "Whole", "Leaf", "Bare leaf", "Batches", "÷ whole (≤ 0.2)", "÷ leaf (≤ 0.5)", "Lone"])
    rates = Table(["Message", "Whole", "Leaf", "Batches", "÷ whole (≥ 5)", "Latency", "In batches", "÷ whole (≤ 1.1)"])
    for name in ["quotes", "sensor", "schemas"]:
        figures = measure(
            session, session.cache.generated(name, session.million // 10), "whole", "hints", "leaf", "bare"
        )
        whole, own, leaf, bare = (figures[way] for way in ["whole", "hints", "leaf", "bare"])
        sizes.add(
            f"{name}, {size(figures['message'])}",
            *(size(way["bytes"]) for way in [whole, leaf, bare, own]),
            at_most(own["bytes"] / whole["bytes"], 0.2),
            at_most(own["bytes"] / leaf["bytes"], 0.5),
            f"{size(own['lone_bytes'])} of {size(whole['lone_bytes'])}",
        )
        rates.add(
            name,
            *(rate(way["rate"]) for way in [whole, leaf, own]),
            at_least(own["rate"] / whole["rate"], 5),
            *(duration(way["latency"]) for way in [whole, own]),
            at_most(own["latency"] / whole["latency"], 1.1),
        )
        add_costs(costs, name, whole, own)
    session.report.table("link-bytes", sizes)
    session.report.table("link-rates", rates)


def results(session: Session, costs: Table) -> None:
    table = Table(
        ["Message", "Whole", "Batches", "Results", "Whole ÷ that (≥ 20)", "Messages/s: whole", "With results"]
    )
    book, soap = session.cache.books(20_000, 200), session.cache.generated("soap")
    headers = [line.strip() + ("" if line.startswith("xmlns") else SOAP_FIELDS) for line in soap.lines()]
    for name, data in {"book": with_lines(book, BOOK_FIELDS), "soap": with_lines(soap, headers)}.items():
        figures = measure(session, data, "whole", "batches", "hints")
        whole, packed, own = (figures[way] for way in ["whole", "batches", "hints"])
        table.add(
            f"{name}, {size(figures['message'])}",
            *(size(way["bytes"]) for way in [whole, packed, own]),
            at_least(whole["bytes"] / own["bytes"], 20),
            *(rate(way["rate"]) for way in [whole, own]),
        )
        add_costs(costs, name, whole, packed)
    session.report.table("link-results", table)


def hints(session: Session) -> None:
    below = ["Not parsed", "Matching below", "With hints", "Ratio (≤ 0.5)"]
    table = Table(["Workload", *below, "Router above", "With hints", "Ratio (≤ 1.05)", "Bytes", "With hints"])
    for name, count in [("selective schemas", 10_000), ("feeds", 2000), ("orders", 2000), ("sensor", 2000)]:
        figures = measure(session, summaries.workload(session, name, count), "results", "hints")
        plain, own = figures["results"], figures["hints"]
        saving = own["matching"] / plain["matching"]
        table.add(
            f"{name}, {number(count)}",
            routing.percent(own["answered"]),
            *(duration(way["matching"]) for way in [plain, own]),
            number(saving) if name == "orders" else at_most(saving, 0.5),
            *(duration(way["above"]) for way in [plain, own]),
            at_most(own["above"] / plain["above"], 1.05),
            *(size(way["bytes"]) for way in [plain, own]),
        )
    session.report.table("link-hints", table)


def run(session: Session) -> None:
    session.build("xsieve-cli", "--package", "xsieve-bench-routing")
    costs = Table(["Message", "Messages/s", "In batches", "Latency", "In batches", "Router above", "In batches"])
    batches(session, costs)
    results(session, costs)
    session.report.table("link-costs", costs)
    hints(session)
