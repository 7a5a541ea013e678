"""Methods side by side, on studies whose truth is known."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import anndata as ad
import numpy as np
import pandas as pd

from ..checks import Seed, as_generator, require_count, require_number
from ..errors import InputError, require_choice
from ..parallel import ordered_map
from ..stats.typing import Bools, Floats
from ._comparison import Comparison, mean_and_error
from ._methods import Contestant, Methods, contestants
from ._paper import simulate_paper
from ._scoring import as_truth, count_calls, read_curve, roc_curve
from ._simulate import simulate_counts, simulate_subjects

Scenario: TypeAlias = str | Callable[..., ad.AnnData] | ad.AnnData

SIMULATORS: dict[str, Callable[..., ad.AnnData]] = {
    "paper": simulate_paper,
    "subjects": simulate_subjects,
    "counts": simulate_counts,
}
MAX_RUNS = 100_000
# Finest at low rates, where lists of genes are cut.
_FALSE_POSITIVE_RATES = np.r_[0:20:1, 20:200:5, 200:1001:20] / 1000
_CLAIMED_RATES = np.array([0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2])


@dataclass(frozen=True)
class _Scores:
    """One method in one run."""

    measures: dict[str, float]
    tpr: Floats
    observed: Floats
    ran: str


def compare(
    scenario: Scenario | Mapping[Any, Scenario],
    methods: Methods,
    *,
    n_runs: int = 10,
    options: Mapping[str, Any] | None = None,
    fpr: float = 0.05,
    fdr: float = 0.05,
    rank_by: Literal["score", "pvalue"] = "score",
    rng: Seed = 0,
    client: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Run several methods on the same simulated studies, and score them against the truth.

    Parameters
    ----------
    scenario
        `"paper"`, `"subjects"` or `"counts"`; a function that takes `rng=` and returns an AnnData with
        `var["is_de"]`, such as `functools.partial(spike_in, adata)`; or such an AnnData, which is run once.
        A dict from label to scenario runs several, on the same seeds.
    methods
        A list, or a dict from label to method. A method is a name (`"betr"`, `"r.limma"`), a function, or
        either in a pair with its options: `("betr", {"covariance": "full"})`. Your own function gets a copy
        of the study. It returns one score per gene, larger for stronger, or a table with `score`, `pvalue` or
        both; `qvalue` follows by Benjamini-Hochberg unless it is given. Genes left out or NaN rank last.
    n_runs
        Studies per scenario.
    options
        Options for every method that takes them, such as `{"replicate_key": None}`.
    fpr, fdr
        The false positive rate at which power is read, and the q-value below which a gene is called.
    rank_by
        The column that orders genes for the ROC curve. With missing values `"pvalue"` is fairer. A method
        without p-values is ordered by its score.
    rng
        Fixes each run's seed. More runs extend the same sequence.
    client, n_jobs
        A `dask.distributed.Client`, or a number of local processes. By default long work moves to all cores,
        unless it calls your own functions. The results are the same wherever they run.
    progress
        Show a progress bar on long work.
    """
    require_count("n_runs", n_runs, 1, MAX_RUNS)
    require_number("fpr", fpr, 0, 1)
    require_number("fdr", fdr, 0, 1)
    require_choice("rank_by", rank_by, ("score", "pvalue"))
    shared = dict(options or {})
    entrants, sources = contestants(methods, shared), _sources(scenario)
    seeds = as_generator(rng).integers(2**32, size=n_runs).tolist()
    tasks = [
        (label, number, seed)
        for label, source in sources.items()
        for number, seed in enumerate(seeds[:1] if isinstance(source, ad.AnnData) else seeds)
    ]
    if n_jobs is None and not all(map(_can_move, [*sources.values(), *(e.function for e in entrants)])):
        n_jobs = 1
    scored = ordered_map(
        partial(_run, sources, entrants, shared, partial(_score, fpr=fpr, fdr=fdr, rank_by=rank_by)),
        tasks,
        client=client,
        n_jobs=n_jobs,
        progress="Runs" if progress else None,
    )
    scores = [score for run in scored for score in run]
    runs = pd.DataFrame(
        {"scenario": label, "method": entry.label, "run": number, "seed": seed}
        for label, number, seed in tasks
        for entry in entrants
    )
    return Comparison(
        runs=runs.join(pd.DataFrame(score.measures for score in scores)),
        roc=_mean_curve(runs, "fpr", _FALSE_POSITIVE_RATES, "tpr", [score.tpr for score in scores]),
        calibration=_mean_curve(runs, "claimed", _CLAIMED_RATES, "observed", [s.observed for s in scores]),
        ran={entry.label: score.ran for entry, score in zip(entrants, scored[0], strict=True)},
        fpr=fpr,
        fdr=fdr,
    )


