"""Clocks, with no imports beyond the standard library."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

T = TypeVar("T")


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def milliseconds(job: Callable[[T], object], items: Iterable[T]) -> list[float]:
    """For each item but the first, which warms up."""
    return [1000 * seconds(partial(job, item)) for item in items][1:]


def median(job: Callable[[T], object], items: Iterable[T]) -> float:
    return statistics.median(milliseconds(job, items))
