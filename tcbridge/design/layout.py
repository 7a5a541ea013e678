"""The design of a study, as understood."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..stats.typing import Bools, Floats, Ints

BASELINE = -1
"""The condition code of observations that all conditions share as their start."""


@dataclass(frozen=True)
class Design:
    """One entry per observation. An observation pools the rows of one subject, condition and time.

    Observations are sorted by series and then time, whatever the order of the rows.

    Attributes
    ----------
    time
        Each observation's time, in `time_unit`.
    condition
        Index into `conditions`, whose first is the reference, or `BASELINE`. One series has one condition.
    subject
        Code of the replicate label. The same label in two conditions has the same code.
    series
        Code of the subject within its condition: the unit that is followed over time.
    covariates
        (observations, columns), named by `covariate_names`.
    row_observation
        For each row of `obs`, its observation, or -1 if its condition is not compared.
    names
        The name of each observation's first row.
    """

    time: Floats
    time_unit: str
    condition: Ints
    conditions: tuple[str, ...]
    baseline: str | None
    subject: Ints
    series: Ints
    covariates: Floats
    covariate_names: tuple[str, ...]
    row_observation: Ints
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def times(self) -> Floats:
        """The distinct times, increasing."""
        return np.unique(self.time)

    @cached_property
    def time_index(self) -> Ints:
        """Each observation's index into `times`."""
        return np.searchsorted(self.times, self.time)

    @cached_property
    def cell_sizes(self) -> Ints:
        """Observations per condition and time, shape (conditions, times), without a shared baseline."""
        sizes = np.zeros((len(self.conditions), len(self.times)), dtype=int)
        own = self.condition != BASELINE
        np.add.at(sizes, (self.condition[own], self.time_index[own]), 1)
        return sizes

    @property
    def is_single_series(self) -> bool:
        """Whether the question is change over time, with no conditions to compare."""
        return len(self.conditions) == 1

    @property
    def follows_subjects(self) -> bool:
        """Whether some subject is seen at more than one time."""
        return bool(self.series.max() + 1 < len(self))

    @property
    def shares_subjects(self) -> bool:
        """Whether some replicate label recurs across conditions."""
        return bool(self.subject.max() < self.series.max())

    def select(self, keep: Bools) -> Design:
        """The design of some observations."""
        place = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
        return replace(
            self,
            time=self.time[keep],
            condition=self.condition[keep],
            subject=np.unique(self.subject[keep], return_inverse=True)[1],
            series=np.unique(self.series[keep], return_inverse=True)[1],
            covariates=self.covariates[keep],
            row_observation=place[self.row_observation],
            names=tuple(name for name, kept in zip(self.names, keep, strict=True) if kept),
        )

    def describe(self) -> str:
        """The design in a few plain lines."""
        rows = int(np.count_nonzero(self.row_observation >= 0))
        shown = [f"{time:g}" for time in self.times]
        shown = shown if len(shown) <= 14 else [*shown[:6], "...", *shown[-2:]]
        if self.is_single_series:
            lines = [f"One series of {len(self)} samples, tested for change over time."]
        else:
            labels = [
                f"{name} ({size} samples)"
                for name, size in zip(self.conditions, self.cell_sizes.sum(axis=1), strict=True)
            ]
            lines = [f"Conditions: {', '.join(labels[1:])} against the reference {labels[0]}."]
        if self.baseline is not None:
            lines.append(f"Shared baseline: {self.baseline}, at the first time only.")
        lines.append(f"{len(self.times)} times: {', '.join(shown)} {self.time_unit}".rstrip() + ".")
        sizes = self.cell_sizes[self.cell_sizes > 0]
        spread = f"{sizes.min()}" + (f" to {sizes.max()}" if sizes.max() > sizes.min() else "")
        lines.append(f"Replicates per {'' if self.is_single_series else 'condition and '}time: {spread}.")
        if self.shares_subjects:
            lines.append(f"Subjects: {self.subject.max() + 1} labels that recur across conditions.")
        elif self.follows_subjects:
            lines.append(f"Subjects: {self.subject.max() + 1}, followed over time.")
        else:
            lines.append("Every sample is independent.")
        if rows > len(self):
            lines.append(
                f"{rows} rows were pooled: those of one subject, condition and time count as one sample."
            )
        if rows < len(self.row_observation):
            lines.append(f"{len(self.row_observation) - rows} rows of other conditions were left out.")
        if self.covariate_names:
            lines.append(f"Covariates: {', '.join(dict.fromkeys(self.covariate_names))}.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The design in types that `uns` can store."""
        return {
            "description": self.describe(),
            "conditions": np.array(self.conditions, dtype=object),
            "reference": self.conditions[0],
            "times": self.times,
            "time_unit": self.time_unit,
            "n_samples": len(self),
            "n_subjects": int(self.subject.max() + 1),
            "cell_sizes": self.cell_sizes,
        } | ({} if self.baseline is None else {"baseline": self.baseline})