def _can_move(part: Any) -> bool:
    """Whether it may go to another process unasked. Users' functions may keep state; open files stay."""
    if isinstance(part, partial):
        data = [value for value in (*part.args, *part.keywords.values()) if isinstance(value, ad.AnnData)]
        return all(map(_can_move, [part.func, *data]))
    if isinstance(part, ad.AnnData):
        return not part.isbacked
    return str(getattr(part, "__module__", "")).startswith("tcbridge.")


def _sources(scenario: Scenario | Mapping[Any, Scenario]) -> dict[Hashable, Any]:
    if not isinstance(scenario, Mapping):
        function = scenario.func if isinstance(scenario, partial) else scenario
        name = scenario if isinstance(scenario, str) else getattr(function, "__name__", "data")
        scenario = {name.removeprefix("simulate_").replace("<lambda>", "simulation"): scenario}
    if not scenario:
        raise InputError("The dict of scenarios is empty. Add one.")
    for source in scenario.values():
        if isinstance(source, str):
            require_choice("scenario", source, SIMULATORS)
        elif not (callable(source) or isinstance(source, ad.AnnData)):
            raise InputError(
                f"A {type(source).__name__} is no scenario. Give a name, a simulator or an AnnData."
            )
    return {label: SIMULATORS[s] if isinstance(s, str) else s for label, s in scenario.items()}


def _run(
    sources: Mapping[Hashable, Any],
    entrants: list[Contestant],
    shared: Mapping[str, Any],
    score: Callable[[Bools, pd.DataFrame, str], _Scores],
    task: tuple[Hashable, int, int],
) -> list[_Scores]:
    label, _, seed = task
    adata = sources[label] if isinstance(sources[label], ad.AnnData) else sources[label](rng=seed)
    if not (isinstance(adata, ad.AnnData) and "is_de" in adata.var):
        raise InputError(
            f"The scenario {label!r} gives no AnnData with the truth in var['is_de']. Add that column, or "
            "put known effects into your data with tc.studies.spike_in."
        )
    truth = as_truth(adata.var["is_de"])
    return [score(truth, *entry.run(adata, _known_options(adata) | dict(shared))) for entry in entrants]


def _known_options(adata: ad.AnnData) -> dict[str, Any]:
    """What a built-in simulator knows about its study."""
    if "simulation" not in adata.uns:
        return {}
    known = adata.uns["simulation"]
    return {"values": known["values"]} | ({"condition_key": None} if list(known["groups"]) == ["all"] else {})


def _score(truth: Bools, table: pd.DataFrame, ran: str, *, fpr: float, fdr: float, rank_by: str) -> _Scores:
    rates, levels = np.append(fpr, _FALSE_POSITIVE_RATES), np.append(fdr, _CLAIMED_RATES)
    area, tpr = np.nan, np.full(len(rates), np.nan)
    if truth.any() and not truth.all():
        by_pvalue = rank_by == "pvalue" and "pvalue" in table
        false, true = roc_curve(truth, -table["pvalue"] if by_pvalue else table["score"])
        area, tpr = float(np.trapezoid(true, false)), read_curve(false, true, rates)
    right, wrong = np.full((2, len(levels)), np.nan)
    if "qvalue" in table:
        right, wrong = count_calls(truth, table["qvalue"].to_numpy(), levels)
    fdp = wrong / np.maximum(right + wrong, 1)
    measures = {"auc": area, "power": tpr[0], "true_calls": right[0], "false_calls": wrong[0], "fdp": fdp[0]}
    return _Scores({name: float(value) for name, value in measures.items()}, tpr[1:], fdp[1:], ran)


def _mean_curve(runs: pd.DataFrame, x: str, grid: Floats, y: str, curves: list[Floats]) -> pd.DataFrame:
    """Average each method's curves over its runs, leaving out those that it cannot give."""
    points = runs[["scenario", "method"]].loc[runs.index.repeat(len(grid))]
    points = points.assign(**{x: np.tile(grid, len(runs)), y: np.concatenate(curves)})
    return mean_and_error(points.dropna(subset=y), ["scenario", "method", x], [y]).reset_index()
