"""The public scans as volumes, the ways they are varied, and lesions inserted into them.

The lesions are cut in the scan's own voxels and grey values, and share no code with the phantoms'.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.landmarks import above_border_mm
from mandiscan.cbct.pipeline import flatten_body
from mandiscan.reading import read
from mandiscan.reading.images import Volume
from mandiscan.schemas.results.cbct import Region

# The number of each scan's lowest file, and the step to the next.
SCANS = {"vatech": (100, -1), "jpeg-stack": (449, -1), "ct-visible-human": (1521, 1)}
JPEG_VOXEL_MM = 0.25  # not stated; judged by the size of the jaw
KINDS = ("dense marrow", "dense socket", "lysis", "lysis with breach", "diffuse sclerosis")
HARDEST = ("bone island", "smallest breach", "smallest faint lysis")


def axial(voxels: Array, spacing_mm: tuple[float, float, float]) -> Volume:
    matrix = np.eye(4)
    matrix[:3, :3] = np.eye(3)[::-1] * spacing_mm
    return Volume(np.ascontiguousarray(voxels), spacing_mm, matrix)


def load_scan(folder: Path) -> Volume:
    if folder.name == "jpeg-stack":
        slices = [
            np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)) for file in sorted(folder.iterdir())
        ]
        return axial(np.stack(slices[::-1]), (JPEG_VOXEL_MM,) * 3)
    volume = read([folder])
    assert isinstance(volume, Volume)
    return axial(volume.voxels, volume.spacing_mm)


def turned(volume: Volume, degrees: float, axes: tuple[int, int]) -> Volume:
    """The head turned (axes 1, 2), nodded (0, 1) or leant (0, 2) in the scanner."""
    air = float(np.percentile(volume.voxels[::4, ::4, ::4], 3))
    voxels = ndimage.rotate(volume.voxels, degrees, axes, reshape=0 in axes, order=1, cval=air)
    return axial(voxels, volume.spacing_mm)


def small_field(volume: Volume, centre: Array, diameter_mm: float) -> Volume:
    """A cylinder round a voxel, padded with the scan's darkest value."""
    reach = round(diameter_mm / 2 / volume.spacing_mm[1])
    dark = volume.voxels.min()
    padded = np.pad(volume.voxels, ((0, 0), (reach, reach), (reach, reach)), constant_values=dark)
    row, column = np.rint(centre[1:]).astype(int)
    box = padded[:, row : row + 2 * reach, column : column + 2 * reach]
    steps = np.arange(2 * reach) - reach + 0.5
    return axial(np.where(np.hypot(steps[:, None], steps) < reach, box, dark), volume.spacing_mm)


def harsher_copies(volume: Volume) -> Iterator[Volume]:
    """The same jaw as other scanners, postures and exports would give it."""
    body = flatten_body(volume)
    box = np.s_[
        :, body.grid.rows.start : body.grid.rows.stop, body.grid.columns.start : body.grid.columns.stop
    ]
    for arch_mm, diameter_mm in ((0, 50), (0, 80), (-30, 50), (30, 50), (-45, 50), (42, 40)):
        line, inside = site(body, arch_mm, 12)
        yield small_field(volume, line[inside].mean(axis=0), diameter_mm)
    step = max(1, round(0.5 / volume.spacing_mm[0]))
    density = ndimage.uniform_filter(body.levels.density(volume.voxels[box].astype(np.float32)), step)
    density, voxel_mm = density[::step, ::step, ::step], volume.spacing_mm[0] * step

    def stored(values: Array) -> Volume:
        return axial(np.rint(values * 1000).astype(np.int16), (voxel_mm,) * 3)

    turns = [(15, (1, 2)), (-30, (1, 2)), (45, (1, 2))]
    if len(density) * voxel_mm > 40:  # a thin stack would lose its jaw
        turns += [(10, (0, 1)), (-10, (0, 1)), (20, (0, 1)), (8, (0, 2)), (-8, (0, 2))]
    for degrees, axes in turns:
        yield turned(stored(density), degrees, axes)
    blurred = ndimage.gaussian_filter(density, 0.7 / voxel_mm)
    noisy = density + np.random.default_rng(0).normal(0, 0.1, density.shape)
    clipped = np.rint(density.clip(-0.3, 0.9) * 212) / 212  # 8 bits
    bent = (density + 0.7).clip(0) ** 0.6
    yield from map(
        stored, (blurred, 2 * density - blurred, noisy, clipped, bent, density[::-1], density[..., ::-1])
    )


