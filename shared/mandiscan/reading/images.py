"""What reading produces: a radiograph or a volume, with all that the file says of its scale."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mandiscan.reading.source_grid import SourceGrid
from mandiscan.schemas.header import Header
from mandiscan.schemas.results.findings import Caution

_WIDE = 1.45  # panoramics are 1.6 to 2.4 times as wide as high; other dental films, at most 1.4
_MIN_PANORAMIC_PX = 700  # on the long side; below it are icons, thumbnails and cropped CT slices


def as_radiograph_pixels(pixels: NDArray[Any]) -> NDArray[Any]:
    """The same picture as uint8, uint16 or finite float32."""
    if pixels.dtype in (np.uint8, np.uint16):
        return np.ascontiguousarray(pixels)
    return np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)


def is_wide(shape: tuple[int, int]) -> bool:
    """Whether an image has a panoramic's proportions, either way up."""
    return max(shape) >= _WIDE * min(shape)


def could_be_panoramic(shape: tuple[int, int]) -> bool:
    return is_wide(shape) and max(shape) >= _MIN_PANORAMIC_PX


@dataclass(frozen=True)
class StatedScale:
    """The scale tags of a DICOM radiograph. Spacings are between rows, in mm; unknown is None."""

    pixel_spacing_mm: float | None = None  # (0028,0030)
    imager_spacing_mm: float | None = None  # (0018,1164)
    calibrated: bool = False  # (0028,0A02) is GEOMETRY or FIDUCIAL
    magnification: float | None = None  # (0018,1114), or (0018,1110) over (0018,1111)
    reconstructed: bool = False  # unrolled from a scan, and so not magnified
    derived: bool = False  # Image Type says that these are not the pixels as they were taken
    resized: bool = False  # the header shows that the pixels have changed size


@dataclass(frozen=True)
class Radiograph:
    """One projection image, upright, with bone bright as far as the file says."""

    pixels: NDArray[Any]  # (rows, columns); uint8, uint16 or float32, over any range of values
    pixel_aspect: float = 1.0  # a pixel's width over its height; the pixels are not resampled
    stated: StatedScale = field(default_factory=StatedScale)
    header: Header = field(default_factory=Header)
    warnings: tuple[Caution, ...] = ()
    mirrored: bool = False  # the patient's right is on the right of the picture


@dataclass(frozen=True)
class Volume:
    """A stack of axial slices in a fixed order, whatever order the files had.

    The axes are those nearest to: feet to head, front to back, the patient's right to left.
    """

    voxels: NDArray[Any]  # (slices, rows, columns); whole numbers, bone bright, any offset and gain
    spacing_mm: tuple[float, float, float]  # between slices, rows and columns
    to_patient_mm: NDArray[np.float64]  # (4, 4): [slice, row, column, 1] to DICOM patient [x, y, z, 1]
    missing_slices: tuple[int, ...] = ()  # gaps in the series, filled with the nearest slice
    header: Header = field(default_factory=Header)
    warnings: tuple[Caution, ...] = ()
    stored_grid: SourceGrid | None = None  # None if it was not read from files

    def source_grid(self) -> SourceGrid:
        return self.stored_grid or SourceGrid.of(self.voxels.shape, self.to_patient_mm)


def digest_of(image: Radiograph | Volume) -> str:
    """Equal for the same pixels, under any header and in any lossless encoding."""
    planes = [image.pixels] if isinstance(image, Radiograph) else list(image.voxels[::4])
    digest = hashlib.blake2b(digest_size=16)
    for plane in map(np.ascontiguousarray, planes):
        # A CRC of all is quick but short, and a hash of some rows makes up for that.
        digest.update(isal_zlib.crc32(plane.data).to_bytes(4) + plane[::32].tobytes())
    return digest.hexdigest()
