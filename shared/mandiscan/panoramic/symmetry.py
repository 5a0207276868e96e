"""Check an outline's tilt against the picture's own mirror symmetry.

A missed condyle or an uneven jaw tilts the outline, and that moves one site toward the chin.
"""

import cv2
import numpy as np

from mandiscan.panoramic.jaw import Jaw
from mandiscan.panoramic.networks import Array, with_local_contrast

DOUBTED_DEGREES = 5  # 99% of 609 real outlines tilt less
TRIALS = 9  # between level and the outline's tilt
SIZE_PX = 120  # the jaw's size, in the picture that is compared
# As shares of that size: the part that is mirrored, to each side and above the chin; how far it may slide.
REACH, HEIGHT, SLACK = 0.36, 0.62, 0.1


def symmetric_axis(picture: Array, jaw: Jaw) -> Array:
    """The axis about whose normal the jaw and teeth best mirror each other. `jaw` is in `picture`."""
    zoom = SIZE_PX / jaw.size_px
    small = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    _, detail = with_local_contrast(small / small.std(), (9, 9), 0.02)
    reach, height, slack = (round(SIZE_PX * share) for share in (REACH, HEIGHT, SLACK))
    across, up = np.meshgrid(np.arange(-reach - slack, reach + slack + 1), np.arange(height))

    def likeness(axis: Array) -> float:
        points = zoom * jaw.border_at(0) + across[..., None] * axis + up[..., None] * axis[::-1] * (1, -1)
        x, y = points.astype(np.float32).transpose(2, 0, 1)
        level = cv2.remap(detail, x, y, cv2.INTER_LINEAR)
        mirrored = cv2.flip(level[:, 2 * slack : -2 * slack], 1)
        return float(cv2.matchTemplate(level, mirrored, cv2.TM_CCOEFF_NORMED).max())

    tilts = np.radians(np.linspace(0, jaw.tilt_degrees, TRIALS))
    best: Array = max(np.column_stack([np.cos(tilts), np.sin(tilts)]), key=likeness)
    return best
