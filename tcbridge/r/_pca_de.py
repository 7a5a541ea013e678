"""The PCA method in plain R, through scripts/pca.R."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING

from ..design import Design
from ..errors import InputError
from ..expression import Expression, Values
from ..methods.result import Result
from ..tl.runner import documents_shared_options, run
from . import session
from .provenance import as_result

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
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Run tcbridge's plain R version of the PCA method, as Jonnalagadda and Srinivasan (2008) published it.

    Replicates are averaged at each time, and other time grids are read from cubic splines. Genes with low
    counts are not tested. With `condition_key=None` only the model is fitted.

    Parameters
    ----------
    {shared}
    n_components
        As in `tc.tl.pca_de`.

    Returns
    -------
    `varm["r_pca_de"]` with `mahalanobis_sq`, which is also the `score`, `pvalue_chi2` and `status`. The paper
    has no calibrated p-value. `uns["r_pca_de"]` holds `n_components`, `rmsecv` and `variance_ratio`.
    """
    return run("r_pca_de", _pca_de, locals())


def _pca_de(expression: Expression, design: Design, *, n_components: float | None) -> Result:
    if n_components is not None and not (
        isinstance(n_components, Real) and (0 < n_components < 1 or n_components in range(1, len(design)))
    ):
        raise InputError(
            f"n_components={n_components!r} cannot be used. Give a count, a share below 1 or None."
        )
    sent = expression.informative
    answer = session.call(
        "plain_pca_de",
        values=expression.values.compress(sent, axis=1).T,
        genes=expression.gene_names[sent],
        condition=design.condition,
        time=design.time,
        n_components=n_components,
    )
    return as_result(
        answer, "tcbridge's plain R PCA method", session.versions(), withheld={"low counts": ~sent}
    )
