"""Phantom panoramics, drawn once, and a way to measure an array."""

from functools import cache

from mandiscan.panoramic.pipeline import analyse_radiograph
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.header import Patient
from mandiscan.schemas.options import Options

phantom = cache(draw_panoramic)


def measure(pixels, *, pixel_aspect=1.0, **options):
    options = Options(**{"mm_per_px": 0.08} | options)
    return analyse_radiograph(Radiograph(pixels, pixel_aspect), Patient(age=67, sex="F"), options)


def warning_codes(result):
    return {warning.code for warning in result.warnings}
