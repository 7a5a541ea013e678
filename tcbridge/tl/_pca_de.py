from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import pca_de as method
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData


@documents_shared_options
def pca_de(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = None,
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    n_components: int | float | None = None,
    align: method.Align = None,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Compare time courses by their principal component scores (Jonnalagadda and Srinivasan 2008).

    The reference's profiles give a PCA model, every condition is projected on it, and a gene stands out
    when its score differences lie far from those of most genes. No replicates are needed. With
    `condition_key=None` only the model is fitted.

    Parameters
    ----------
    {shared}
    n_components
        A number of components, or a share of the variance below 1. By default the first local minimum of
        the cross-validation error.
    align
        `None` and `"spline"` read conditions with other times from cubic splines. `"dtw"` also warps their
        time onto the reference's, which hides a delay that all genes share.

    Returns
    -------
    `varm[key]` with the calibrated `score`, `pvalue` and `qvalue`, the paper's `mahalanobis_sq` and
    `pvalue_chi2`, and `status`. `varm[f"{key}_scores"]` holds the reference's scores (genes, components) and
    `varm[f"{key}_score_differences"]` those minus each other group's (genes, groups × components).
    `uns[key]` has `n_components`, `rmsecv`, `variance_ratio`, `times`, `loadings` (times, all components),
    `centre`, `qq_r2`, `beta_r2` and, after warping, `warp`.
    """
    return run("pca_de", method.pca_de, locals())
