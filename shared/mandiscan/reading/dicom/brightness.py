"""From a DICOM frame's stored values to ones in which bone is bright."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.frames import Layout


def is_shown_inverted(dataset: Dataset) -> bool:
    """MONOCHROME1 and INVERSE say the same thing (PS3.3 C.8.11.3), so both together invert once."""
    return (
        tags.code(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or tags.code(dataset, "PresentationLUTShape") == "INVERSE"
    )


def bone_bright(stored: NDArray[Any], dataset: Dataset, layout: Layout, slope: float) -> NDArray[Any]:
    """Apply the look-up tables and the polarity, and darken the padding.

    The window is left out: it is often wrong, and it clips. Of the rescale only the sign matters here.
    """
    values = stored
    lowest, highest = layout.range
    if layout.photometric == "PALETTE COLOR":
        values = apply_color_lut(stored, dataset)[..., 1]
    elif tags.first_item(dataset, "ModalityLUTSequence"):
        values, slope = apply_modality_lut(stored.astype(np.int32), dataset), 1
    if values is not stored:
        lowest, highest = 0, int(values.max())
    if is_shown_inverted(dataset) != (slope < 0):
        values = lowest + highest - values
    return _without_padding(values, stored, dataset, layout)


def _without_padding(
    values: NDArray[Any], stored: NDArray[Any], dataset: Dataset, layout: Layout
) -> NDArray[Any]:
    """What lies outside the field of view (PS3.3 C.7.5.1.1.2) takes the darkest value inside it."""
    ends = (
        tags.numbers(dataset, "PixelPaddingValue")[:1] + tags.numbers(dataset, "PixelPaddingRangeLimit")[:1]
    )
    if not ends:
        return values
    # Its VR is US or SS, and is often the wrong one.
    marks = np.array(ends).clip(-(2**31), 2**31).astype(np.int64).astype(layout.dtype)
    padding = (stored >= marks.min()) & (stored <= marks.max())
    if not padding.any():
        return values
    if padding.all():
        return np.full_like(values, layout.range[0])
    inside = stored[~padding]
    if inside.min() < marks.min() and inside.max() > marks.max():  # the image uses that value too
        return values
    return np.where(padding, values[~padding].min(), values)