@dataclass(frozen=True)
class Inserted:
    volume: Volume
    type: str
    centres_mm: dict[str, Array]  # for each side that has the lesion
    reach_mm: float  # how far from a centre a region's centre may be

    def is_found_by(self, region: Region) -> bool:
        centre_mm = self.centres_mm.get(region.side, np.inf)
        return region.type == self.type and bool(
            np.linalg.norm(np.subtract(region.centre_mm, centre_mm)) < self.reach_mm
        )


def site(body: Body, arch_mm: float, height_mm: float) -> tuple[Array, Array]:
    """The voxels of the line at this place in the jaw, and which of them are in the bone."""
    place = int(np.searchsorted(ARCH_MM, arch_mm))
    slab = int(np.abs(above_border_mm(body)[:, place] - height_mm).argmin())
    return body.grid.to_voxels(body.slabs[slab], body.lines[slab, place]), body.arch.inside[slab, place]


def insert(body: Body, kind: str, rng: np.random.Generator) -> Inserted:
    """One lesion at a random place between the canine and the second molar."""
    volume, levels = body.grid.volume, body.levels
    spacing = np.array(volume.spacing_mm)
    sign, size_mm = rng.choice([-1, 1]), rng.uniform(4, 8) if kind == "bone island" else rng.uniform(6, 11)
    size_mm = 6 if kind.startswith("smallest") else size_mm
    line, inside = site(
        body, sign * rng.uniform(14, 46), rng.uniform(9.5, 20 if kind == "bone island" else 14)
    )
    centre = line[inside][-4] if "breach" in kind else line[inside].mean(axis=0)
    centres = {"left" if sign > 0 else "right": centre}
    radii_mm = np.full(3, size_mm / 2)
    if kind == "dense socket":
        radii_mm = np.array([7, 3.2, 3.2])
        centre[0] += 3 / spacing[0]
    elif kind == "diffuse sclerosis":
        lines = {side: site(body, sign * 30, 12) for side, sign in (("right", -1), ("left", 1))}
        centres = {side: line[inside].mean(axis=0) for side, (line, inside) in lines.items()}
        radii_mm = np.array([12, 1, 1]) * (1, *[rng.uniform(16, 30)] * 2)

    voxels, strength = volume.voxels.copy(), rng.random()
    for centre in centres.values():
        corners = np.clip(
            [centre - (radii_mm + 8) / spacing, centre + (radii_mm + 8) / spacing], 0, voxels.shape
        )
        box = tuple(slice(int(low), int(high)) for low, high in corners.T)
        old = levels.density(voxels[box].astype(np.float32))
        steps = zip(np.ogrid[box], centre, spacing / radii_mm, strict=True)
        radius = np.sqrt(sum(((axis - middle) * scale) ** 2 for axis, middle, scale in steps))
        share = np.clip((1 - radius) * radii_mm.min() / 0.8 + 0.5, 0, 1)
        depth_mm = np.stack([_depth_mm(plane, spacing[1]) for plane in old])
        cortex = float(np.median(old[(old > 0.6) & (depth_mm < 2.5)]))
        noise = rng.normal(0, 0.03, old.shape)
        if "breach" in kind:
            new, share = np.minimum(old, noise), share * (depth_mm > -1)
        elif kind == "lysis":
            new, share = noise, share * np.clip(depth_mm - 1.2, 0, 1)
        elif (
            kind == "smallest faint lysis"
        ):  # a little denser than soft tissue, and sparing all of the plates
            new, share = np.minimum(old, noise + 0.05), share * (depth_mm > 1.8)
        elif kind == "diffuse sclerosis":
            new, share = old + (0.6 + 0.35 * strength) * np.maximum(cortex - old, 0), share * (depth_mm > 1)
        else:
            new, share = np.maximum(old, cortex * (0.85 + 0.25 * strength) + noise), share * (depth_mm > 1)
        grey = (old + (new - old) * share) * (levels.cortex - levels.soft) + levels.soft
        voxels[box] = np.rint(grey).clip(np.iinfo(voxels.dtype).min, np.iinfo(voxels.dtype).max)
    in_patient = {side: volume.to_patient_mm[:3] @ (*centre, 1) for side, centre in centres.items()}
    type_ = "lytic" if "lysis" in kind or "breach" in kind else "sclerotic"
    return Inserted(replace(volume, voxels=voxels), type_, in_patient, radii_mm.max() + 4)


def _depth_mm(density: Array, mm_per_px: float) -> Array:
    """Signed distance into one slice's bone, with its marrow closed over."""
    margin = round(7 / mm_per_px)
    far = np.pad(density < 0.45, margin, constant_values=True).view(np.uint8)
    near = (cv2.distanceTransform(far, cv2.DIST_L2, 0) * mm_per_px < 6).view(np.uint8)
    return (cv2.distanceTransform(near, cv2.DIST_L2, 0) * mm_per_px - 6)[margin:-margin, margin:-margin]
