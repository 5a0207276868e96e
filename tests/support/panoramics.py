"""Phantom panoramics, drawn once, and a way to measure an array."""

from functools import cache

from mandiscan.judging.judge import judge
from mandiscan.panoramic.pipeline import measure_radiograph
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.header import Patient
from mandiscan.schemas.options import Options

phantom = cache(draw_panoramic)


def measure(pixels, *, pixel_aspect=1.0, **options):
    options = Options(**{"mm_per_px": 0.08} | options)
    return judge(measure_radiograph(Radiograph(pixels, pixel_aspect), options), Patient(age=67, sex="F"))


def warning_codes(result):
    return {warning.code for warning in result.warnings}
