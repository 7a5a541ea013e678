"""The mean model of a design: what is tested, what is allowed for, and how effects become curves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..design import BASELINE, Design
from ..errors import InputError, listing
from ..stats.linear_model import Fit, Model
from ..stats.typing import Bools, Floats

NO_REPLICATES = (
    "There are no replicates, so the noise cannot be estimated: no condition and time has two independent "
    "samples. Check that replicate_key names the subjects, or use pca_de, which is made for unreplicated series."
)


@dataclass(frozen=True)
class MeanModel:
    """A linear model whose effects are one curve per compared group, and whose last nuisance columns are the covariates.

    Attributes
    ----------
    times
        The times at which the curves are known.
    basis
        (times, coefficients): a group's curve is `basis @ its coefficients`.
    """

    model: Model
    times: Floats
    basis: Floats

    @property
    def n_groups(self) -> int:
        return self.model.effects.shape[1] // self.basis.shape[1]


def curve_model(design: Design, common: Floats, effect: Floats, times: Floats, basis: Floats) -> MeanModel:
    """Assemble a model from the columns of the profile that conditions share and of one group's curve."""
    if design.is_single_series:
        common, effects = np.ones((len(design), 1)), effect
    else:
        groups = range(1, len(design.conditions))
        effects = np.hstack([effect * (design.condition == group)[:, None] for group in groups])
    return MeanModel(Model(np.hstack([common, design.covariates]), effects), times, basis)


def compared_times(design: Design) -> Bools:
    """Which of the design's times allow a comparison."""
    return np.count_nonzero(design.cell_sizes, axis=0) >= min(2, len(design.conditions))


def per_time_model(design: Design) -> MeanModel:
    """A free mean for each condition and time."""
    compared = compared_times(design)
    if not compared.any():
        raise InputError(
            "The conditions share no time point, so they cannot be compared time by time. "
            "Use temporal_de or pca_de, which fit curves."
        )
    indicators = np.eye(len(design.times))[design.time_index]
    baseline = (design.condition == BASELINE)[:, None]
    common = (
        np.hstack([indicators, baseline]) if baseline.any() and design.cell_sizes[:, 0].any() else indicators
    )
    return curve_model(
        design, common, indicators[:, compared], design.times[compared], np.eye(compared.sum())
    )


def allow_offsets(model: Model, design: Design) -> Model:
    """The same model with constant differences between conditions no longer tested."""
    offsets = design.condition[:, None] == np.arange(1, len(design.conditions))
    return Model(np.hstack([offsets, model.nuisance]), model.effects)


def require_testable(model: Model, design: Design) -> None:
    """Refuse a model whose effects are confounded with a covariate, or that leaves no residual."""

    def testable(nuisance: Floats) -> int:
        return int(
            np.linalg.matrix_rank(np.hstack([nuisance, model.effects])) - np.linalg.matrix_rank(nuisance)
        )

    if design.covariate_names:
        plain = model.nuisance[:, : -len(design.covariate_names)]
        if testable(model.nuisance) < testable(plain):
            names = np.array(design.covariate_names)
            alone = [
                name
                for name in dict.fromkeys(design.covariate_names)
                if testable(np.hstack([plain, design.covariates[:, names == name]])) < testable(plain)
            ]
            raise InputError(
                f"{'Time' if design.is_single_series else 'The condition'} is confounded with the covariate "
                f"{listing(alone or dict.fromkeys(design.covariate_names))}: their effects cannot be told apart. Leave the covariate out, "
                "or add samples that separate the two."
            )
    if np.linalg.matrix_rank(model.matrix) >= len(design):
        raise InputError(
            NO_REPLICATES
            if design.cell_sizes.max() < 2
            else "The covariates use up every replicate, so the noise cannot be estimated. Use fewer covariates."
        )


def untested_genes(values: Floats, design: Design, fit: Fit) -> dict[str, Bools]:
    """Genes whose missing values leave nothing to test, by reason."""
    reasons = {"too few values": np.broadcast_to((fit.rank == 0) | (fit.residual_df == 0), values.shape[1])}
    if reasons["too few values"].any() and not design.is_single_series:
        seen = [
            np.isfinite(values[design.condition == code]).any(axis=0)
            for code in range(len(design.conditions))
        ]
        reasons["seen in one condition only"] = np.sum(seen, axis=0) == 1
    return reasons
