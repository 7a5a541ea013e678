from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expression import Values
from ..methods import betr as method
from ..methods.betr_errors import Covariance
from .runner import documents_shared_options, run

if TYPE_CHECKING:
    from anndata import AnnData


@documents_shared_options
def betr(
    adata: AnnData,
    *,
    time_key: str = "time",
    condition_key: str | None = "condition",
    replicate_key: str | None = "replicate",
    reference: str | None = None,
    groups: Sequence[str] | None = None,
    alpha: float = 0.05,
    covariance: Covariance = "compound",
    two_color: bool = False,
    values: Values = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find differences that persist over time with BETR (Aryee et al. 2009).

    Compares two conditions, or with `condition_key=None` each later time with the first. It needs
    replicates. Call genes by `qvalue`: the paper's `probability` overstates the evidence.

    Parameters
    ----------
    {shared}
    alpha
        Genes with a probability above `1 - alpha` teach the model what a difference looks like.
    covariance
        Of a replicate's errors over time: one variance and one correlation (`"compound"`), no correlation
        (`"independent"`), or any (`"full"`). P-values allow for repeated subjects whichever is chosen.
    two_color
        The values are log ratios of two samples on one array. With `condition_key=None` they are tested
        against zero. Two conditions, each against a common reference, are compared with each other.

    Returns
    -------
    `varm[key]` with `score` (the natural log odds), `probability` and `qvalue_published` as in the paper,
    the calibrated `pvalue` and `qvalue`, and `status`. `uns[key]` holds `iterations`, `stopped`, `p`, `nu`
    and `Lambda`.
    """
    return run("betr", method.betr, locals())
