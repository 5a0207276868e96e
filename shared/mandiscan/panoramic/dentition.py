"""Tell a child's mixed dentition, in which permanent teeth still lie under the primary ones."""

import cv2
import numpy as np

from mandiscan.panoramic import networks
from mandiscan.panoramic.jaw import Jaw
from mandiscan.panoramic.networks import Array

TEETH_PX = (96, 192)
# The part that holds both arches: from the midline as a share of the jaw's width, and above the lower
# border as a share of its size.
REACH, HEIGHT = 0.41, 0.68
# The network's logit. Adults of the training sets score under -4, and adolescents up to -1.
MIXED_FROM = -1.5


def is_mixed(picture: Array, jaw: Jaw) -> bool:
    """`jaw` is in the pixels of `picture`, which has bone bright."""
    return bool(
        networks.classify("dentition", networks.locator_input(both_arches(picture, jaw)))[0] > MIXED_FROM
    )


def both_arches(picture: Array, jaw: Jaw) -> Array:
    """`TEETH_PX` float32, with the lower border made level: a jaw's size and framing then say nothing."""
    rows, columns = TEETH_PX
    body = jaw.border[np.abs(jaw.from_midline(jaw.border)) < REACH]
    x = np.linspace(body[0, 0], body[-1, 0], 2 * columns)
    border = np.asarray(np.polyval(np.polyfit(body[:, 0], body[:, 1], 2), x), np.float32)
    y = border - np.linspace(HEIGHT * jaw.size_px, 0, 2 * rows, dtype=np.float32)[:, None]
    fine = cv2.remap(
        picture, x.astype(np.float32) + 0 * y, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA)
