"""The two ways to draw a `ParetoFrontDisplay`: pairs of labels, and parallel axes."""

from __future__ import annotations

from itertools import combinations, cycle
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from skmlltr.model_selection._plot.drawing import AS_TEXT, Style, legend, panels, tidy

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from skmlltr.model_selection._plot.front_display import ParetoFrontDisplay
TRADE_OFFS = "Trade-offs"
BASELINES = "Single-label baselines"
INFEASIBLE = "Missed a limit"
REFERENCE = "Reference"
_STYLES = {
    TRADE_OFFS: ("C0", "o"),
    BASELINES: ("C1", "s"),
    INFEASIBLE: ("C3", "X"),
    REFERENCE: ("black", "D"),
}
_RAY: Style = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_BOUND: Style = {"color": "C2", "linewidth": 0.9, "linestyle": ":", "zorder": 1}
_NOTE_GAP = 0.022  # the share of the panel that a model's number needs to itself


def draw_pairs(
    display: ParetoFrontDisplay, shown: list[int], ax: Axes | None
) -> tuple[Figure, np.ndarray]:
    pairs = list(combinations(shown, 2))
    rows = ceil(len(pairs) / 3)
    size = (6.6, 5.2) if len(pairs) == 1 else (12.6, 4 * rows + 0.4)
    figure, grid = panels(ax, rows, min(len(pairs), 3), size)
    for pair, panel in zip(pairs, grid.flat, strict=True):
        _draw_pair(display, list(pair), panel)
    _add_legend(display, figure if ax is None else None, grid.flat[0], lines=False)
    return figure, grid.ravel()


def _draw_pair(display: ParetoFrontDisplay, pair: list[int], ax: Axes) -> None:
    points = display.points[:, pair]
    for name, (members, colour, marker) in _series(display).items():
        x, y = points[members].T
        if display.errors is not None:
            x_errors, y_errors = display.errors[members][:, pair].T
            ax.errorbar(x, y, y_errors, x_errors, fmt="none", color=colour, alpha=0.3, linewidth=1)
        filled = display.is_pareto[members] | (name == REFERENCE)
        faces = [colour if is_filled else "white" for is_filled in filled]
        ax.scatter(x, y, marker=marker, c=faces, edgecolors=colour, zorder=3)
    if len(display.label_names) == 2:  # in a projection, the front is no line
        front = points[display.is_pareto]
        ax.plot(*front[front[:, 0].argsort()].T, color="0.45", linewidth=1, zorder=2)
    ax.margins(0.08)
    _add_rays_and_bounds(display, pair, ax)
    _add_notes(display, points, ax)
    for axis, label in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        axis.set_label_text(f"{display.label_names[label]}, {display.measures[label]}", **AS_TEXT)
    tidy(ax)


def _add_rays_and_bounds(display: ParetoFrontDisplay, pair: list[int], ax: Axes) -> None:
    if display.bounds is not None:
        for values, line in zip(display.bounds[:, pair].T, (ax.axvline, ax.axhline), strict=True):
            for value in np.unique(values[~np.isnan(values)]):
                line(value, **_BOUND)
    if display.rays is not None:
        limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}  # the points set the view
        for start, through in display.rays[:, :, pair]:
            ax.plot(*np.array([start, through + 0.15 * (through - start)]).T, **_RAY)
        ax.set(**limits)


def _add_notes(display: ParetoFrontDisplay, points: np.ndarray, ax: Axes) -> None:
    """Name the baselines, and number the other models, the front first, where there is room."""
    if display.notes is None:
        return
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    places = (points - low) / (high - low)
    numbered: list[int] = []
    for index in np.argsort(~display.is_pareto, kind="stable"):
        named = display.series[index] == BASELINES
        if not named:
            if (np.abs(places[numbered] - places[index]) < _NOTE_GAP).all(axis=1).any():
                continue
            numbered.append(index)
        leftward = named and places[index, 0] > 0.5  # so that a name stays in the panel
        ax.annotate(
            display.notes[index], points[index],
            xytext=(-5 if leftward else 5, -11 if named else 4),
            textcoords="offset points", ha="right" if leftward else "left",
            fontsize="x-small", color="0.25", **AS_TEXT,
        )  # fmt: skip


