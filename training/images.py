"""The real training images, in a folder laid out as benchmarks/data.md describes, and their labels."""

import csv
import json
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array

TRAINING_SETS = ("abdi", "asuncion")
# A fifth of the set, taken from the images that have cortex readings.
ABDI_HELD_OUT = {1, 5, 9, 13, 17, 21, 29, 33, 37, 45, 49, 53, 61, 69, 81, 93, 97}


def name(image: Path) -> str:
    return f"{image.parent.name}/{image.stem}"


def is_trained_on(image: Path) -> bool:
    if image.parent.name == "abdi":
        return int(image.stem) not in ABDI_HELD_OUT
    # Neighbouring numbers can be one person, so a fifth is held out in runs of 20.
    return image.parent.name == "asuncion" and int(image.stem) % 100 < 80


def training_images(folder: Path) -> list[Path]:
    return sorted(path for each in TRAINING_SETS for path in (folder / each).iterdir() if is_trained_on(path))


def read(image: Path) -> Array:
    return np.asarray(cv2.imread(str(image), cv2.IMREAD_GRAYSCALE))


@cache
def _labels() -> dict[str, dict[str, Any]]:
    lines = Path(__file__).with_name("jaw-labels.jsonl").read_text().splitlines()
    return {label["image"]: label for label in map(json.loads, lines)}


def dentition(image: Path) -> str:
    """Model-labelled: mixed, adolescent, adult, few teeth or toothless."""
    return str(_labels().get(name(image), {}).get("dentition", "adult"))


def has_exact_mask(image: Path) -> bool:
    return bool(_labels().get(name(image), {}).get("outline_right", True))


def read_mask(image: Path, shape: tuple[int, ...]) -> Array:
    """The mandible as 255: from the model-labelled outline, or else the mask that the set's dentist drew."""
    if outline := _labels().get(name(image), {}).get("outline"):
        return cv2.fillPoly(np.zeros(shape, np.uint8), [np.array(outline, np.int32)], 255)
    return read(image.parent.with_name(f"{image.parent.name}-masks") / "dentist1" / f"{image.stem}.png")


def erosion_grades(folder: Path) -> dict[Path, dict[str, list[int]]]:
    """Two model readers' Klemetti grades of each side, from 1 to 3. A side that is not gradable has 0."""
    with (folder / "erosion-grades.csv").open() as table:
        return {
            folder / row["file"]: {
                side: [int(row[f"{side}_{by}"]) for by in "ab"] for side in ("right", "left")
            }
            for row in csv.DictReader(table)
        }
