from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import study
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tcbridge as tc
from tcbridge.studies import auc, compare, overlap, power

SMALL = partial(tc.studies.simulate_paper, n_genes=400)


def t_test(adata):
    treated = (adata.obs["condition"] == "treated").to_numpy()
    return {"pvalue": stats.ttest_ind(adata.X[treated], adata.X[~treated]).pvalue}


@pytest.fixture(scope="module")
def found():
    return compare(SMALL, ["moderated_f", "mb", t_test], n_runs=4, options={"values": "log"}, progress=False)


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([-np.inf, 0, 1, 2, np.inf, np.nan])), max_size=30))
def test_auc_counts_pairs_with_ties_as_half_and_untested_last(genes):
    truth, score = np.array([(True, 1), (False, 1), *genes]).T
    rank = np.nan_to_num(score, nan=-9, neginf=-5, posinf=5)
    pairs = np.sign(rank[truth == 1, None] - rank[truth == 0])
    assert auc(truth, score) == pytest.approx((pairs.mean() + 1) / 2, abs=1e-12)


@pytest.mark.r("pROC")
def test_auc_is_that_of_proc():
    from rpy2 import robjects

    rng = np.random.default_rng(0)
    truth = rng.random(500) < 0.2
    score = (rng.normal(size=500) + truth).round(1)
    in_r = robjects.r("function(y, x) as.numeric(pROC::auc(y, x, direction = '<', quiet = TRUE))")
    expected = in_r(robjects.IntVector(truth.astype(int).tolist()), robjects.FloatVector(score.tolist()))[0]
    assert auc(truth, score) == pytest.approx(expected, rel=1e-12)


def test_power_reads_steps_at_their_top_and_crosses_ties():
    truth, score = [1, 0, 1, 1, 0, 0, 1, 0], [8, 7, 6, 5, 4, 3, 2, 1]
    assert [power(truth, score, rate) for rate in (0, 0.2, 0.25, 0.74, 0.75, 1)] == [
        0.25,
        0.25,
        0.75,
        0.75,
        1,
        1,
    ]
    assert power(truth, np.zeros(8), 0.1) == pytest.approx(0.1)


def test_a_run_can_be_rebuilt_from_its_seed(found):
    row = found.runs.query("method == 't_test'").iloc[-1]
    adata = SMALL(rng=row["seed"])
    truth, pvalue = adata.var["is_de"].to_numpy(), t_test(adata)["pvalue"]
    called = stats.false_discovery_control(pvalue) < 0.05
    assert row["auc"] == pytest.approx(
        stats.mannwhitneyu(pvalue[~truth], pvalue[truth]).statistic / (20 * 380)
    )
    assert row["power"] == pytest.approx(np.mean(pvalue[truth] < np.sort(pvalue[~truth])[19]))
    assert (row["true_calls"], row["false_calls"]) == ((called & truth).sum(), (called & ~truth).sum())
    assert row["fdp"] == pytest.approx((called & ~truth).sum() / max(called.sum(), 1))


def test_means_errors_curves_and_paired_differences_agree_with_the_runs(found):
    powers = found.runs.pivot(index="run", columns="method", values="power")
    summary = found.summary.loc["paper"]
    assert list(summary.index) == ["moderated_f", "mb", "t_test"]
    assert summary.loc["t_test", "power_se"] == pytest.approx(stats.sem(powers["t_test"]))
    assert found.roc.query("fpr == 0.05")["tpr"].tolist() == pytest.approx(summary["power"].tolist())
    observed = found.calibration.query("claimed == 0.05")["observed"]
    assert observed.tolist() == pytest.approx(summary["fdp"].drop("mb").tolist())
    assert np.isnan(summary.loc["mb", "true_calls"])
    gain, paired = powers["t_test"] - powers["mb"], found.difference("mb").loc[("paper", "t_test")]
    assert (paired["power"], paired["power_se"]) == pytest.approx((gain.mean(), stats.sem(gain)))
    assert "t_test" in repr(found)


def test_every_form_of_method_gives_the_same_figures():
    def scores(adata):
        tc.tl.moderated_f(adata, trend=True)
        return tc.get.results(adata)["score"]  # best first, not in gene order

    def vandal(adata):
        adata.X[:] = 0
        return np.zeros(adata.n_vars)

    methods = {
        "vandal": vandal,
        "name": ("moderated_f", {"trend": True}),
        "function": (tc.tl.moderated_f, {"trend": True}),
        "partial": partial(tc.tl.moderated_f, trend=True),
        "stores": lambda adata: tc.tl.moderated_f(adata, trend=True, key_added="mine"),
        "copies": lambda adata: tc.tl.moderated_f(adata, trend=True, copy=True),
        "series": scores,
        "array": lambda adata: scores(adata)[adata.var_names].to_numpy(),
    }
    adata = SMALL()
    tc.tl.mb(adata)
    areas = compare(adata, methods).runs["auc"]
    assert areas.tolist() == [0.5, *[auc(adata.var["is_de"], scores(SMALL())[adata.var_names])] * 7]


