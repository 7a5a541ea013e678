import os
import time
import warnings
from functools import partial

import anndata as ad
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tcbridge as tc
from tcbridge import parallel
from tcbridge.cli import main
from tcbridge.parallel import ordered_map

STUDY = {
    "scenario": partial(tc.studies.simulate_counts, n_genes=200),
    "methods": ["moderated_f", "betr"],
    "n_runs": 6,
    "progress": False,
}


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["here", "cores", "cluster"])
def place(request):
    if request.param == "cluster":
        return {"client": request.getfixturevalue("client")}
    return {"n_jobs": 1 if request.param == "here" else 2}


def test_values_and_warnings_come_back_in_order(place):
    def slow_first(item):
        time.sleep(0.05 * (4 - item))
        if item % 2:
            warnings.warn(f"odd {item}", tc.TcbridgeWarning, stacklevel=1)
        return item**2, os.getpid()

    with pytest.warns(tc.TcbridgeWarning) as caught:
        values, processes = zip(*ordered_map(slow_first, range(4), names="abcd", **place), strict=True)
    assert values == (0, 1, 4, 9)
    assert [str(warning.message) for warning in caught] == ["b: odd 1", "d: odd 3"]
    assert (os.getpid() in processes) == (place == {"n_jobs": 1})


def test_a_comparison_is_the_same_wherever_it_runs(place):
    expected, found = tc.studies.compare(**STUDY, n_jobs=1), tc.studies.compare(**STUDY, **place)
    for name in ("runs", "roc", "calibration"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), check_exact=True)


def test_only_long_work_moves_to_the_cores_and_shows_progress(monkeypatch, capsys):
    def process(seconds):
        time.sleep(seconds)
        return os.getpid()

    monkeypatch.setattr("joblib.effective_n_jobs", lambda n_jobs: 2)
    monkeypatch.setattr(parallel, "_STARTUP_SECONDS", 1e6)
    assert set(ordered_map(process, [0] * 5, progress="Work")) == {os.getpid()}
    assert not capsys.readouterr().err
    monkeypatch.setattr(parallel, "_STARTUP_SECONDS", 0.0)
    first, *rest = ordered_map(process, [0.01] * 5, progress="Work")
    assert first == os.getpid() not in rest
    assert "5/5" in capsys.readouterr().err


def test_an_error_keeps_its_type(place):
    def refuse(item):
        raise tc.InputError(f"item {item}")

    with pytest.raises(tc.InputError, match="item 0"):
        ordered_map(refuse, [0], **place)


def test_cell_types_of_a_lazy_atlas_on_a_cluster(client, tmp_path):
    cells = tc.studies.simulate_cells(n_genes=100)
    tc.io.write_h5ad(cells, tmp_path / "atlas.h5ad")
    lazy = ad.experimental.read_lazy(tmp_path / "atlas.h5ad")
    expected = tc.tl.by_cell_type(cells, method="moderated_f", n_jobs=1)
    found = tc.tl.by_cell_type(lazy, method="moderated_f", client=client)
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True, check_index_type=False)


def test_the_command_line_reaches_a_cluster(client, tmp_path):
    for name, flags in {"here": ["--jobs", "1"], "there": ["--scheduler", client.scheduler.address]}.items():
        arguments = ["--methods", "mb", "--runs", "2", "--genes", "100", "--out", str(tmp_path / name)]
        assert main(["compare", *arguments, *flags]) == 0
    assert (tmp_path / "here/runs.csv").read_bytes() == (tmp_path / "there/runs.csv").read_bytes()


def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    expected = tc.studies.compare(**STUDY, n_jobs=1)
    fatal_seed, mark, parent = expected.runs["seed"].iloc[6], tmp_path / "killed", os.getpid()

    def simulate(rng):
        if rng == fatal_seed and not mark.exists() and os.getpid() != parent:
            mark.touch()
            os._exit(1)
        return tc.studies.simulate_counts(n_genes=200, rng=rng)

    found = tc.studies.compare(**STUDY | {"scenario": {"counts": simulate}}, client=client)
    assert mark.exists()
    pd.testing.assert_frame_equal(found.runs, expected.runs, check_exact=True)


@pytest.mark.parametrize("options", [{"n_jobs": 0}, {"client": "a cluster"}])
def test_bad_options_are_named(options):
    with pytest.raises(tc.InputError, match=next(iter(options))):
        ordered_map(abs, [1], **options)


def test_own_functions_and_open_files_stay_in_this_process(monkeypatch, tmp_path):
    monkeypatch.setattr(parallel, "_STARTUP_SECONDS", 0.0)
    monkeypatch.setattr("joblib.effective_n_jobs", lambda n_jobs: 2)
    seen = []

    def counting(adata):
        seen.append(adata.n_vars)
        return adata.X[0]

    tc.studies.compare(**STUDY | {"methods": counting})
    assert seen == [200] * 6
    tc.io.write_h5ad(tc.studies.simulate_paper(n_genes=100), tmp_path / "real.h5ad")
    backed = tc.read(tmp_path / "real.h5ad", backed=True)
    found = tc.studies.compare(**STUDY | {"scenario": partial(tc.studies.spike_in, backed), "methods": "mb"})
    backed.file.close()
    assert found.runs["auc"].nunique() > 1


def test_a_scheduler_that_does_not_answer_is_a_mistake(monkeypatch, tmp_path, capsys):
    def time_out(address):
        raise OSError("Timed out")

    monkeypatch.setattr("distributed.Client", time_out)
    assert main(["compare", "--out", str(tmp_path), "--scheduler", "mocked"]) == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err
