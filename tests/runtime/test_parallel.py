import os
import signal
from concurrent.futures import BrokenExecutor

import pytest

from mandiscan.runtime.parallel import in_parallel


def test_outcomes_keep_the_order_of_the_items():
    assert list(in_parallel(abs, range(-50, 0), workers=2, progress=True)) == list(range(50, 0, -1))


def test_one_item_needs_no_other_process():
    assert list(in_parallel(lambda item: os.getpid(), ["only"], workers=4)) == [os.getpid()]


def test_an_item_that_kills_its_process_costs_only_itself():
    signals = [signal.SIGCHLD, signal.SIGKILL, signal.SIGCHLD, signal.SIGCHLD]
    outcomes = in_parallel(signal.raise_signal, signals, workers=2, on_crash=lambda item: "crashed")
    assert list(outcomes) == [None, "crashed", None, None]
    with pytest.raises(BrokenExecutor):
        list(in_parallel(signal.raise_signal, signals, workers=2))
