from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import temporal_de as method
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData


@documents_shared_options
def temporal_de(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = "replicate",
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    hypothesis: method.Hypothesis = "any",
    covariates: Sequence[str] | None = None,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that differ between conditions over time, and say when and how.

    The recommended test, for any design. It scores each gene against a mixture of temporal shapes that is
    learned from the data, and allows for subjects, donors, serial correlation and noisy samples.

    Parameters
    ----------
    {shared}
    hypothesis
        `"any"` difference between the conditions, or a different `"shape"` over time, for which a constant
        difference does not count. One series is tested for any change.
    covariates
        Columns of `obs` to allow for, such as batch or sex.

    Returns
    -------
    `varm[key]` with `score` (the log Bayes factor), `pvalue`, `qvalue` and `status`, and with `peak_lfc`,
    `peak_time`, `onset`, `pattern` and `direction` for the group in `peak_group`. `tc.get.effects` gives the
    curves, and `tc.get.patterns` every group's summary. `uns[key]` holds the design as it was understood,
    `sample_weights`, `shape_shares` and the variance prior.
    """
    return run("temporal_de", method.temporal_de, locals())
