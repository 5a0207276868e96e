"""The paper's segmentation steps, on the jaw as seen from above rather than on each slice."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array, scaling
from mandiscan.cbct.mandible.segment import Mandible

PLAN_MM = np.array([[-75, -20], [75, 100]])  # the plan's corners as [left, back]; its pixels are 1 mm
BODY_HEIGHTS_MM = range(-4, 23, 2)  # over the lower border: the body, without the teeth
CLOSING_MM = 5  # a wider disc would fill the curve of the chin
SMALLEST_MM2 = 60  # less than a centimetre of the narrowest jaw


def plan_of(mandible: Mandible) -> Array:
    """(back, left): where the body is, at any height."""
    width, depth = np.ptp(PLAN_MM, axis=0)
    to_jaw_mm = scaling(2, (BODY_HEIGHTS_MM[0], *PLAN_MM[0, ::-1] + 0.5))[[2, 1, 0, 3]]
    shape = (len(BODY_HEIGHTS_MM), depth // 2, width // 2)
    mask = mandible.mask.thickened().resampled(mandible.to_patient_mm @ to_jaw_mm, shape, outside=0)
    return area_opening(closing(adaptive_threshold(cv2.resize(mask.voxels.max(axis=0), (width, depth)))))


def adaptive_threshold(likelihood: Array) -> Array:
    """At half of the peak, which is lower in a thin stack."""
    return np.asarray(likelihood > max(likelihood.max(), 0.8) / 2)


def closing(mask: Array) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (CLOSING_MM, CLOSING_MM))
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc) > 0


def area_opening(mask: Array) -> Array:
    """The paper keeps only the largest component, but a defect can cut the jaw in two."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.asarray(mask & (stats[np.asarray(pieces, int), cv2.CC_STAT_AREA] >= SMALLEST_MM2))
