"""The one timing rule. The peers' environment imports it too, and peers.R follows it."""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

T = TypeVar("T")

SLOW_SECONDS = 4.0
REPEAT_SECONDS = 1.5
MAX_REPEATS = 7


def timed(call: Callable[[], T], max_repeats: int = MAX_REPEATS) -> tuple[float, T]:
    """Return the median wall time after a warm-up, and the result. A slow first call is not repeated."""
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if times[0] > SLOW_SECONDS or len(times) > max_repeats or sum(times[1:]) > REPEAT_SECONDS:
            return median(times[1:] or times), result
