"""Throughput and latency from one core to all, by threads and by shards."""

import json
import subprocess
from contextlib import ExitStack

from .. import machine, plots
from ..inputs.datasets import Dataset
from ..report import Table, at_least, duration, marked, number, rate
from ..session import Figures, Session
from .wide import sweep

SECONDS = 0.4


def swept(session: Session) -> dict[str, list[Dataset]]:
    """Ten million twigs would give answers of megabytes, so `quotes` alone goes that far."""
    most = {"quotes": 10 * session.million, "twigs": session.million}
    return {name: sweep(session, name, 1000, count) for name, count in most.items()}


def datasets(session: Session) -> list[Dataset]:
    return [data for sets in swept(session).values() for data in sets]


def core_counts() -> list[int]:
    cores = machine.cores()
    return sorted({2**power for power in range(cores.bit_length())} | {cores})


def scale(session: Session, data: Dataset) -> dict[str, dict[int, Figures]]:
    """For `threads` and for `shards`, the figures on each number of cores."""
    counts, seconds = core_counts(), ["--seconds", session.seconds(SECONDS)]
    whole = session.checked("cores", data, "--threads", ",".join(map(str, counts)), *seconds)
    threads = {figures["threads"]: figures | {"right": whole["right"]} for figures in whole["runs"]}
    shards = {1: threads[1]}
    for count in counts[1:]:
        sharded = session.checked("cores", data, "--shards", count, *seconds)
        shards[count] = sharded["runs"][0] | {"right": sharded["right"] and sharded["digest"] == whole["digest"]}
    return {"threads": threads, "shards": shards}


def two_processes(session: Session, data: Dataset) -> float:
    command = session.command("cores", data, "--wait", "--seconds", session.seconds(SECONDS))
    with ExitStack() as stack:
        pipes = []
        for _ in range(2):
            process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert process.stdin and process.stdout
            pipes.append((process.stdin, process.stdout))
        for _, output in pipes:
            output.readline()
        for go, _ in pipes:
            go.close()
        return float(sum(json.load(output)["runs"][0]["rate"] for _, output in pipes))


def run(session: Session) -> None:
    table = Table(["Workload", "Cores", "Messages a second", "÷ one core", "p50", "p99", "p99.9"])
    rows: list[list[plots.Panel]] = []
    results = {}
    for name, sets in swept(session).items():
        panels = {
            way: [
                plots.Panel(f"{name}, {way}: messages a second", plots.short),
                plots.Panel(f"{name}, {way}: p50", duration),
                plots.Panel(f"{name}, {way}: p99", duration),
            ]
            for way in ["threads", "shards"]
        }
        rows += panels.values()
        for data in sets:
            results[name, data.count] = scale(session, data)
            for way, by_cores in results[name, data.count].items():
                for cores, figures in by_cores.items():
                    latencies = [figures["latency"][percentile] for percentile in ["p50", "p99", "p999"]]
                    if cores > 1 or way == "threads":
                        table.add(
                            f"{name} × {data.count:,}",
                            f"{cores} {way}" if cores > 1 else "1",
                            rate(figures["rate"]),
                            number(figures["rate"] / by_cores[1]["rate"]),
                            *map(duration, latencies),
                            right=figures["right"],
                        )
                    for panel, value in zip(panels[way], [figures["rate"], *latencies], strict=False):
                        if figures["right"]:
                            panel.add(f"{plots.short(data.count)} subscriptions", cores, value)
    plots.lines(session.report.plot_path("cores"), "cores", rows, ticks=core_counts())
    session.report.table("cores", table, plot="Throughput and latency against the number of cores")
    if machine.cores() > 1:
        two_cores(session, {name: results[name, session.million] for name in swept(session)})


def two_cores(session: Session, results: dict[str, dict[str, dict[int, Figures]]]) -> None:
    threading = ["Two threads ÷ one (≥ 1.9)", "÷ two processes (or ≥ 0.95)"]
    table = Table(["Workload", *threading, "p50, one core ÷ two shards"])
    for name, result in results.items():
        one, two, sharded = result["threads"][1], result["threads"][2], result["shards"][2]
        gain = two["rate"] / one["rate"]
        share = two["rate"] / two_processes(session, session.cache.generated(name, session.million))
        cut = one["latency"]["p50"] / sharded["latency"]["p50"]
        table.add(
            f"{name} × {session.million:,}",
            *(marked(number(value), gain >= 1.9 or share >= 0.95) for value in [gain, share]),
            f"{at_least(cut, 1.7)} (≥ 1.7)" if name == "twigs" else number(cut),
            right=two["right"] and sharded["right"],
        )
    session.report.table("two-cores", table)
