import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import tcbridge as tc

TYPES = ["B cell", "Monocyte", "T cell"]


@pytest.fixture(scope="module")
def cells():
    return tc.studies.simulate_cells(n_genes=200)


def run(adata, **options):
    return tc.tl.by_cell_type(adata, **{"method": "moderated_f", "progress": False, "n_jobs": 1} | options)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found.summary.fillna({"n_cells": expected.summary["n_cells"]}), expected.summary
    )
    assert list(found.table.index) == list(expected.table.index)
    np.testing.assert_allclose(found.table["pvalue"], expected.table["pvalue"], rtol=1e-9)


def test_each_type_is_the_method_on_its_own_sums(cells):
    found = run(cells)
    chosen = cells[cells.obs["cell_type"] == "T cell"]
    sums = chosen.to_df().groupby(chosen.obs["sample"], observed=True).sum()
    samples = ad.AnnData(
        sums.to_numpy(),
        obs=chosen.obs.drop_duplicates("sample").set_index("sample").loc[sums.index].rename(index=str),
        var=cells.var,
    )
    tc.tl.moderated_f(samples)
    expected, table = tc.get.results(samples), found.table.query("cell_type == 'T cell'")
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table["qvalue"], expected["qvalue"], rtol=1e-9)
    assert found.summary.loc["T cell"].tolist()[:2] == [24, chosen.n_obs]
    assert tc.get.results(found.adatas["T cell"]).index[0] == expected.index[0]
    assert not cells.uns


def test_the_default_method_finds_the_types_that_respond(cells):
    found = tc.tl.by_cell_type(cells, progress=False, n_jobs=1)
    calls = found.table.query("qvalue_all < 0.05")
    right = [cells.varm["is_de"].loc[gene, label] for gene, label in calls["cell_type"].items()]
    assert sum(right) >= 8
    assert np.mean(right) >= 0.8
    assert found.summary.loc["B cell", "calls"] <= 1


def test_cells_never_count_as_replicates(cells):
    with pytest.raises(tc.InputError, match="Cells are not replicates"):
        run(cells, replicate_key=None)
    assert set(run(cells, replicate_key=None, sample_key="sample").summary["n_samples"]) == {24}
    assert set(run(cells, method="pca_de", n_components=1).summary["n_samples"]) == {8}
    barcodes = cells.copy()
    barcodes.obs["replicate"] = barcodes.obs_names
    with pytest.raises(tc.InputError, match="not single cells"):
        run(barcodes)


def test_untestable_types_are_reported_and_the_rest_go_on(cells):
    mixed = cells.copy()
    types = mixed.obs["cell_type"].astype(str)
    types[(types == "T cell") & (mixed.obs["condition"] == "treated") & (np.arange(len(types)) % 2 == 0)] = (
        "Induced"
    )
    types.iloc[:3] = "Rare"
    mixed.obs["cell_type"] = types
    with pytest.warns(tc.TcbridgeWarning) as caught:
        found = run(mixed)
    assert sum("was not tested" in str(warning.message) for warning in caught) == 2
    assert list(found.adatas) == TYPES
    assert "only one condition" in found.summary.loc["Induced", "status"]
    assert "enough cells" in found.summary.loc["Rare", "status"]
    with pytest.raises(tc.InputError, match=r"No cell type can be tested.*no replicates"):
        run(cells[cells.obs["replicate"].isin(["control_1", "treated_1"])])


def test_a_type_gets_no_reference_or_baseline_of_its_own(cells):
    other = cells[cells.obs["condition"] == "treated"].copy()
    other.obs = other.obs.assign(condition="other", replicate=other.obs["replicate"].astype(str) + "o")
    three = ad.concat([cells, other], index_unique="-")
    lost = "(cell_type == 'B cell' and condition == 'control')"
    lost += " or (cell_type == 'T cell' and condition == 'other' and time > 0)"
    with pytest.warns(tc.TcbridgeWarning, match="'B cell' was not tested. reference='control'"):
        found = run(three[~three.obs.eval(lost).to_numpy()])
    assert "baseline" not in tc.get.design(found.adatas["T cell"])
    assert found.summary.loc["T cell", "n_samples"] == 24


@pytest.mark.parametrize("library", ["decoupler", "scanpy", "tcbridge"])
@pytest.mark.parametrize("options", [{}, {"replicate_key": None}])
def test_aggregated_data_work_as_they_are(cells, library, options):
    gappy = cells[~((cells.obs["cell_type"] == "Monocyte") & (cells.obs["sample"] == "control_1_t2"))].copy()
    with warnings.catch_warnings(action="ignore"):
        if library == "decoupler":
            import decoupler

            sums = decoupler.pp.pseudobulk(gappy.copy(), sample_col="sample", groups_col="cell_type")
            assert not sums.X.any(axis=1).all()
        elif library == "scanpy":
            import scanpy

            grouped = gappy.copy()
            grouped.obs["time"] = grouped.obs["time"].astype("category")
            sums = scanpy.get.aggregate(grouped, ["replicate", "condition", "time", "cell_type"], "sum")
            assert sums.X is None
        else:
            sums = tc.pp.pseudobulk(gappy, sample_key="sample", cell_type_key="cell_type")
    assert_same(run(sums, **options), run(gappy, sample_key="sample", **options))


def test_backed_cells(cells, tmp_path):
    tc.io.write_h5ad(cells, tmp_path / "cells.h5ad")
    backed = tc.read(tmp_path / "cells.h5ad", backed=True)
    assert_same(run(backed), run(cells))
    backed.file.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_type_key": "cluster"}, "cell_type_key='cluster'"),
        ({"replicate_key": "donor"}, "replicate_key='donor'"),
        ({"reference": "mock"}, "^reference='mock'"),
        ({"method": lambda adata: None}, "options of the functions"),
        ({"paired": True}, "paired="),
        ({"values": "log"}, "values='log'"),
        ({"covariates": ["depth"]}, "differs between the cells"),
    ],
)
def test_mistakes_are_named_once(cells, options, message):
    measured = cells.copy()
    measured.obs["depth"] = pd.Series(np.arange(cells.n_obs), index=cells.obs_names)
    with pytest.raises(tc.InputError, match=message):
        run(measured, **options)