def test_a_method_s_own_options_beat_the_shared_ones():
    seen = []

    def spy(adata, replicate_key="unset"):
        seen.append(replicate_key)
        return np.zeros(adata.n_vars)

    compare(SMALL, [spy, (spy, {"replicate_key": "own"}), t_test], n_runs=1, options={"replicate_key": None})
    assert seen == [None, "own"]


def test_null_and_single_series_scenarios():
    null = compare(
        partial(SMALL, changed=0), {"all": lambda adata: {"pvalue": np.zeros(adata.n_vars)}}, n_runs=2
    )
    assert null.summary[["false_calls", "fdp"]].iloc[0].tolist() == [400, 1]
    assert null.summary["auc"].isna().all()
    with pytest.raises(tc.InputError, match="changed and unchanged"):
        tc.pl.roc(null)
    series = partial(tc.studies.simulate_subjects, n_genes=300, n_conditions=1)
    assert compare(series, "moderated_f", n_runs=1).runs["auc"].item() > 0.85


@pytest.mark.r
def test_r_methods_go_by_name_and_say_what_ran():
    found = compare(
        SMALL, ["r.limma", "moderated_f"], n_runs=2, options={"replicate_key": None}, progress=False
    )
    assert found.difference("r.limma")[["auc", "true_calls"]].abs().max(axis=None) < 1e-12
    assert "limma 3." in found.ran["r.limma"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["deseq"]}, "method='deseq' is not known"),
        ({"methods": []}, "No method"),
        ({"methods": ["mb", "mb"]}, "Two methods"),
        ({"methods": ("mb", {"pared": True})}, "pared"),
        ({"methods": lambda adata: [1, 2]}, "2 rows"),
        ({"methods": lambda adata: None}, "returned no scores"),
        ({"methods": lambda adata: adata.var}, "no column 'score'"),
        ({"options": {"trend": True}}, "None of the methods takes trend="),
        ({"scenario": study()}, "is_de"),
        ({"scenario": partial(tc.studies.simulate_subjects, n_replicates=1)}, "'mb' cannot run"),
        ({"n_runs": 0}, "n_runs=0"),
        ({"rng": -1}, "rng=-1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(tc.InputError, match=message):
        compare(**{"scenario": SMALL, "methods": "mb", "n_runs": 1} | arguments)


def test_overlap_sizes_a_list_without_qvalues_by_the_others():
    def calling(genes):
        return lambda adata: pd.DataFrame({"score": 1.0, "qvalue": 0.001}, index=adata.var_names[genes])

    methods = {"a": calling(slice(0, 10)), "b": calling(slice(5, 25)), "c": lambda adata: -np.arange(300)}
    adata = study()
    found = overlap(adata, methods)
    assert found.summary["calls"].tolist() == [10, 20, 15]
    assert found.summary["unique"].tolist() == [0, 10, 0]
    assert found.summary.loc["b", "with c"] == 10
    assert (len(found.union), list(found.common)) == (25, ["g5", "g6", "g7", "g8", "g9"])
    with pytest.raises(tc.InputError, match="q-values"):
        overlap(adata, "mb")
    assert not adata.varm


def test_plots_draw_the_tables_under_users_labels(found):
    labels = ["moderated_f", "mb", "t_test"]
    ax = tc.pl.roc(found)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), found.roc.query("method == 'mb'")["tpr"])
    calibration = tc.pl.fdr_calibration(found)
    assert calibration.containers[1].lines[0].get_color() == ax.lines[2].get_color()

    scenarios = {length: partial(SMALL, durations=length) for length in (1, 4)}
    lasting = compare(scenarios, {r"_$\bad$": t_test}, n_runs=2)
    ax = tc.pl.power_by_duration(lasting)
    ax.figure.canvas.draw()
    short, long = ax.lines[0].get_ydata()
    assert [short, long] == lasting.summary["power"].tolist()
    assert long > short + 0.3
    with pytest.raises(tc.InputError, match="Use one of 1, 4"):
        tc.pl.roc(lasting)
    plt.close("all")
