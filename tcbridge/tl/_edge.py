from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import edge as method
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData
    from numpy.random import Generator


@documents_shared_options
def edge(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = "replicate",
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    df: int | None = None,
    include_baseline: bool = True,
    n_bootstrap: int = 100,
    rng: int | Generator | None = 0,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test whether a spline per condition fits better than one for all, as EDGE does (Storey et al. 2005).

    With `condition_key=None`, one spline is tested against a constant.

    Parameters
    ----------
    {shared}
    df
        The size of the natural cubic spline basis, intercept included. By default 4, or fewer where the
        times do not allow that.
    include_baseline
        Count a constant difference between conditions. `False` tests the curves' shapes alone.
    n_bootstrap
        Bootstrap draws. They are pooled over genes, so the smallest p-value is about 1 / (draws × genes).
    rng
        A seed or a NumPy generator. The default repeats; `None` draws afresh.

    Returns
    -------
    `varm[key]` with `score`, which is (RSS₀ − RSS₁) / RSS₁, `pvalue`, `qvalue` and `status`, and `uns[key]`
    with the `df` that was used.
    """
    return run("edge", method.edge, locals())
