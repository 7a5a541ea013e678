"""The look that all plots share. Nothing here changes matplotlib's global settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .palette import COLOURS, GREY

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

# The lengths of the three cycles are coprime, so a combination of any two is slow to recur.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", "*")
LINE_STYLES = ("-", "--", "-.", ":")
MAX_PANELS = 100


def cue(index: int) -> dict[str, Any]:
    """The `color`, `marker` and `linestyle` of the index-th series, so that colour is never the only cue."""
    cycles = {"color": COLOURS, "marker": MARKERS, "linestyle": LINE_STYLES}
    return {name: cycle[index % len(cycle)] for name, cycle in cycles.items()}


def plain(label: object) -> str:
    """A user's label, escaped so that matplotlib does not read `$...$` as mathematics."""
    return str(label).replace("$", r"\$")


def time_label(unit: str) -> str:
    """The label of a time axis."""
    return f"Time ({unit})" if unit else "Time"


def axes(ax: Axes | None, size: tuple[float, float] = (4.4, 3.4)) -> Axes:
    """`ax`, or the axes of a new figure of `size` inches."""
    return panels(ax, 1, size=size)[0]


def panels(
    ax: Axes | Iterable[Axes] | None, count: int, *, columns: int = 4, size: tuple[float, float] = (3.0, 2.5)
) -> np.ndarray:
    """A flat array of `count` axes: the caller's, or a new grid whose panels are `size` inches each."""
    if ax is not None:
        given = np.ravel(np.asarray(ax, dtype=object))
        if len(given) < count:
            raise InputError(f"This plot has {count} panels, but ax holds {len(given)}. Pass {count} axes.")
        return given[:count]
    if count > MAX_PANELS:
        raise InputError(f"{count:,} panels are beyond the limit of {MAX_PANELS} in a figure. Plot fewer.")
    import matplotlib.pyplot as plt

    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    grid = np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)], dtype=object)
    for panel in grid:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize="small")
    return grid


def legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[object], *, outside: bool = False, **options: Any
) -> Legend:
    """A legend of users' labels, shown as typed. `outside` puts it to the right of `ax`."""
    defaults: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
    if outside:
        defaults |= {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "ncols": math.ceil(len(handles) / 12) or 1,
        }
    # The texts are set afterwards, since matplotlib drops a label that starts with an underscore.
    box = ax.legend(handles, [" "] * len(handles), **(defaults | options))
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(plain(label))
    return box


def guide() -> dict[str, Any]:
    """The options of a reference line, such as zero, a threshold or the diagonal."""
    return {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}
