"""SVG plots."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .report import number

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
MARKERS = "osD^vP*"
matplotlib.rcParams.update(
    {
        "axes.axisbelow": True,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.size": 9,
        "grid.color": "#e4e4e4",
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "xsieve",
    }
)


def short(value: float) -> str:
    unit, factor = next(pair for pair in [("M", 1e6), ("k", 1e3), ("", 1)] if value >= pair[1] or pair[1] == 1)
    return f"{value / factor:g}{unit}"


def _label_log_axis(axis: Axis, show: Callable[[float], str]) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,), numticks=20 if high / low < 300 else 8)
    )
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: show(float(f"{value:.3g}")).replace(".00 ", " ").replace(".0 ", " "))
    )
    axis.set_minor_formatter(NullFormatter())


def _save(figure: Figure, axes: Axes, path: Path) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def dots(path: Path, label: str, series: dict[str, dict[str, float]], show: Callable[[float], str] = short) -> None:
    """A row for each workload and a mark for each series, on a logarithmic scale. A series `goal` is a tick."""
    rows = list(dict.fromkeys(row for values in series.values() for row in values))
    figure = Figure(figsize=(8, 1.2 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for (name, values), colour, marker in zip(series.items(), COLOURS, MARKERS, strict=False):
        places = (list(values.values()), [rows.index(row) for row in values])
        if name == "goal":
            axes.plot(*places, "|", color="black", markersize=13, markeredgewidth=2, label=name)
        elif values:
            axes.plot(*places, marker, color=colour, alpha=0.85, label=name)
    axes.set(xscale="log", xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(range(len(rows)), rows)
    _label_log_axis(axes.xaxis, show)
    axes.grid()
    _save(figure, axes, path)


@dataclass
class Panel:
    title: str
    show: Callable[[float], str] = number
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    def add(self, line: str, x: float, y: float) -> None:
        self.lines.setdefault(line, []).append((x, y))


def lines(path: Path, label: str, rows: list[list[Panel]], ticks: list[int] | None = None) -> None:
    """Panels with logarithmic axes. A line's name has one colour throughout, and the first panel has every name."""
    figure = Figure(figsize=(9, 0.6 + 2.7 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    names = list(rows[0][0].lines)
    for axes, panel in zip(grid.flat, (panel for row in rows for panel in row), strict=True):
        for name, points in panel.lines.items():
            style = names.index(name) % len(COLOURS)
            axes.loglog(
                *zip(*points, strict=True), marker=MARKERS[style], markersize=4, color=COLOURS[style], label=name
            )
        axes.set_title(panel.title, fontsize=9)
        axes.set_xlabel(label)
        _label_log_axis(axes.xaxis, short)
        _label_log_axis(axes.yaxis, panel.show)
        if ticks:
            axes.set_xticks(ticks)
            axes.set_xticks([], minor=True)
        axes.grid()
    _save(figure, grid[0][0], path)
