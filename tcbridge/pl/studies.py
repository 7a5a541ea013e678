"""Plots of a comparison of methods, from `tc.studies.compare`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from ..errors import InputError, require_choice
from . import style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..studies import Comparison

_ERRORS = 2
"""Bands and bars reach this many Monte Carlo standard errors to each side."""


def roc(
    comparison: Comparison, scenario: Hashable = None, *, max_fpr: float = 1.0, ax: Axes | None = None
) -> Axes:
    """Draw each method's mean ROC curve, with a band of two standard errors.

    Parameters
    ----------
    scenario
        The scenario's label, if there are several.
    max_fpr
        Where the axis of false positive rates ends.
    """
    table = _of_scenario(comparison, "roc", scenario, "ROC curves need changed and unchanged genes")
    ax = style.axes(ax)
    handles: dict[str, Any] = {}
    for method, rows, cue in _by_method(comparison, table):
        error = _ERRORS * rows["tpr_se"]
        ax.fill_between(
            rows["fpr"], rows["tpr"] - error, rows["tpr"] + error, color=cue["color"], alpha=0.15, linewidth=0
        )
        # Staggered marks keep curves apart that coincide.
        marks = (0.03 * len(handles), 0.2)
        (handles[method],) = ax.plot(rows["fpr"], rows["tpr"], markevery=marks, markersize=4, **cue)
    if max_fpr == 1:  # in a close-up, the line of chance would run through the legend
        ax.plot([0, 1], [0, 1], **style.guide())
    ax.axvline(comparison.fpr, **style.guide())
    ax.set(xlim=(0, max_fpr), ylim=(0, 1.01), xlabel="False positive rate", ylabel="True positive rate")
    style.legend(ax, list(handles.values()), handles, loc="lower right")
    return ax


def power_by_duration(
    comparison: Comparison, *, xlabel: str = "Times with a difference", ax: Axes | None = None
) -> Axes:
    """Draw each method's power across the scenarios, with bars of two standard errors.

    Parameters
    ----------
    comparison
        Of scenarios that are labelled by their duration, or by whatever else `xlabel` names.
    """
    table = _table(comparison, "summary").reset_index().dropna(subset="power")
    if table.empty:
        raise InputError("Power needs changed and unchanged genes. Compare on another scenario.")
    places = {label: place for place, label in enumerate(dict.fromkeys(table["scenario"]))}
    ax = _points(ax, comparison, table.assign(place=table["scenario"].map(places)), "place", "power")
    ax.set_xticks(list(places.values()), [style.plain(label) for label in places])
    ax.set(ylim=(0, None), xlabel=style.plain(xlabel))
    ax.set_ylabel(f"Power at {100 * comparison.fpr:g}% false positives")
    return ax


def fdr_calibration(comparison: Comparison, scenario: Hashable = None, *, ax: Axes | None = None) -> Axes:
    """Draw the observed against the claimed false discovery rate, with bars of two standard errors.

    A method above the diagonal makes more false calls than it claims.

    Parameters
    ----------
    scenario
        The scenario's label, if there are several.
    """
    table = _of_scenario(comparison, "calibration", scenario, "Calibration needs q-values")
    ax = _points(ax, comparison, table, "claimed", "observed")
    ax.plot(*[[0, table["claimed"].max()]] * 2, **style.guide())
    ax.set(xlim=(0, None), ylim=(0, None), xlabel="Claimed FDR (q-value cut-off)", ylabel="Observed FDR")
    ax.locator_params(nbins=5)
    return ax


def _points(ax: Axes | None, comparison: Comparison, table: pd.DataFrame, x: str, y: str) -> Axes:
    ax = style.axes(ax)
    handles: dict[str, Any] = {
        method: ax.errorbar(
            rows[x], rows[y], _ERRORS * rows[f"{y}_se"].fillna(0), markersize=4, elinewidth=0.8, **cue
        ).lines[0]
        for method, rows, cue in _by_method(comparison, table)
    }
    style.legend(ax, list(handles.values()), handles, loc="upper left")
    return ax


def _table(comparison: Comparison, name: str) -> pd.DataFrame:
    if not hasattr(comparison, "ran"):
        raise InputError(
            f"This plot needs the result of tc.studies.compare, not {type(comparison).__name__}."
        )
    return getattr(comparison, name)


def _of_scenario(comparison: Comparison, name: str, scenario: Hashable, need: str) -> pd.DataFrame:
    table = _table(comparison, name)
    labels = list(dict.fromkeys(comparison.runs["scenario"]))
    scenario = labels[0] if scenario is None and len(labels) == 1 else scenario
    require_choice("scenario", scenario, labels)
    rows = table[table["scenario"].isin([scenario])]
    if rows.empty:
        raise InputError(f"{need}, which {scenario!r} lacks. Compare other methods, or on another scenario.")
    return rows


def _by_method(comparison: Comparison, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each method's rows, and the look that it has in every plot of the comparison."""
    parts = [(method, table[table["method"] == method]) for method in comparison.ran]
    return [(method, rows, style.cue(index)) for index, (method, rows) in enumerate(parts) if len(rows)]
