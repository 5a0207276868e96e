"""Panoramics that say little or nothing of their scale."""

import io
from functools import cache

import cv2

from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic

MM_PER_PX = 0.12


@cache
def _phantom(width_mm):
    return draw_panoramic(width_mm, mm_per_px=MM_PER_PX)


def bare_png(width_mm=3.6):
    return cv2.imencode(".png", _phantom(width_mm).pixels)[1].tobytes()


def dicom_without_magnification(width_mm=3.6, **attributes):
    """The unit magnified by 1.25."""
    dataset, file = panoramic_dataset(_phantom(width_mm)), io.BytesIO()
    del dataset.EstimatedRadiographicMagnificationFactor
    dataset.update(attributes)
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
