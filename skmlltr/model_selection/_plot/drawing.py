"""What the displays share. matplotlib is imported on first use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
Style = dict[str, Any]  # matplotlib's keyword arguments

# A label's name is the user's text: dollar signs in it are not mathematics.
AS_TEXT: Style = {"parse_math": False, "usetex": False}


def panels(
    ax: Axes | None, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Figure, np.ndarray]:
    """The figure and a grid of axes: in place of `ax`, or in a new figure of `size` inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    if rows == columns == 1:
        return cast("Figure", ax.figure), np.array([[ax]])
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("This display has several panels, so ax must be a subplot to divide.")
    ax.set_axis_off()
    return cast("Figure", ax.figure), place.subgridspec(rows, columns).subplots(squeeze=False)


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.8)
    ax.set_axisbelow(True)


def legend(
    owner: Axes | Figure, handles: Sequence[Artist], names: Sequence[str], **options: Any
) -> None:
    # Given the names at once, matplotlib would drop those that start with an underscore.
    drawn = owner.legend(handles, ["-"] * len(names), fontsize="small", **options)
    for text, name in zip(drawn.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)
