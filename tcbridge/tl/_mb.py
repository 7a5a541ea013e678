from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import mb as method
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData


@documents_shared_options
def mb(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = "replicate",
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    paired: bool = False,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by the multivariate empirical Bayes statistics of Tai and Speed (2006).

    On complete data this is `mb.long` of Bioconductor's timecourse. It needs replicates and has no p-value.

    Parameters
    ----------
    {shared}
    paired
        Compare the two conditions within each replicate label.

    Returns
    -------
    `varm[key]` with `score` (the moderated Hotelling T²), `mb` (the log₁₀ odds of a change) and `status`.
    `uns[key]` holds `nu`, `Lambda`, `eta` and `p`.
    """
    return run("mb", method.mb, locals())
