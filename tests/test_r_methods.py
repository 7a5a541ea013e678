"""The methods of tc.r, against R code written as a user of each package would."""

import anndata as ad
import numpy as np
import pytest
from helpers import sheet, study
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import tcbridge as tc

pytestmark = pytest.mark.r("edgeR", "statmod", "mvtnorm")

PER_TIME = """
design <- model.matrix(~ factor(time) + factor(time):condition)
tested <- grep(":", colnames(design))
"""


def variables(adata):
    obs = adata.obs
    return {"y": adata.X.T, "time": obs["time"].to_numpy(dtype=float)} | {
        name: obs[name].to_numpy(dtype=str) for name in ("condition", "replicate")
    }


@pytest.fixture
def counts():
    return tc.studies.simulate_counts(n_genes=120, rng=1)


def test_repeated_subjects_are_blocked_by_default(in_r):
    adata = tc.studies.simulate_subjects(n_genes=80, rng=1)
    code = """
    rho <- limma::duplicateCorrelation(y, design, block = replicate)$consensus.correlation
    limma::eBayes(limma::lmFit(y, design, block = replicate, correlation = rho)[, tested])$F.p.value
    """
    tc.r.limma(adata)
    assert_allclose(adata.varm["r_limma"]["pvalue"], in_r(PER_TIME + code, **variables(adata)), rtol=1e-5)
    assert adata.uns["r_limma"]["correlation"] > 0.1
    assert "duplicateCorrelation" in tc.get.design(adata)
    tc.r.limma(adata, duplicate_correlation=False)
    assert "correlation" not in adata.uns["r_limma"]


def test_counts_with_subjects_go_through_voomlmfit(in_r, counts):
    code = """
    y <- edgeR::calcNormFactors(edgeR::DGEList(y))
    limma::eBayes(edgeR::voomLmFit(y, design, block = replicate)[, tested])$F
    """
    tc.r.limma(counts, filter_counts=False)
    assert_allclose(counts.varm["r_limma"]["score"], in_r(PER_TIME + code, **variables(counts)), rtol=1e-5)


def test_splines(in_r):
    adata = study(sheet(times=(0, 1, 2, 6, 12, 30)))
    code = """
    design <- model.matrix(~ condition * splines::ns(time, df = 3))
    limma::eBayes(limma::lmFit(y, design)[, grep("condition", colnames(design))])$F
    """
    tc.r.limma(adata, replicate_key=None, spline_df=3)
    assert_allclose(adata.varm["r_limma"]["score"], in_r(code, **variables(adata)), rtol=1e-8)


def test_per_time_tests_are_combined_by_simes(in_r):
    adata = study()
    code = "apply(limma::eBayes(limma::lmFit(y, design))$p.value[, tested], 1, \\(p) min(p.adjust(p, 'BH')))"
    tc.r.limma(adata, replicate_key=None, per_time=True)
    assert_allclose(adata.varm["r_limma"]["pvalue"], in_r(PER_TIME + code, **variables(adata)), rtol=1e-8)


@pytest.mark.parametrize("donors", [False, True])
def test_edger(in_r, counts, donors):
    code = """
    y <- edgeR::estimateDisp(edgeR::calcNormFactors(edgeR::DGEList(y)), design)
    edgeR::glmQLFTest(edgeR::glmQLFit(y, design), coef = tested)$table$PValue
    """
    if donors:
        counts.obs["replicate"] = counts.obs["replicate"].str[-1]
        code = "design <- cbind(design, model.matrix(~replicate)[, -1])" + code
    tc.r.edger(counts, filter_counts=False)
    assert_allclose(counts.varm["r_edger"]["pvalue"], in_r(PER_TIME + code, **variables(counts)), rtol=1e-3)
    assert ("fixed blocks" if donors else "cannot allow for these subjects") in tc.get.design(counts)


@pytest.mark.parametrize("method", ["limma", "edger", "betr", "pca_de"])
def test_results_say_what_ran_and_why_genes_were_not_tested(method, counts, tmp_path):
    counts.X = counts.X.astype(float)
    counts.X[:, 0], counts.X[:, 1], counts.X[:, 2] = 0, np.arange(24) % 2, 500 + np.arange(24)
    counts.X[3, 2] = np.nan
    options = {"implementation": "plain"} if method == "betr" else {}
    getattr(tc.r, method)(counts, replicate_key=None, **options)
    tc.io.write_h5ad(counts, tmp_path / "study.h5ad")
    again = ad.read_h5ad(tmp_path / "study.h5ad")
    status = list(again.varm[f"r_{method}"]["status"][:3])
    assert status == ["no counts", "low counts", "ok" if method == "pca_de" else "missing values"]
    record = again.uns[f"r_{method}"]["r"]
    assert record["versions"]["R"] == tc.r.versions()["R"]
    assert record["ran"] in tc.get.design(again)
    assert ("tcbridge's plain R" in record["ran"]) == (method in ("betr", "pca_de"))


def test_r_methods_take_part_in_a_comparison():
    adata = tc.studies.simulate_subjects(n_genes=150, rng=1)
    found = tc.studies.overlap(adata, ["moderated_f", "r.limma", "r.betr"], options={"replicate_key": None})
    assert found.calls["r.limma"].any()
    assert found.calls["r.limma"].equals(found.calls["moderated_f"])
    assert "lmFit" in found.ran["r.limma"]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("limma", {"spline_df": 4}, "from 1 to 3"),
        ("limma", {"spline_df": 2, "per_time": True}, "one of the two"),
        ("edger", {}, "needs counts"),
        ("betr", {"alpha": 2}, "between 0 and 1"),
        ("betr", {"implementation": "package", "covariance": "full"}, "no choice of covariance"),
        ("timecourse", {"paired": True}, "in both conditions"),
        ("pca_de", {"n_components": 5}, "Use fewer"),
        ("pca_de", {"n_components": "all"}, "cannot be used"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_stored(method, options, message):
    adata = study()
    with pytest.raises(tc.InputError, match=message):
        getattr(tc.r, method)(adata, **options)
    assert not adata.uns


@pytest.mark.parametrize("method", ["betr", "timecourse"])
def test_a_missed_visit_points_to_the_native_method(method):
    with pytest.raises(tc.InputError, match=r"miss a visit.*tc\.tl\.betr"):
        getattr(tc.r, method)(study(sheet().iloc[1:]))


def test_the_real_betr_package_ranks_genes_alike():
    if not tc.r.available("betr"):
        pytest.skip("betr is not installed")
    adata = tc.studies.simulate_paper(rng=1)
    tc.r.betr(adata, implementation="package")
    tc.tl.betr(adata)
    assert spearmanr(adata.varm["betr"]["score"], adata.varm["r_betr"]["score"]).statistic > 0.9
