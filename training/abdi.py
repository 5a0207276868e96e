"""The training images: a folder of panoramics, with a PNG mask for each in `<folder>-masks/dentist1`."""

from pathlib import Path

import cv2

from mandiscan.panoramic.networks import Array

# A fifth of the set, unseen by both networks. They are taken from the images that have cortex readings.
HELD_OUT = {str(number) for number in (1, 5, 9, 13, 17, 21, 29, 33, 37, 45, 49, 53, 61, 69, 81, 93, 97)}


def images(folder: Path, *, held_out: bool = False) -> list[Path]:
    return sorted(path for path in folder.iterdir() if (path.stem in HELD_OUT) == held_out)


def read_mask(image: Path) -> Array:
    masks = image.parent.with_name(f"{image.parent.name}-masks")
    return cv2.imread(str(masks / "dentist1" / f"{image.stem}.png"), cv2.IMREAD_GRAYSCALE)
