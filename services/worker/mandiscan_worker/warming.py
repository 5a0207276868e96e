"""Runs a phantom through the work, so that no patient's job pays for imports, models or fresh memory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from importlib import import_module

import cv2

from mandiscan.analysis import Examination, examine
from mandiscan.classifiers.catalogue import built_in_model
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reports.dicom.sr import render_sr
from mandiscan.reports.pdf import render_pdf
from mandiscan.reports.subject import Subject
from mandiscan.schemas.options import Options

log = logging.getLogger(__name__)

MM_PER_PX = 0.12


@contextmanager
def _best_effort() -> Iterator[None]:
    """What is broken for one kind of job must not keep the others from running."""
    try:
        yield
    except Exception:
        log.exception("warm-up failed")


@cache
def _phantom_png() -> bytes:
    return cv2.imencode(".png", draw_panoramic(mm_per_px=MM_PER_PX).pixels)[1].tobytes()


def _examine_phantom() -> Examination:
    return examine([_phantom_png()], Options(mm_per_px=MM_PER_PX))


@cache
def _phantom_report() -> Subject:
    found = _examine_phantom()
    return Subject("0" * 32, datetime.now(UTC), found.header, found.result)


@_best_effort()
def warm_up() -> None:
    """Before any fork, so nothing here may start a thread."""
    cv2.setNumThreads(0)  # the pools use the cores, one job each
    render_sr(_phantom_report())
    import_module("mandiscan.cbct.pipeline")
    built_in_model("cbct", None)


@_best_effort()
def warm_child(queue: str) -> None:
    """What a fork does not inherit: pages of its own to write to, and the typesetter's threads."""
    if queue == "panoramic":
        _examine_phantom()
    elif queue == "reports":
        render_pdf(_phantom_report(), None)
