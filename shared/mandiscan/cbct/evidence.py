"""The small file from which a scan's pictures and line table are made, without the scan."""

from dataclasses import asdict, dataclass
from io import BytesIO

import cv2
import numpy as np

from mandiscan.cbct.grid import Array

VERSION = 1


@dataclass(frozen=True)
class Evidence:
    """A frame is one examined slab, lowest first. A place is a position along the arch."""

    jpeg: Array  # the frames, stacked top to bottom in one picture
    mm_per_px: Array
    z_mm: Array  # (frames,)
    arch_mm: Array  # (places,)
    centrelines_px: Array  # (frames, places, 2), run on straight past the ends of the bone
    traced: Array  # (frames, places): on the bone's own centreline
    scores: Array  # (frames, places), NaN where no line was judged
    threshold: Array
    regions: Array  # (frames, places): the number, from 1, of the result's region that holds the line
    points_mm: Array  # (lines, 3), for the lines that have a score
    feature_names: Array
    features: Array  # (lines, features)

    def to_bytes(self) -> bytes:
        np.savez(file := BytesIO(), version=VERSION, **asdict(self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Evidence":
        arrays = dict(np.load(BytesIO(data), allow_pickle=False))
        if (version := arrays.pop("version")) != VERSION:
            raise ValueError(f"evidence of version {version}; this release reads version {VERSION}")
        return cls(**arrays)

    def frames(self) -> Array:
        """(frames, rows, columns) of uint8."""
        stacked = np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_GRAYSCALE))
        return stacked.reshape(len(self.z_mm), -1, stacked.shape[1])
