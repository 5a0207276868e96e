"""Run one function over many inputs, on all cores."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from mandiscan.runtime.logs import silence_parsers
from mandiscan.runtime.memory import keep_freed_memory

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_DEFAULT_WORKERS = 8  # each may hold a scan of a gigabyte


def in_parallel(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    progress: bool = False,
    on_crash: Callable[[Item], Outcome] | None = None,
) -> Iterator[Outcome]:
    """Yield `function(item)` for each item, in order. One item or one worker needs no other process.

    `function` must be importable by name. `progress` shows a bar on a terminal. If an item kills its
    process, as a decoder may on a damaged file, `on_crash` gives its outcome and the others carry on.
    """
    workers = min(workers or default_workers(), len(items))
    outcomes = _pooled(function, items, workers, on_crash) if workers > 1 else map(function, items)
    return with_progress(outcomes, len(items)) if progress else outcomes


def with_progress(outcomes: Iterator[Outcome], total: int) -> Iterator[Outcome]:
    """Count the outcomes on a bar, which makes way for whatever is printed about each."""
    if total < 2:
        yield from outcomes
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="input", disable=None, leave=False) as bar:
        for outcome in outcomes:
            bar.update()
            bar.clear()
            yield outcome
            bar.refresh()


def _pooled(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    workers: int,
    on_crash: Callable[[Item], Outcome] | None,
) -> Iterator[Outcome]:
    done = 0
    while done < len(items):
        # A fork would copy OpenCV's and BLAS's locks without their threads.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_worker)
        try:
            futures = deque(pool.submit(function, item) for item in items[done:])
            while futures:
                yield futures.popleft().result()
                done += 1
        except BrokenExecutor:
            if on_crash is None:
                raise
            # Any running item may be the culprit, so the first is tried alone.
            if len(items) == 1:
                yield on_crash(items[0])
            else:
                yield from _pooled(function, [items[done]], 1, on_crash)
            done += 1
        finally:
            pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the parent's to report
    silence_parsers()
    keep_freed_memory()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_DEFAULT_WORKERS)
