"""The small file from which a scan's pictures, labels and line table are made, without the scan."""

from dataclasses import dataclass, fields
from io import BytesIO
from typing import Any

import cv2
import numpy as np

from mandiscan.cbct.block import Array, Block, transform
from mandiscan.reading.source_grid import SourceGrid

VERSION = 2  # version 1 has no `anatomy`, and holds its frames as one picture
SLICES_IN_A_ROW = 8  # of a stored volume's picture, which may be 65,500 pixels high at most
MANDIBLE = 1  # its label; region n has the label MANDIBLE + n
JPEG = (cv2.IMWRITE_JPEG_QUALITY, 88)


@dataclass(frozen=True)
class Anatomy:
    """The jaw in 3D. Points are in DICOM patient mm."""

    grey: Block  # uint8, cropped round the jaw
    labels: Block  # uint8: 0 is nothing, 1 the mandible, and 1 + n the result's region n
    arch_points_mm: Array  # (places, 3): the centreline in frame 0
    buccal: Array  # (places, 3): unit vectors square to it, toward the cheek
    up: Array  # (3,): the step from one frame to the next, 1 mm long
    width_sites_mm: Array  # (sides, 2, 3): the cortex's outer and inner margin, where its width was measured
    source: SourceGrid
    frames_shape: Array
    frames_to_patient_mm: Array

    def frame(self, index: int) -> Array:
        """One slice parallel to the jaw's lower border."""
        count, rows, columns = self.grey.voxels.shape
        to_grey = np.linalg.solve(self.grey.to_patient_mm, self.frames_to_patient_mm)
        # First the height at which the frame cuts each column of voxels, then a warp in its plane.
        first = transform(to_grey, (index, 0, 0))
        slopes = np.linalg.solve(to_grey[1:3, 1:3].T, to_grey[0, 1:3])
        row, column = np.ogrid[:rows, :columns]
        level = (first[0] + slopes[0] * (row - first[1]) + slopes[1] * (column - first[2])).astype(np.float32)
        under = level.astype(int).clip(0, count - 1)
        low, high = (
            self.grey.voxels[each, row, column] for each in (under, np.minimum(under + 1, count - 1))
        )
        share = (level - under).clip(0, 1)
        cut = (low * (1 - share) + high * share + 0.5) * ((level > -1) & (level < count))
        warp = np.c_[to_grey[2:0:-1, 2:0:-1], first[:0:-1]]
        size = self.frames_shape[:0:-1].tolist()
        return cv2.warpAffine(cut.astype(np.uint8), warp, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Evidence:
    """A frame is one examined slice, lowest first. A place is a position along the arch."""

    mm_per_px: Array
    z_mm: Array  # (frames,)
    arch_mm: Array  # (places,)
    centrelines_px: Array  # (frames, places, 2), run on straight past the ends of the bone
    traced: Array  # (frames, places): on the bone
    scores: Array  # (frames, places), NaN where no line was examined
    threshold: Array
    regions: Array  # (frames, places): the number, from 1, of the result's region that holds the line
    listed: Array  # (frames, places): the lines that have a row of features
    points_mm: Array  # (lines, 3)
    feature_names: Array
    features: Array  # (lines, features)
    anatomy: Anatomy | None = None
    jpeg: Array | None = None  # version 1: the frames, stacked top to bottom

    def to_bytes(self) -> bytes:
        assert self.anatomy is not None  # version 1 is only read
        arrays = {
            each.name: getattr(part, each.name) for part in (self, self.anatomy) for each in fields(part)
        }
        del arrays["anatomy"], arrays["jpeg"]
        arrays |= _packed("grey", arrays["grey"], ".jpg", JPEG) | _packed(
            "labels", arrays["labels"], ".png", ()
        )
        arrays["source"] = np.array(self.anatomy.source.model_dump_json().encode())
        np.savez(file := BytesIO(), version=VERSION, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Evidence":
        arrays = dict(np.load(BytesIO(data), allow_pickle=False))
        if (version := arrays.pop("version")) == 1:
            return cls(**arrays, listed=np.isfinite(arrays["scores"]))
        if version != VERSION:
            raise ValueError(f"evidence of version {version}; this release reads versions 1 and {VERSION}")
        arrays |= {name: _unpacked(name, arrays) for name in ("grey", "labels")}
        arrays["source"] = SourceGrid.model_validate_json(arrays["source"].item())
        anatomy = Anatomy(**{each.name: arrays.pop(each.name) for each in fields(Anatomy)})
        return cls(**arrays, anatomy=anatomy)

    def frames(self) -> Array:
        """(frames, rows, columns) of uint8."""
        if self.anatomy is not None:
            return np.stack([self.anatomy.frame(index) for index in range(len(self.z_mm))])
        stacked = _decoded(self.jpeg)
        return stacked.reshape(len(self.z_mm), -1, stacked.shape[1])


def _decoded(data: Any) -> Array:
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))


def _packed(name: str, block: Block, suffix: str, settings: tuple[int, ...]) -> dict[str, Array]:
    count, rows, columns = block.voxels.shape
    slices = np.pad(block.voxels, ((0, -count % SLICES_IN_A_ROW), (0, 0), (0, 0)))
    sheet = (
        slices.reshape(-1, SLICES_IN_A_ROW, rows, columns)
        .swapaxes(1, 2)
        .reshape(-1, SLICES_IN_A_ROW * columns)
    )
    return {
        name: cv2.imencode(suffix, sheet, settings)[1],
        f"{name}_shape": np.array(block.voxels.shape),
        f"{name}_to_patient_mm": block.to_patient_mm,
    }


def _unpacked(name: str, arrays: dict[str, Any]) -> Block:
    count, rows, columns = arrays.pop(f"{name}_shape")
    slices = _decoded(arrays[name]).reshape(-1, rows, SLICES_IN_A_ROW, columns).swapaxes(1, 2)
    return Block(slices.reshape(-1, rows, columns)[:count], arrays.pop(f"{name}_to_patient_mm"))
