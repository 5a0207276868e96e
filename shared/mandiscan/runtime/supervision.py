"""Runs named parts as child processes, restarts any that dies, and stops them all together."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess

from billiard.util import set_pdeathsig

from mandiscan.runtime.logs import fields

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A part that keeps dying is started no more often than this.
RESTART_S = 1
TICK_S = 0.05


class CouldNotStart(Exception):
    pass


def end_with(parent: int) -> None:
    """For a child process: it must not outlive its parent, which may have died already."""
    with suppress(OSError):  # Linux only
        set_pdeathsig(signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def start(name: str, part: Callable[[], object]) -> BaseProcess:
    """Fork a part. It leads a process group, so that Ctrl-C reaches only us and we choose the order."""
    parent = os.getpid()

    def run() -> None:
        os.setpgid(0, 0)
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.SIG_DFL)
        end_with(parent)
        try:
            part()
        except Exception:
            log.exception("part failed", extra=fields(part=name))
            raise SystemExit(1) from None

    process = multiprocessing.get_context("fork").Process(target=run, name=name)
    process.start()
    log.info("part started", extra=fields(part=name, pid=process.pid))
    return process


def stop(processes: list[BaseProcess], within_s: float) -> None:
    deadline = time.monotonic() + within_s
    for process in processes:
        process.terminate()
    for process in processes:
        while process.is_alive() and time.monotonic() < deadline:
            time.sleep(TICK_S)
        _kill_group(process)


def _kill_group(process: BaseProcess) -> None:
    assert process.pid
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()


def supervise(
    parts: Mapping[str, Callable[[], object]],
    *,
    grace_s: float,
    stop_last: str | None = None,
    came_up: Callable[[], bool] = lambda: True,
) -> None:
    """Return after SIGINT, SIGTERM or SIGHUP. A part that fails before `came_up` is true stops everything."""
    stopping: list[int] = []
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # respect nohup
            signal.signal(number, lambda number, _: stopping.append(number))
    running: dict[str, BaseProcess] = {}
    started_at = dict.fromkeys(parts, -float("inf"))
    up = False
    try:
        while not stopping:
            for name in parts:
                if name not in running and time.monotonic() - started_at[name] > RESTART_S:
                    running[name], started_at[name] = start(name, parts[name]), time.monotonic()
            up = up or came_up()
            time.sleep(4 * TICK_S if up else TICK_S)
            for name, process in list(running.items()):
                if not process.is_alive():
                    _kill_group(running.pop(name))
                    if not up and (process.exitcode or 0) > 0:
                        raise CouldNotStart(f"The part `{name}` could not start. Its log is above.")
                    log.warning("part died", extra=fields(part=name, exit_code=process.exitcode))
    finally:
        stop([process for name, process in running.items() if name != stop_last], grace_s)
        stop([process for name, process in running.items() if name == stop_last], grace_s)
