from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import sheet, study
from hypothesis import given
from hypothesis import strategies as st

import tcbridge as tc
from tcbridge.studies import simulate_counts, simulate_demo, simulate_paper, simulate_subjects, spike_in


def real_logs(n_samples=42, n_genes=400):
    matrix = np.random.default_rng(1).normal(np.linspace(4, 12, n_genes), 0.01, (n_samples, n_genes))
    return study(pd.DataFrame(index=[f"s{i}" for i in range(n_samples)]), matrix=matrix)


def shifts(adata):
    """Each sample's true shift, rebuilt from the public long table."""
    truth = tc.studies.true_effects(adata).pivot(index=["group", "time"], columns="gene", values="true_lfc")
    cells = pd.MultiIndex.from_arrays([adata.obs["condition"].astype(str), adata.obs["time"]])
    return truth.reindex(cells, fill_value=0)[adata.var_names].to_numpy()


@pytest.mark.parametrize(
    "simulate",
    [simulate_paper, simulate_subjects, simulate_counts, simulate_demo, partial(spike_in, real_logs())],
)
def test_a_seed_fixes_the_study_and_it_survives_h5ad(simulate, tmp_path):
    first, again, other = (simulate(n_genes=200, rng=seed) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.X, again.X)
    assert not np.array_equal(first.X, other.X)
    tc.io.write_h5ad(first, tmp_path / "study.h5ad")
    stored = tc.read(tmp_path / "study.h5ad")[:, 50:]
    changed = tc.studies.true_effects(stored).query("true_lfc != 0")["gene"]
    assert set(changed) == set(stored.var_names[stored.var["is_de"]]) != set()


def test_the_paper_scenario():
    adata = simulate_paper()
    assert adata.shape == (24, 2000)
    assert (pd.crosstab(adata.obs["condition"], adata.obs["time"]) == 3).all(axis=None)
    curves = adata.varm["true_lfc"][adata.var["is_de"]]
    assert len(curves) == 100
    assert {tuple(row) for row in (curves != 0).astype(int)} == {(1, 1, 1, 0), (0, 1, 1, 1), (1, 1, 1, 1)}
    assert 1.5 <= 2 ** abs(curves[:, 1]).min() < 2 ** abs(curves[:, 1]).max() <= 3
    assert 30 < (curves[:, 1] > 0).sum() < 70
    noise = adata.X - shifts(adata)
    assert np.std(noise[12:] - noise[:12]) == pytest.approx(1.26, rel=0.02)


def test_the_paper_recipe_copies_a_real_control_arm_with_its_missed_visit():
    base = study(sheet(["wt"], (0, 1, 5, 9, 20), 2).iloc[1:], n_genes=500)
    adata = simulate_paper(base[::-1], n_genes=100, noise_sd=0, durations=2)
    control, treated = (adata[adata.obs["condition"] == arm] for arm in ("control", "treated"))
    np.testing.assert_array_equal(control.X, base[:, adata.var_names].X)
    np.testing.assert_array_equal(treated.obs["time"], base.obs["time"])
    np.testing.assert_allclose(treated.X - control.X, shifts(adata)[9:], atol=1e-12)
    assert set(np.count_nonzero(adata.varm["true_lfc"], axis=1)) == {0, 2}


def test_the_subjects_scenario_has_the_stated_variances():
    adata = simulate_subjects(n_genes=6000, n_replicates=30)
    assert adata.var["is_de"].sum() == 600
    assert set(np.count_nonzero(adata.varm["true_lfc"], axis=1)) == {0, 2, 3, 4}
    noise = (adata.X - shifts(adata)).reshape(60, 4, -1)
    within = noise.var(axis=1, ddof=1).mean(axis=0)
    between = noise.mean(axis=1).var(axis=0, ddof=1) - within / 4
    assert np.mean(1 / within) == pytest.approx(1 / 0.35**2, rel=0.04)
    assert np.mean(between / (between + within)) == pytest.approx(1.2 / 3.7, abs=0.015)


