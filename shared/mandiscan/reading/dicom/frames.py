"""A DICOM file's stored pixel values, one frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray
from pydicom import encaps, uid

from mandiscan.reading import limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import UNDEFINED_LENGTH, Instance
from mandiscan.reading.dicom.streams import FragmentStream
from mandiscan.reading.files.inflating import open_whole
from mandiscan.reading.files.sources import damaged, refusing_damage
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as DICOM's YBR and OpenCV use
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


@dataclass(frozen=True)
class Layout:
    """The Image Pixel module (PS3.3 C.7.6.3)."""

    shape: tuple[int, int, int]  # rows, columns, samples
    dtype: np.dtype[Any]
    bits_stored: int
    photometric: str
    planar: bool
    lossy: bool

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2] * self.dtype.itemsize

    @property
    def range(self) -> tuple[int, int]:
        """The lowest and highest value that can be stored."""
        lowest = -(2 ** (self.bits_stored - 1)) if self.dtype.kind == "i" else 0
        return lowest, lowest + 2**self.bits_stored - 1


def layout_of(instance: Instance) -> Layout:
    rows, columns = instance.shape
    limits.enforce_pixels(rows, columns)
    samples, bits = instance.count("SamplesPerPixel") or 1, instance.count("BitsAllocated")
    if not (rows and columns and bits) or samples not in (1, 3):
        raise damaged()
    if bits not in (8, 16, 32) or instance.pixel_vr in ("OF", "OD"):
        raise Refusal(
            ErrorCode.UNSUPPORTED_FORMAT, "The DICOM pixels are not whole numbers of 8, 16 or 32 bits."
        )
    photometric = tags.code(instance.dataset, "PhotometricInterpretation")
    if photometric == "YBR_FULL_422" and instance.pixel_length < 3 * rows * columns * instance.frames:
        samples = 2  # Y Y Cb Cr for each pair of pixels
    layout = Layout(
        (rows, columns, samples),
        np.dtype(f"{'i' if instance.count('PixelRepresentation') else 'u'}{bits // 8}"),
        min(instance.count("BitsStored") or bits, bits),
        photometric,
        planar=samples > 1 and instance.count("PlanarConfiguration") == 1,
        lossy=tags.code(instance.dataset, "LossyImageCompression") == "01" or instance.syntax in _LOSSY_JPEG,
    )
    if instance.pixel_length != UNDEFINED_LENGTH:
        _check_length(instance, layout.nbytes)
    return layout


def _check_length(instance: Instance, frame_bytes: int) -> None:
    # Much more than the header says means that the header is wrong, and the picture would be scrambled.
    if not 0 <= instance.pixel_length - frame_bytes * instance.frames < max(frame_bytes // 2, 2):
        raise damaged()
    if instance.pixel_length > instance.file.size and instance.syntax != uid.DeflatedExplicitVRLittleEndian:
        raise damaged()


def read_frames(instance: Instance, layout: Layout) -> Iterator[NDArray[Any]]:
    """Each frame as (rows, columns) of `layout.dtype`. Colour becomes grey. The arrays may be read-only."""
    read = _compressed if instance.pixel_length == UNDEFINED_LENGTH else _native
    with refusing_damage(), open_whole(instance.file) as whole:
        stream = instance.pixels_in(whole)
        frames = read(stream, instance, layout)
        for _ in range(instance.frames):
            samples, is_rgb = next(frames)
            grey = np.rint(samples @ _LUMA) if is_rgb else samples[..., 0]
            yield _without_unused_bits(grey.astype(layout.dtype, copy=False), layout)
        stream.read(2**16)  # a ZIP checks a member's CRC only at its end


def _native(stream: IO[bytes], instance: Instance, layout: Layout) -> Iterator[tuple[NDArray[Any], bool]]:
    rows, columns, samples = layout.shape
    big_endian = instance.syntax == uid.ExplicitVRBigEndian
    while True:
        values = np.frombuffer(stream.read(layout.nbytes), layout.dtype)
        if big_endian:  # 8-bit values in 16-bit words are swapped in pairs
            is_paired = instance.pixel_vr == "OW" and layout.dtype.itemsize == 1
            values = values.view("u2" if is_paired else layout.dtype).byteswap().view(layout.dtype)
        if samples == 2:
            yield values.reshape(-1, 4)[:, :2].reshape(rows, columns, 1), False
        elif layout.planar:
            yield np.moveaxis(values.reshape(samples, rows, columns), 0, -1), layout.photometric == "RGB"
        else:
            yield values.reshape(layout.shape), samples == 3 and layout.photometric == "RGB"


def _compressed(stream: IO[bytes], instance: Instance, layout: Layout) -> Iterator[tuple[NDArray[Any], bool]]:
    from mandiscan.reading.dicom.codecs import decode

    # No codec doubles a frame, and no file has much else after its pixels.
    largest = 2 * layout.nbytes + 2**20
    if instance.file.size - instance.pixel_offset > largest * instance.frames + limits.MAX_HEADER_BYTES:
        raise damaged()
    fragments = cast(BinaryIO, FragmentStream(stream, largest))
    for data in encaps.generate_frames(fragments, number_of_frames=instance.frames):
        yield decode(data, instance.syntax, layout)


def _without_unused_bits(values: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """The bits above Bits Stored may hold an overlay, or lack the sign."""
    unused = 8 * layout.dtype.itemsize - layout.bits_stored
    if not unused or (layout.dtype.kind == "u" and values.max() <= layout.range[1]):  # no copy is needed
        return values
    if layout.lossy and layout.dtype.kind == "u":
        # Lossy compression overshoots at white, which would wrap round to black. Unpacking it keeps that.
        return np.asarray(np.minimum(values, layout.range[1]))
    return np.asarray((values << unused) >> unused)
