"""Grey values that are not yet of a type that a radiograph may have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def for_radiograph(pixels: NDArray[Any]) -> NDArray[Any]:
    """The same picture as uint8, uint16 or finite float32."""
    if pixels.dtype in (np.uint8, np.uint16):
        return np.require(pixels, requirements=["C", "W"])
    return np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
