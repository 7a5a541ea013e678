from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import moderated_f as method
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData
    from numpy.typing import ArrayLike


@documents_shared_options
def moderated_f(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = "replicate",
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    trend: bool = False,
    covariates: Sequence[str] | None = None,
    weights: str | ArrayLike | None = None,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test all per-time contrasts at once with the moderated F of Smyth (2004).

    With `replicate_key=None` this is limma's `lmFit` and `eBayes`, after voom for counts. With repeated
    subjects it uses the subject model of `temporal_de`.

    Parameters
    ----------
    {shared}
    trend
        Let the prior variance depend on mean expression.
    covariates
        Columns of `obs` to allow for, such as batch or sex.
    weights
        Precision weights: a layer, a column of `obs`, or an array of either shape.

    Returns
    -------
    `varm[key]` with `score` (F), `pvalue`, `qvalue` and `status`, and `uns[key]` with `prior_df` and
    `prior_variance`.
    """
    return run("moderated_f", method.moderated_f, locals())
