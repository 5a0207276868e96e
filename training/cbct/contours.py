"""The head CTs with a clinical contour of the mandible, and the frame of a whole mandible."""

from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from mandiscan.cbct.block import Array, Block, transform

HELD_OUT_EVERY = 5
BORDER_MM = (10, 55)  # behind the chin: the stretch of the lower border that gives the jaw's plane


@dataclass(frozen=True)
class Contoured:
    grey: Block  # soft tissue is 0 and cortex near 1
    mask: Block


def _block(path: Path) -> Block:
    """In the axis order of a `Volume`."""
    image = nibabel.as_closest_canonical(nibabel.load(path))
    voxels = image.get_fdata(dtype=np.float32)[::-1, ::-1].T
    matrix = np.eye(4)
    matrix[:3, :3] = np.eye(3)[::-1] * image.header.get_zooms()[::-1]
    return Block(np.ascontiguousarray(voxels), matrix)


def load_contoured(folder: Path, *, held_out: bool) -> list[Contoured]:
    """Every fifth scan is held out from all training."""
    found = []
    for number, path in enumerate(sorted(folder.glob("*-mandible.nii.gz"))):
        if (number % HELD_OUT_EVERY == 0) == held_out:
            grey = _block(path.with_name(path.name.replace("-mandible", "")))
            found.append(Contoured(Block(grey.voxels / 1500, grey.to_patient_mm), _block(path)))
    return found


def jaw_to_patient_mm(mask: Block) -> Array | None:
    """From [left, back, up] in mm, with the origin under the front of the chin, to the patient.

    None for a jaw of which a part was resected.
    """
    points = transform(mask.to_patient_mm, np.argwhere(mask.voxels > 0.5))
    points = points[:: max(1, len(points) // 2000)]
    middle = points.mean(axis=0)
    soft = Block(ndimage.gaussian_filter(mask.voxels, 3 / mask.spacing_mm), mask.to_patient_mm)

    def axes(yaw: float, roll: float, pitch: float = 0) -> Array:
        return Rotation.from_euler("ZYX", (yaw, roll, pitch), degrees=True).as_matrix()

    def asymmetry(plane: Array) -> float:
        left = axes(*plane[:2])[:, 0]
        return -float(soft.at(points - 2 * np.outer((points - middle) @ left - plane[2], left)).mean())

    simplex = np.r_[np.zeros((1, 3)), 4 * np.eye(3)]
    options = {"initial_simplex": simplex, "xatol": 0.2}
    yaw, roll, shift = optimize.minimize(asymmetry, simplex[0], method="Nelder-Mead", options=options).x
    if max(abs(yaw), abs(roll)) > 15 or abs(shift) > 6 or np.ptp(points[:, 1]) < BORDER_MM[1]:
        return None
    pitch = 15.0
    for _ in range(4):
        _, back, up = ((points - middle) @ axes(yaw, roll, pitch)).T
        front = np.percentile(back[up < np.percentile(up, 30)], 1)
        places = np.arange(*BORDER_MM, 5)
        lowest = [np.percentile(up[np.abs(back - front - place) < 5], 3) for place in places]
        slope, floor = np.polyfit(places, lowest, 1)
        pitch += np.degrees(np.arctan(slope))
    matrix = np.eye(4)
    matrix[:3, :3] = axes(yaw, roll, pitch)
    matrix[:3, 3] = middle + matrix[:3, :3] @ (shift, front - 1, floor - 1.5)
    return matrix