def draw_parallel(
    display: ParetoFrontDisplay, shown: list[int], ax: Axes | None
) -> tuple[Figure, np.ndarray]:
    """A line a model. Each axis spans the models' own range, whose ends are written on it."""
    figure, grid = panels(ax, 1, 1, (min(2 + 1.5 * len(shown), 24), 5.2))
    panel = grid[0, 0]
    x = np.arange(len(shown))
    points = display.points[:, shown]
    low = points.min(axis=0)
    high = points.max(axis=0)
    span = np.where(high > low, high - low, 1)
    heights = (points - low) / span
    sideways = np.linspace(-0.06, 0.06, len(points))  # keeps error bars apart
    for name, (members, colour, _) in _series(display).items():
        for index in np.flatnonzero(members):
            strong = display.is_pareto[index] or name == REFERENCE
            style = {"color": colour, "linewidth": 1.3, "alpha": 0.85 if strong else 0.2}
            panel.plot(x, heights[index], **style, zorder=4 if name == REFERENCE else 3)
            if display.errors is not None and strong:
                half = display.errors[index, shown] / span
                ends = heights[index] - half, heights[index] + half
                panel.vlines(x + sideways[index], *ends, colour, alpha=0.2, linewidth=0.8)
    for ray in () if display.rays is None else display.rays:
        panel.plot(x, (ray[1, shown] - low) / span, **_RAY)
    for bounds in () if display.bounds is None else display.bounds:
        panel.hlines((bounds[shown] - low) / span, x - 0.15, x + 0.15, **_BOUND)
    ends_style = {"ha": "center", "va": "center", "fontsize": "small", "zorder": 5}
    for position in x:
        panel.plot([position] * 2, [0, 1], color="0.3", linewidth=0.8)
        for height, value in ((-0.06, low[position]), (1.06, high[position])):
            panel.text(position, height, f"{value:.4g}", backgroundcolor="white", **ends_style)
    if len(set(display.measures)) == 1:
        names = [display.label_names[at] for at in shown]
        panel.set_ylabel(display.measures[0])
    else:
        names = [f"{display.label_names[at]}\n{display.measures[at]}" for at in shown]
    panel.set_xticks(x, names, rotation=90 if len(names) > 12 else 0, **AS_TEXT)
    panel.set(yticks=[], ylim=(-0.12, 1.12))
    panel.spines[:].set_visible(False)
    _add_legend(display, figure if ax is None else None, panel, lines=True)
    return figure, grid.ravel()


def _series(display: ParetoFrontDisplay) -> dict[str, tuple[np.ndarray, str, str]]:
    """By name: the mask of its models, its colour and its marker."""
    series = np.array(display.series, dtype=object)
    return {
        name: (series == name, *_STYLES.get(name, (f"C{number}", marker)))
        for number, (name, marker) in enumerate(zip(dict.fromkeys(series), cycle("os^DvP*")))
    }


def _add_legend(
    display: ParetoFrontDisplay, own_figure: Figure | None, ax: Axes, lines: bool
) -> None:
    from matplotlib.lines import Line2D

    def entry(colour: str, marker: str, **options: Any) -> Artist:
        shape: Style = {} if lines else {"marker": marker, "linestyle": "none"}
        return Line2D([], [], color=colour, **shape, **options)

    series = _series(display)
    entries = [(name, entry(colour, marker)) for name, (_, colour, marker) in series.items()]
    compared = ~np.isin(display.series, [REFERENCE, INFEASIBLE])
    if not display.is_pareto[compared].all():
        faint = {"alpha": 0.3} if lines else {"markerfacecolor": "white"}
        entries.append(("Dominated", entry("0.4", "o", **faint)))
    for name, aims, style in (("Rays", display.rays, _RAY), ("Bounds", display.bounds, _BOUND)):
        if aims is not None:
            entries.append((name, Line2D([], [], **style)))
    names, handles = zip(*entries, strict=True)
    if own_figure is None:
        legend(ax, handles, names)
    else:
        columns = min(len(names), int(own_figure.get_figwidth() / 1.6))
        legend(own_figure, handles, names, loc="outside upper center", ncols=columns, frameon=False)
