"""The nine public scans as volumes, where the body of each jaw lies, and the ways they are varied.

Nothing here comes from the product's own geometry. The outlines and grey levels are model-labelled, by eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.reading import read
from mandiscan.reading.images import Volume

JPEG_VOXEL_MM = 0.25  # not stated; judged by the size of the jaw
# The grey values of soft tissue and cortex, and the body as seen from the side: along the crest to the last
# molar, then round the border. Points are (back, up) in mm from the scan's corner.
SCANS = {
    "vatech": (120, 2300, [(20, 29), (30, 29), (45, 34), (63, 40), (74, 22), (42, -2), (27, -2)]),
    "jpeg-stack": (40, 108, [(17, 47), (35, 46), (50, 45), (75, 51), (82, 22), (45, 9), (18, 9)]),
    "ct-visible-human": (1060, 2550, [(152, 27), (175, 26), (195, 28), (207, 11), (175, 0), (152, 0)]),
    "atrophic-implants": (0, 1500, [(19, 13), (33, 14), (42, 18), (56, 32), (68, 20), (35, 0), (19, 0)]),
    "dense-focus": (-10, 1700, [(19, 27), (30, 28), (45, 32), (63, 37), (74, 16), (45, -2), (24, -2)]),
    "dental-ct": (20, 1850, [(33, 31), (60, 29), (72, 32), (80, 36), (84, 13), (50, 2), (31, 2)]),
    "dentate-coarse": (50, 1450, [(34, 28), (45, 32), (60, 40), (77, 47), (88, 33), (60, 5), (48, 5)]),
    "few-teeth": (-20, 1570, [(26, 30), (37, 30), (45, 28), (60, 28), (72, 37), (78, 7), (50, 4), (21, 4)]),
    "toothless-3mm": (20, 1350, [(28, 45), (43, 45), (60, 41), (75, 50), (80, 21), (50, 16), (22, 16)]),
}
TOO_COARSE = "toothless-3mm"
# What the scans' notes describe, in patient mm.
REAL_LESIONS = {"dense-focus": ("sclerotic", (60, 35, -67)), "dental-ct": ("lytic", (24, 10, -22))}
BONE, CLOSING_MM = 0.4, 6


@dataclass(frozen=True)
class Scan:
    name: str
    volume: Volume

    @property
    def block(self) -> Block:
        return Block(self.volume.voxels, self.volume.to_patient_mm)

    def density(self, grey: Array) -> Array:
        soft, cortex, _ = SCANS[self.name]
        return (grey.astype(np.float32) - soft) / (cortex - soft)

    def grey(self, density: Array) -> Array:
        soft, cortex, _ = SCANS[self.name]
        limits = np.iinfo(self.volume.voxels.dtype)
        return np.rint(density * (cortex - soft) + soft).clip(limits.min, limits.max)

    @cached_property
    def depth_mm(self) -> Block:
        """Under the surface of any bone, by a plain threshold, closed over the marrow in each slice."""
        steps = np.array([1, 0.7, 0.7]) / self.volume.spacing_mm
        grid = self.block.binned(0.7).resampled(
            self.volume.to_patient_mm @ scaling(steps), self.volume.voxels.shape / steps
        )
        bone = np.stack([_closed(each > BONE, 0.7) for each in self.density(grid.voxels)])
        depth = np.zeros(bone.shape, np.float32)
        (box,) = ndimage.find_objects(bone.view(np.uint8))
        depth[box] = ndimage.distance_transform_edt(np.pad(bone[box], 1), grid.spacing_mm)[1:-1, 1:-1, 1:-1]
        return Block(np.maximum(depth - 0.35, 0), grid.to_patient_mm)

    @cached_property
    def body_mm(self) -> Array:
        """(points, 3): the bone within the outline."""
        grid = self.depth_mm
        side = np.zeros(grid.voxels.shape[:2], np.uint8)
        cv2.fillPoly(side, [np.rint(SCANS[self.name][2] / grid.spacing_mm[1::-1]).astype(np.int32)], 1)
        pieces, _ = ndimage.label((grid.voxels > 0) & (side[..., None] > 0))
        return transform(grid.to_patient_mm, np.argwhere(pieces == np.bincount(pieces[pieces > 0]).argmax()))

    @cached_property
    def midline_mm(self) -> float:
        """The patient's x at the middle of the arch's front half."""
        x, y, _ = self.body_mm.T
        return float(np.mean(np.percentile(x[y < np.median(y)], (3, 97))))


def _closed(bone: Array, mm_per_px: float) -> Array:
    margin = round(CLOSING_MM / mm_per_px) + 2
    far = np.pad(~bone, margin, constant_values=True).view(np.uint8)
    near = (cv2.distanceTransform(far, cv2.DIST_L2, 0) * mm_per_px < CLOSING_MM).view(np.uint8)
    return (cv2.distanceTransform(near, cv2.DIST_L2, 0) * mm_per_px >= CLOSING_MM)[
        margin:-margin, margin:-margin
    ]


def axial(voxels: Array, spacing_mm: tuple[float, float, float]) -> Volume:
    return as_volume(Block(voxels, scaling(spacing_mm)[[2, 1, 0, 3]]))


def as_volume(block: Block) -> Volume:
    voxels = np.rint(block.voxels).astype(np.int16) if block.voxels.dtype.kind == "f" else block.voxels
    return Volume(np.ascontiguousarray(voxels), tuple(block.spacing_mm.tolist()), block.to_patient_mm)


def load_scan(data: Path, name: str) -> Scan:
    """`data` is the folder that holds cbct/."""
    folder = data / "cbct" / name
    if name == "jpeg-stack":
        slices = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in sorted(folder.iterdir())]
        return Scan(name, axial(np.stack(slices[::-1]), (JPEG_VOXEL_MM,) * 3))
    return Scan(name, read([folder if folder.is_dir() else data / "cbct" / "jaws" / f"{name}.nii.gz"]))


def tilted(scan: Scan, volume: Volume, degrees: tuple[float, float, float]) -> tuple[Volume, Array]:
    """The head nodded, leant and turned in the scanner; and the matrix that moves its points."""
    block = Block(volume.voxels, volume.to_patient_mm).around(scan.body_mm, 30).binned(0.5)
    move, middle = np.eye(4), scan.body_mm.mean(axis=0)
    move[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    move[:3, 3] = middle - move[:3, :3] @ middle
    moved = Block(block.voxels, move @ block.to_patient_mm)
    corners = block.indices(moved.corners_mm())
    grid = block.to_patient_mm @ scaling(1, corners.min(axis=0))
    air = float(np.percentile(volume.voxels[::4, ::4, ::4], 3))
    return as_volume(moved.resampled(grid, np.ptp(corners, axis=0) + 1, air)), move


def small_field(volume: Volume, centre_mm: Array, diameter_mm: float) -> Volume:
    """A cylinder round a point, padded with the scan's darkest value."""
    reach_mm = diameter_mm / 2 * np.array([1, 1, 10])
    box = Block(volume.voxels, volume.to_patient_mm).around(
        np.array([centre_mm - reach_mm, centre_mm + reach_mm]), 0
    )
    rows, columns = np.ogrid[: box.voxels.shape[1], : box.voxels.shape[2]]
    _, row, column = box.indices(centre_mm)
    inside = np.hypot(rows - row, columns - column) * volume.spacing_mm[1] < diameter_mm / 2
    return as_volume(replace(box, voxels=np.where(inside, box.voxels, volume.voxels.min())))


def harsher_copies(scan: Scan) -> Iterator[Volume]:
    """The same jaw as other scanners and exports would give it."""
    rng, body_mm = np.random.default_rng(0), scan.body_mm
    yield small_field(scan.volume, body_mm.mean(axis=0), 80)
    for centre_mm in rng.choice(body_mm, 2):
        yield small_field(scan.volume, centre_mm, 50)
    block = scan.block.around(body_mm, 25).binned(0.5)
    density = scan.density(block.voxels)
    blurred = ndimage.gaussian_filter(density, 0.6 / block.spacing_mm)
    noisy = density + 0.1 * rng.standard_normal(density.shape, np.float32)
    clipped = np.rint(density.clip(-0.3, 1.1) * 180) / 180  # 8 bits
    bent = (density + 0.7).clip(0) ** 0.6
    for values in (blurred, 2 * density - blurred, noisy, clipped, bent):
        yield as_volume(replace(block, voxels=values.clip(-9, 9) * 1000))
