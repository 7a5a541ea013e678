"""An ordered map with progress: on a Dask cluster, on the local cores, or in this process."""

from __future__ import annotations

import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from .errors import InputError, warn

Item = TypeVar("Item")
Value = TypeVar("Value")
_Warnings = list[tuple[str, type[Warning]]]

_STARTUP_SECONDS = 3.0
"""About what a new process needs for its imports. Shorter work shows no progress either."""


def ordered_map(
    function: Callable[[Item], Value],
    items: Sequence[Item],
    *,
    client: Any = None,
    n_jobs: int | None = None,
    progress: str | None = None,
    names: Sequence[str] | None = None,
) -> list[Value]:
    """Return `[function(item) for item in items]`, with the same values and warnings wherever it runs.

    Parameters
    ----------
    client
        A `dask.distributed.Client`. Dask runs the items of a lost worker again.
    n_jobs
        Without a client, the number of local processes; -1 is one per core. By default the work starts in
        this process, and moves to all cores once it proves long enough.
    progress
        The label of the progress bar, or None for no bar.
    names
        What to call each item in its warnings. A repeated warning is given once.
    """
    from tqdm import tqdm

    if not (n_jobs is None or (isinstance(n_jobs, int) and (n_jobs > 0 or n_jobs == -1))):
        raise InputError(f"n_jobs={n_jobs!r} is no number of processes. Use 1 or more, or -1 for all cores.")
    if not (client is None or hasattr(client, "scheduler_info")):
        raise InputError(f"client must be a dask.distributed.Client, not {type(client).__name__}. Pass one.")
    task = partial(_call, function)
    source = _locally(task, items, n_jobs) if client is None else _on_cluster(task, items, client)
    values: list[Value] = []
    caught: _Warnings = []
    bar = tqdm(
        total=len(items), desc=progress, disable=progress is None, delay=_STARTUP_SECONDS, mininterval=1
    )
    with closing(source), bar:
        for value, messages in source:
            prefix = "" if names is None else f"{names[len(values)]}: "
            caught += [(prefix + message, category) for message, category in messages]
            values.append(value)
            bar.update()
    for message, category in dict.fromkeys(caught):
        warn(message, category)
    return values


def _locally(task: Callable[[Item], Any], items: Sequence[Item], n_jobs: int | None) -> Any:
    done, fastest, start = 0, math.inf, time.perf_counter()
    while done < len(items) and n_jobs in (None, 1):
        before = time.perf_counter()
        yield task(items[done])
        done, now = done + 1, time.perf_counter()
        fastest, left = min(fastest, now - before), len(items) - done
        # The first item also pays for imports, so a short start says little.
        if n_jobs is None and now - start > _STARTUP_SECONDS and fastest * (left - 1) > 3 * _STARTUP_SECONDS:
            n_jobs = -1
    if done < len(items):
        import joblib

        processes = min(joblib.effective_n_jobs(n_jobs), len(items) - done)
        yield from joblib.Parallel(processes, return_as="generator", max_nbytes=None)(
            joblib.delayed(task)(item) for item in items[done:]
        )


def _on_cluster(task: Callable[[Item], Any], items: Sequence[Item], client: Any) -> Any:
    import dask

    # The data travel in the graph, once. Scattered data would be lost with the worker that holds them.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        shared = client.submit(lambda: task, pure=False)
        futures = client.map(_apply, [shared] * len(items), list(items), pure=False)
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel([shared, *futures])


def _apply(task: Callable[[Item], Value], item: Item) -> Value:
    return task(item)


def _call(function: Callable[[Item], Value], item: Item) -> tuple[Value, _Warnings]:
    with _SETTINGS.applied() as caught:
        return function(item), caught


class _TaskSettings:
    """One BLAS thread, so that sums are taken in one order everywhere, and warnings kept per task.

    Both settings are global to a process, and a Dask worker runs tasks in threads. So the first task to
    start applies them, and the last to end restores them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._caught: dict[int, _Warnings] = {}

    @contextmanager
    def applied(self) -> Iterator[_Warnings]:
        thread = threading.get_ident()
        if thread in self._caught:  # a map within a task: its warnings go to that task
            yield []
            return
        with self._lock:
            if not self._caught:
                self._apply()
            self._caught[thread] = []
        try:
            yield self._caught[thread]
        finally:
            with self._lock:
                del self._caught[thread]
                if not self._caught:
                    self._undo.close()

    def _apply(self) -> None:
        from threadpoolctl import threadpool_limits

        self._undo.enter_context(threadpool_limits(1, "blas"))
        self._undo.enter_context(warnings.catch_warnings(action="always"))
        show = warnings.showwarning

        def keep(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            if (caught := self._caught.get(threading.get_ident())) is None:
                show(message, category, *place, **more)
            else:
                caught.append((str(message), category))

        warnings.showwarning = keep


_SETTINGS = _TaskSettings()
