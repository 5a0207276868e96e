"""Lesions inserted into the public scans, in their own voxels. They share no code with the phantoms'."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.cbct_scans import REAL_LESIONS, Scan
from mandiscan.cbct.block import Array, Block, transform
from mandiscan.reading.images import Volume
from mandiscan.schemas.results.cbct import Region

# Each kind with the diameters tried, in mm. A hole takes all that it reaches; a cavity spares the cortex.
SIZES_MM = {
    "dense": (6, 8, 12),
    "hole": (10, 15, 20, 30),
    "cavity": (10, 15),
    "crater": (8, 12),
    "sequestrum": (16,),
}
CORTEX_MM = 1.5
FRAGMENT_MM = 5
# A site is drawn again unless a quarter of the ball changes by this much density: a dense ball in solid
# bone, or a cavity in empty marrow, is no lesion.
LEAST_CHANGE = {"sclerotic": 0.25, "lytic": 0.15}
MIDLINE_MM = 4  # either side is right for a lesion this near the midline


@dataclass(frozen=True)
class Inserted:
    kind: str
    type: str
    size_mm: float
    centre_mm: Array
    left_mm: float  # of the midline

    def is_at(self, region: Region) -> bool:
        return bool(np.linalg.norm(region.centre_mm - self.centre_mm) < self.size_mm / 2 + 3)

    def is_found_by(self, region: Region) -> bool:
        on_side = abs(self.left_mm) < MIDLINE_MM or (region.side == "left") == (self.left_mm > 0)
        return self.is_at(region) and region.type == self.type and on_side

    def is_sized_by(self, region: Region) -> bool:
        return self.is_found_by(region) and abs(region.length_mm - self.size_mm) <= self.size_mm / 3


def _site_mm(scan: Scan, kind: str, rng: np.random.Generator) -> Array:
    """Anywhere in the body, 2.5 mm deep or more; for a crater, the top of the bone over such a place."""
    body_mm = scan.body_mm
    site_mm = rng.choice(body_mm[scan.depth_mm.at(body_mm) >= 2.5])
    if kind != "crater":
        return site_mm
    for _ in range(2):
        near = body_mm[np.hypot(*((body_mm - site_mm)[:, :2] / (6, 2)).T) < 1]
        site_mm = near[near[:, 2] >= near[:, 2].max() - 1.5].mean(axis=0)
    return site_mm


def insert(
    scan: Scan,
    volume: Volume,
    kind: str,
    size_mm: float,
    rng: np.random.Generator,
    others: tuple[Inserted, ...] = (),
) -> tuple[Volume, Inserted] | None:
    """A copy of `volume`, which has the scan's grid, with one more lesion. None if no site would show it."""
    whole = Block(volume.voxels.copy(), volume.to_patient_mm)
    taken = [(each.centre_mm, each.size_mm) for each in others]
    taken += [(REAL_LESIONS[scan.name][1], 8)] if scan.name in REAL_LESIONS else []
    type_ = "sclerotic" if kind == "dense" else "lytic"
    for _ in range(40):
        centre_mm = _site_mm(scan, kind, rng)
        if any(np.linalg.norm(centre_mm - other) < (size_mm + its_mm) / 2 + 5 for other, its_mm in taken):
            continue
        box = whole.around(centre_mm, size_mm / 2 + 1.5)
        points_mm = transform(box.to_patient_mm, np.moveaxis(np.indices(box.voxels.shape), 0, -1))
        distance_mm, depth_mm = np.linalg.norm(points_mm - centre_mm, axis=-1), scan.depth_mm.at(points_mm)
        ball = np.clip((size_mm / 2 - distance_mm) / 0.8 + 0.5, 0, 1)
        old, noise = scan.density(box.voxels), rng.normal(0, 0.03, ball.shape)
        soft = rng.uniform(-0.03, 0.1) + noise
        if kind == "dense":
            new, share = np.maximum(old, rng.uniform(0.85, 1.1) + noise), ball * depth_mm.clip(0, 1)
        elif kind == "cavity":
            new, share = soft, ball * np.clip(depth_mm - CORTEX_MM + 0.5, 0, 1)
        else:
            new, share = np.minimum(old, soft), ball
        new = old + (new - old) * share
        if (np.abs(new - old)[(ball > 0.5) & (depth_mm > 0)] > LEAST_CHANGE[type_]).mean() < 0.25:
            continue
        if kind == "sequestrum":
            new += (0.95 + noise - new) * np.clip((FRAGMENT_MM / 2 - distance_mm) / 0.8 + 0.5, 0, 1)
        box.voxels[...] = scan.grey(new)
        lesion = Inserted(kind, type_, size_mm, centre_mm, centre_mm[0] - scan.midline_mm)
        return replace(volume, voxels=whole.voxels), lesion
    return None
