"""What the panoramic accuracy benchmarks share."""

import cv2
import numpy as np

from mandiscan import Refusal
from mandiscan.analysis import examine_image
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.options import Options

MM_PER_PX = 0.0767  # assumed for `abdi`, `dc1000` and `ufpel`


def measure(pixels, **options):
    try:
        return examine_image(Radiograph(pixels), Options(**options)).result
    except Refusal:
        return None


def load(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def share(flags):
    if not flags:
        return ""
    return f"{sum(map(bool, flags))} of {len(flags)} ({np.mean(list(map(bool, flags))):.0%})"
