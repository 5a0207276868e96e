"""A scan's evidence as a reviewer left it, so that every picture and label file shows the same regions."""

from collections.abc import Collection
from io import BytesIO

import cv2
import numpy as np


def without_regions(evidence_npz: bytes, dismissed: Collection[int]) -> bytes:
    """The other regions are numbered anew. The grey values are not encoded again, which would blur them."""
    arrays = dict(np.load(BytesIO(evidence_npz), allow_pickle=False))
    is_kept = ~np.isin(np.arange(max(256, arrays["regions"].max() + 1)), [0, *dismissed])
    numbers = is_kept.cumsum() * is_kept
    arrays["regions"] = numbers[arrays["regions"]].astype(arrays["regions"].dtype)
    if "labels" in arrays:  # 1 is the mandible, and 1 + n is region n
        labels = np.r_[0, 1 + numbers].astype(np.uint8)[cv2.imdecode(arrays["labels"], cv2.IMREAD_GRAYSCALE)]
        arrays["labels"] = cv2.imencode(".png", labels)[1]
    np.savez(file := BytesIO(), **arrays)
    return file.getvalue()
