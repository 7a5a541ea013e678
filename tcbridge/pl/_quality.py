"""Plots of sample quality."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..tl.curves import sample_conditions
from . import palette, style, summaries

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

_MAX_TIME_TICKS = 8


def sample_pca(adata: AnnData, key: str | None = None, *, ax: Axes | None = None, **design: Any) -> Axes:
    """The samples on the first two principal components of the 500 most variable genes.

    Colour gives the order of the times, and the marker the condition. `key` and `**design` are those of
    `profiles`, so this works before any method has run.
    """
    _, expression, layout = summaries.study(adata, key, design)
    points = summaries.sample_components(expression)
    labels, condition = sample_conditions(layout)
    panel, last = style.axes(ax), len(layout.times) - 1
    for code in range(len(labels)):
        own = condition == code
        dots = panel.scatter(
            points.x[own],
            points.y[own],
            c=layout.time_index[own],
            marker=style.cue(code)["marker"],
            cmap=palette.SEQUENTIAL,
            vmin=0,
            vmax=last,
            edgecolors=palette.BLACK,
            linewidths=0.4,
        )
    ticks = range(0, last + 1, last // _MAX_TIME_TICKS + 1)
    bar = style.colour_bar(panel, dots, style.time_label(layout.time_unit))
    bar.set_ticks(ticks, labels=[f"{layout.times[tick]:g}" for tick in ticks])
    if len(labels) > 1:
        handles = [
            style.handle(marker=style.cue(code)["marker"], color=palette.GREY, linestyle="none")
            for code in range(len(labels))
        ]
        above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "handletextpad": 0}
        style.legend(panel, handles, labels, columnspacing=0.8, borderaxespad=0, **above)
    panel.set(xlabel=points.x_label, ylabel=points.y_label)
    return panel


def mean_variance(adata: AnnData, key: str | None = None, *, ax: Axes | None = None, **design: Any) -> Axes:
    """Each gene's standard deviation between replicates against its mean, with a LOWESS trend.

    Without replicates it is the standard deviation over time. `key` and `**design` are those of `profiles`.
    """
    points, trend = summaries.mean_and_spread(*summaries.study(adata, key, design)[1:])
    panel = style.axes(ax)
    style.cloud(panel, points.x, points.y, color=palette.GREY)
    panel.plot(*trend, color=palette.VERMILION)
    panel.set(xlabel=points.x_label, ylabel=points.y_label, ylim=(0, None))
    return panel