def test_tails_serial_correlation_and_gaps():
    def steps(**options):
        noise = simulate_subjects(n_genes=300, times=40, changed=0, **options).X.reshape(6, 40, -1)
        return np.diff(noise, axis=1)

    plain = steps()
    assert np.median(steps(autocorrelation=0.6).var(axis=(0, 1)) / plain.var(axis=(0, 1))) == pytest.approx(
        0.4, abs=0.03
    )
    heavy = steps(tail_df=3)
    assert np.mean((heavy / heavy.std(axis=(0, 1))) ** 4) > 5 > np.mean((plain / plain.std(axis=(0, 1))) ** 4)
    assert np.isnan(simulate_subjects(missing=0.2).X).mean() == pytest.approx(0.2, abs=0.01)


@given(
    st.integers(1, 4),
    st.integers(2, 7),
    st.integers(1, 3),
    st.sampled_from(["followed", "shared", "independent"]),
)
def test_any_layout_has_the_asked_size_and_a_consistent_truth(n_conditions, times, n_replicates, sampling):
    adata = simulate_counts(
        n_genes=50, n_conditions=n_conditions, times=times, n_replicates=n_replicates, sampling=sampling
    )
    subjects = {"followed": n_conditions, "shared": 1, "independent": n_conditions * times}[sampling]
    assert adata.n_obs == n_conditions * times * n_replicates
    assert adata.obs["replicate"].nunique() == subjects * n_replicates
    assert adata.var["is_de"].sum() == 5
    assert n_conditions > 1 or not adata.varm["true_lfc"][:, 0].any()


@pytest.mark.parametrize("spiked", [False, True])
def test_counts_change_by_the_true_fold(spiked):
    options = {"n_genes": 300, "n_replicates": 100, "times": 2, "sampling": "independent"}
    if spiked:
        adata = spike_in(
            simulate_counts(changed=0, **options), "spike", n_replicates=100, times=2, changed=0.3
        )
    else:
        adata = simulate_counts(changed=0.3, **options)
    assert adata.X.dtype.kind == "i"
    bright = adata.X.mean(axis=0) > 30
    means = adata.X[:, bright].reshape(2, 100, 2, -1).mean(axis=1)
    observed, truth = np.log2(means[1] / means[0]).T, adata.varm["true_lfc"][bright]
    assert np.polyfit(truth.ravel(), observed.ravel(), 1)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("scenario", "n_changed", "lengths", "scale"),
    [("null", 0, set(), 0), ("sustained", 5, {3, 4}, 0.5), ("spike", 5, {1}, 1)],
)
def test_spike_in_adds_exactly_the_truth_to_bright_genes(scenario, n_changed, lengths, scale):
    real = real_logs()
    before = real.X.copy()
    adata = spike_in(real, scenario, n_genes=100, brightest=200)
    assert adata.shape == (24, 100)
    assert adata.obs["source"].is_unique
    assert set(adata.var_names) <= set(real.var_names[200:])
    np.testing.assert_allclose(
        adata.X - real[adata.obs["source"].to_numpy(), adata.var_names].X, shifts(adata), atol=1e-12
    )
    curves = adata.varm["true_lfc"][adata.var["is_de"]]
    assert len(curves) == n_changed
    assert set(np.count_nonzero(curves, axis=1)) <= lengths
    assert all(scale * np.log2(1.5) <= size <= scale * np.log2(3) for size in abs(curves).max(axis=1))
    np.testing.assert_array_equal(real.X, before)


def test_the_demo_has_every_pattern():
    adata = simulate_demo(n_genes=1000)
    assert adata.var["true_pattern"].notna().equals(adata.var["is_de"])
    peaks = pd.Series(abs(adata.varm["true_lfc"]).argmax(axis=1)).groupby(
        adata.var["true_pattern"].to_numpy()
    )
    assert peaks.max()["transient"] <= 3 < peaks.min()["delayed"]
    assert peaks.ngroups == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate_paper(durations=5), "durations=5.*1 to 4"),
        (lambda: simulate_paper(durations=[]), "durations="),
        (lambda: simulate_paper(study()), "several conditions"),
        (lambda: simulate_paper(7), "rng="),
        (lambda: simulate_subjects(n_genes=10**12), "n_genes="),
        (lambda: simulate_subjects(times=[3, 1]), "rising"),
        (lambda: simulate_subjects(rng=-1), "rng=-1"),
        (lambda: simulate_counts(changed=2), "changed=2"),
        (lambda: spike_in(real_logs(10)), "need 24 samples, but there are 10"),
        (lambda: tc.studies.true_effects(study()), "no true curves"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises(tc.InputError, match=message):
        call()
