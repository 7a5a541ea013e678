"""The samples of a simulated study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from ..checks import require_count
from ..errors import InputError, require_choice
from ..stats.typing import Floats, Ints

Sampling = Literal["followed", "shared", "independent"]

MAX_SAMPLES = 100_000


@dataclass(frozen=True)
class Layout:
    """Which condition, time and subject each sample has, as codes. Condition 0 is the control."""

    conditions: tuple[str, ...]
    times: Floats
    condition: Ints
    time: Ints
    subject: Ints
    obs: pd.DataFrame

    def __len__(self) -> int:
        return len(self.obs)

    @property
    def groups(self) -> tuple[str, ...]:
        """The labels under which `tc.get.effects` reports curves."""
        return self.conditions[1:] or ("all",)

    def of_samples(self, rows: Ints) -> Layout:
        """The same for some samples, which may repeat."""
        codes = {name: getattr(self, name)[rows] for name in ("condition", "time", "subject")}
        return replace(self, obs=self.obs.iloc[rows], **codes)

    def spread(self, curves: Floats) -> Floats:
        """Each sample's shift, (samples, genes), from the curves, (groups, times, genes)."""
        control = np.zeros((len(self.conditions) - len(curves), *curves.shape[1:]))
        return np.concatenate([control, curves])[self.condition, self.time]


def crossed_layout(
    n_conditions: int, times: int | Sequence[float], n_replicates: int, sampling: Sampling = "followed"
) -> Layout:
    """Every condition at every time, sorted by condition, replicate and time."""
    require_choice("sampling", sampling, get_args(Sampling))
    require_count("n_conditions", n_conditions, 1, MAX_SAMPLES)
    require_count("n_replicates", n_replicates, 1, MAX_SAMPLES)
    grid = _time_grid(times)
    if n_conditions * n_replicates * len(grid) > MAX_SAMPLES:
        raise InputError(f"That is more than {MAX_SAMPLES:,} samples. Ask for fewer replicates or times.")
    condition, replicate, time = np.indices((n_conditions, n_replicates, len(grid))).reshape(3, -1)
    treatments = ["treated"] if n_conditions == 2 else [f"treated{i}" for i in range(1, n_conditions)]
    conditions = ("control", *treatments)
    series = [f"{conditions[arm]}_{number + 1}" for arm, number in zip(condition, replicate, strict=True)]
    names = [f"{label}_t{index + 1}" for label, index in zip(series, time, strict=True)]
    labels = {"followed": series, "shared": [f"donor{i + 1}" for i in replicate], "independent": names}
    obs = pd.DataFrame(
        {
            "condition": pd.Categorical.from_codes(condition, pd.Index(conditions)),
            "time": grid[time],
            "replicate": labels[sampling],
        },
        index=pd.Index(names, name="sample"),
    )
    return Layout(conditions, grid, condition, time, pd.factorize(obs["replicate"])[0], obs)


def _time_grid(times: int | Sequence[float]) -> Floats:
    if isinstance(times, int | np.integer):
        require_count("times", times, 2, MAX_SAMPLES)
        return np.arange(times, dtype=float)
    grid = np.asarray(times)
    if not (
        grid.ndim == 1
        and grid.dtype.kind in "iuf"
        and len(grid) > 1
        and np.isfinite(grid).all()
        and (grid[1:] > grid[:-1]).all()
    ):
        raise InputError(f"times={times!r} is no time grid. Give a count, or two or more rising numbers.")
    return grid.astype(float)
