"""Results that a release stored must open, whole, in every later one."""

from pathlib import Path

import pandas as pd
import pytest

import tcbridge as tc

STORED = Path(__file__).parent / "stored"
TOP_GENES = pd.read_csv(STORED / "format_1_top_genes.csv", index_col=["key", "gene"])


@pytest.fixture(params=["as stored", "saved again"])
def adata(request, tmp_path):
    stored = tc.read(STORED / "format_1.h5ad")
    if request.param == "as stored":
        return stored
    tc.io.write_h5ad(stored, tmp_path / "again.h5ad")
    return tc.read(tmp_path / "again.h5ad")


def assert_equal(found, expected):
    pd.testing.assert_frame_equal(
        found, expected, check_dtype=False, check_index_type=False, check_categorical=False
    )


def test_every_result_opens(adata, tmp_path):
    for key in TOP_GENES.index.unique("key"):
        assert_equal(
            tc.get.results(adata, key)[["score", "status"]].head(3).astype({"status": str}),
            TOP_GENES.loc[key],
        )
        assert "reference control" in tc.get.design(adata, key)
        tc.report.write(adata, tmp_path / "report.html", key)
        assert TOP_GENES.loc[key].index[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_curves_patterns_and_clusters_open(adata):
    expected, results = pd.read_csv(STORED / "format_1_effects.csv"), tc.get.results(adata)
    assert_equal(tc.get.effects(adata, genes=expected["gene"][0]), expected)
    patterns = tc.get.patterns(adata).set_index("gene")
    assert patterns["pattern"][results.index].tolist() == results["pattern"].tolist()
    assert results["cluster"].notna().sum() == (results["qvalue"] < 0.05).sum() > 0
