"""Follow the mandibular body up and down from one slice, and stack its flattened arches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mandiscan.cbct.band import Band, trace_band
from mandiscan.cbct.centreline import LINE_STEP_MM, at_lengths, tangents
from mandiscan.cbct.grid import Array, Grid
from mandiscan.cbct.lines import Arch, flatten, perpendicular_lines
from mandiscan.cbct.locate import Seed
from mandiscan.cbct.segmentation import Levels, bone_pieces, cancel_background, depth_mm, field_of_view
from mandiscan.errors import Refusal
from mandiscan.reading.images import Volume

MM_PER_PX = 0.5
SLAB_MM = 1.0
# Places on the arch, from the midline and positive on the patient's left. The ramus begins near 60 mm.
ARCH_MM = np.arange(-72, 73) * LINE_STEP_MM
TALLEST_MM = 29  # from the lowest point of the jaw: above that, the front teeth leave the bone
LONGEST_DEFECT_MM = 12  # of slices that do not look like the body, between slices that do
TEETH_MM = 8  # how far above the body teeth are looked for


@dataclass(frozen=True)
class Body:
    """The flattened jaw. Arrays are (slabs, places, ...), lowest slab first, with places at `ARCH_MM`."""

    grid: Grid
    levels: Levels
    slabs: range  # of the grid
    lines: Array  # (slabs, places, samples, 2) in the grid's mm
    arch: Arch
    traced: Array  # the line is on its slab's centreline, not past an end
    in_field: Array  # the scan goes on past the bone at both ends of the line
    above: Array  # (slabs, places, samples) densities on the top slab's lines, in the slabs over it
    has_chin: bool
    has_floor: bool  # the scan goes on below the jaw


def follow_body(volume: Volume, seed: Seed, on_progress: Callable[[float], None]) -> Body:
    chin = seed.centreline[seed.anchor]
    reach = np.array([[-70, -30], [70, 90]]) + chin
    box = np.array(
        [np.minimum(seed.centreline.min(0) - 25, reach[0]), np.maximum(seed.centreline.max(0) + 25, reach[1])]
    )
    grid = Grid.over(volume, MM_PER_PX, SLAB_MM, box)
    corner = np.array([grid.columns.start, grid.rows.start]) * volume.spacing_mm[:0:-1] + MM_PER_PX / 2
    anchor, direction = chin - corner, tangents(seed.centreline)[seed.anchor]
    start = min(seed.slice // grid.per_slab, len(grid) - 1)
    images: dict[int, Array] = {}

    def image(index: int) -> Array:
        if index not in images:
            images[index] = seed.levels.density(grid.slab(index))
            on_progress(min(1, len(images) * grid.slab_mm / (TALLEST_MM + TEETH_MM)))
        return images[index]

    def follow(indices: range, known: Array) -> dict[int, Band]:
        bands = {}
        for index in indices:
            band = _band_over(cancel_background(image(index)), known)
            if band is None:
                break
            bands[index], known = band, band.mask
        return bands

    known = np.zeros(image(start).shape, bool)
    columns, rows = np.clip((seed.centreline - corner) / MM_PER_PX, 0, grid.size_px - 1).astype(int).T
    known[rows, columns] = True
    first = _band_over(cancel_background(image(start)), _widened(known))
    if first is None:
        raise Refusal("no_mandibular_body", "The body of the mandible could not be traced in this scan.")
    tallest = int(TALLEST_MM / grid.slab_mm)
    bands = follow(range(start - 1, max(start - tallest, -1), -1), first.mask) | {start: first}
    lowest = min(bands)
    bands |= follow(range(start + 1, min(lowest + tallest, len(grid))), first.mask)
    top = start
    for index in range(start + 1, max(bands) + 1):
        near_anchor = np.hypot(*(bands[index].centreline - anchor).T).min() < 14
        if bands[index].is_corticated and near_anchor and (index - top) * grid.slab_mm <= LONGEST_DEFECT_MM:
            top = index

    slabs = range(lowest, top + 1)
    places = [_places(bands[index].centreline, anchor, direction) - seed.anchor_arch_mm for index in slabs]
    lines = np.stack(
        [
            perpendicular_lines(at_lengths(bands[index].centreline, along))
            for index, along in zip(slabs, places, strict=True)
        ]
    )
    arches = [
        Arch.cut(image(index), bands[index].mask, cut, MM_PER_PX)
        for index, cut in zip(slabs, lines, strict=True)
    ]
    lengths = np.array([(len(bands[index].centreline) - 1) * LINE_STEP_MM for index in slabs])
    over = range(top, min(top + 1 + round(TEETH_MM / grid.slab_mm), len(grid)))
    return Body(
        grid=grid,
        levels=seed.levels,
        slabs=slabs,
        lines=lines,
        arch=Arch(np.stack([arch.density for arch in arches]), np.stack([arch.inside for arch in arches])),
        traced=(np.array(places) >= 0) & (np.array(places) <= lengths[:, None]),
        in_field=np.stack([_in_field(image(i), lines[n], arches[n]) for n, i in enumerate(slabs)]),
        above=np.stack([flatten(image(index), lines[-1], MM_PER_PX) for index in over])[1:],
        has_chin=seed.has_chin,
        has_floor=lowest > 0,
    )


def _in_field(density: Array, lines: Array, arch: Arch) -> Array:
    near_bone = ndimage.maximum_filter1d(arch.inside, 7, axis=-1)
    return ((flatten(field_of_view(density), lines, MM_PER_PX) > 0.5) | ~near_bone).all(axis=-1)  # type: ignore[no-any-return]


def _widened(mask: Array) -> Array:
    return depth_mm(~mask, MM_PER_PX) < 6  # type: ignore[no-any-return]


def _band_over(density: Array, known: Array) -> Band | None:
    """The band of all the bone that lies on the neighbouring slab's: a defect may have cut it in pieces."""
    labels, _ = bone_pieces(density, MM_PER_PX)
    shared = np.bincount(labels[known], minlength=labels.max() + 1)
    joined = shared > 0.2 * np.bincount(labels.ravel())
    joined[0] = False
    return trace_band(density, joined[labels], MM_PER_PX) if joined.any() else None


def _places(centreline: Array, anchor: Array, direction: Array) -> Array:
    """The lengths along a centreline of `ARCH_MM`, counted from where it crosses the anchor's line."""
    lengths = np.arange(-60, len(centreline) + 60) * LINE_STEP_MM
    offsets = at_lengths(centreline, lengths) - anchor
    ahead = offsets @ direction
    nearest = np.argmin(np.abs(ahead) + 0.3 * np.hypot(*offsets.T))
    return lengths[nearest] - ahead[nearest] + ARCH_MM  # type: ignore[no-any-return]
