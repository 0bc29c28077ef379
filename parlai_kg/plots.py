"""Figures with intervals, and curves. They need no display, and leave matplotlib's global state alone."""

import base64
import html
import io
import math
from collections.abc import Mapping, Sequence

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from parlai_kg.statistics import Estimate

_ACROSS = 4
_MUTED, _STRONG = "#7c8594", "#1f5fbf"


def _plain(text: str) -> str:
    """matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


def _panels(titles: Sequence[str], height: float, *, sharey: bool, margin: float = 0) -> tuple[Figure, list[Axes]]:
    across = min(len(titles), _ACROSS)
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(3.1 * across + margin, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(_plain(title), fontsize=11)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e9ef")
    for spare in axes[len(titles) :]:
        spare.remove()
    return figure, axes[: len(titles)]


def interval_plot(panels: Mapping[str, Mapping[str, Estimate]], muted: Sequence[str] = ()) -> Figure:
    """`panels[measure][system]` as a dot on its interval. The `muted` systems, such as baselines, are grey."""
    names = list(dict.fromkeys(name for estimates in panels.values() for name in estimates))
    margin = 0.08 * max(map(len, names))
    figure, axes = _panels(list(panels), 0.9 + 0.28 * len(names), sharey=True, margin=margin)
    for panel, estimates in zip(axes, panels.values(), strict=True):
        for name, (value, low, high) in estimates.items():
            colour = _MUTED if name in muted else _STRONG
            panel.plot(value, names.index(name), "o", color=colour, markersize=5)
            if low is not None and high is not None:
                panel.plot([low, high], [names.index(name)] * 2, color=colour)
    axes[0].set_yticks(range(len(names)), [_plain(name) for name in names])
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def curve_plot(panels: Mapping[str, Mapping[str, Sequence[tuple[float, float]]]], x_label: str) -> Figure:
    """`panels[measure][system]` is a line through (x, y) points."""
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    figure, axes = _panels(list(panels), 2.6, sharey=False, margin=1 + 0.08 * max(map(len, names)))
    lines = {}
    for panel, curves in zip(axes, panels.values(), strict=True):
        panel.set_xlabel(x_label)
        for name, points in curves.items():
            (lines[name],) = panel.plot(*zip(*points, strict=True), ".-", color=f"C{names.index(name) % 10}")
    figure.legend(list(lines.values()), [_plain(name) for name in lines], loc="outside right upper", frameon=False)
    return figure


def html_image(figure: Figure, description: str) -> str:
    """An `<img>` that holds the figure as SVG."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="{source}">'
