"""Runs a phantom through the analysis, so that no patient's job pays for imports or for loading models."""

import logging
from importlib import import_module

import cv2

from mandiscan.analysis import examine
from mandiscan.classify.catalogue import built_in_model
from mandiscan.options import Options
from mandiscan.phantoms.panoramic import draw_panoramic

log = logging.getLogger(__name__)


def warm_up() -> None:
    # The pools use the cores, one job each. Threads would also not survive the fork.
    cv2.setNumThreads(0)
    try:
        import_module("mandiscan.cbct.pipeline")
        built_in_model("cbct", None)
        phantom = draw_panoramic(mm_per_px=0.16)
        examine([cv2.imencode(".png", phantom.pixels)[1].tobytes()], Options(mm_per_px=phantom.mm_per_px))
    except Exception:
        log.exception("warm-up failed")
