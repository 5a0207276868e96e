"""Follow the mandibular body up and down from one slice, and stack its flattened arches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy import ndimage

from mandiscan.cbct.grid import Array, Grid
from mandiscan.cbct.mandible.band import Band, trace_band
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM, at_lengths, tangents
from mandiscan.cbct.mandible.lines import Arch, flatten, perpendicular_lines
from mandiscan.cbct.mandible.locate import TALLEST_MM, Seed
from mandiscan.cbct.mandible.segmentation import Levels, bone_pieces, cancel_background, field_of_view
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

MM_PER_PX = 0.5
SLAB_MM = 1.0
# Places on the arch, from the midline and positive on the patient's left. The ramus begins near 60 mm.
ARCH_MM = np.arange(-72, 73) * LINE_STEP_MM
JAW_BOX_MM = np.array([[-70, -30], [70, 90]])  # round the chin
LONGEST_DEFECT_MM = 12  # of slices that do not look like the body, between slices that do
CHIN_DRIFT_MM = 14  # how far the front of the arch moves between the border and the roots
TEETH_MM = 6  # how far above the body teeth are looked for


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

    @property
    def has_floor(self) -> bool:
        """The scan goes on below the jaw."""
        return self.slabs.start > 0


def follow_body(volume: Volume, seed: Seed, on_progress: Callable[[float], None]) -> Body:
    corners = np.r_[seed.centreline - 25, seed.centreline + 25, seed.centreline[seed.anchor] + JAW_BOX_MM]
    grid = Grid.over(volume, MM_PER_PX, SLAB_MM, np.array([corners.min(axis=0), corners.max(axis=0)]))
    guide = grid.to_pixels(seed.centreline / volume.spacing_mm[:0:-1] - 0.5) * MM_PER_PX

    @cache
    def image(slab: int) -> Array:
        on_progress(min(1, image.cache_info().currsize * grid.slab_mm / (TALLEST_MM + TEETH_MM)))
        return seed.levels.density(grid.slab(slab))

    bands = _trace_slabs(grid, image, min(seed.slice // grid.per_slab, len(grid) - 1), guide, seed.anchor)
    slabs = range(min(bands), max(bands) + 1)
    lines, arches, traced, in_field = [], [], [], []
    for slab in slabs:
        centreline = bands[slab].centreline
        lengths_mm = _anchor_length_mm(centreline, guide, seed.anchor) - seed.anchor_arch_mm + ARCH_MM
        lines.append(perpendicular_lines(at_lengths(centreline, lengths_mm)))
        arches.append(Arch.cut(image(slab), bands[slab].mask, lines[-1], MM_PER_PX))
        traced.append((lengths_mm >= 0) & (lengths_mm <= (len(centreline) - 1) * LINE_STEP_MM))
        in_field.append(_in_field(image(slab), lines[-1], arches[-1]))
    over = range(slabs[-1], min(slabs.stop + round(TEETH_MM / grid.slab_mm), len(grid)))
    return Body(
        grid=grid,
        levels=seed.levels,
        slabs=slabs,
        lines=np.stack(lines),
        arch=Arch(np.stack([arch.density for arch in arches]), np.stack([arch.inside for arch in arches])),
        traced=np.stack(traced),
        in_field=np.stack(in_field),
        above=np.stack([flatten(image(slab), lines[-1], MM_PER_PX) for slab in over])[1:],
        has_chin=seed.has_chin,
    )


def _trace_slabs(
    grid: Grid, image: Callable[[int], Array], start: int, guide: Array, anchor: int
) -> dict[int, Band]:
    """The band of each slab, from the lower border to the last slab that is still the body."""
    near_guide = np.zeros(image(start).shape, np.uint8)
    cv2.polylines(near_guide, [(guide / MM_PER_PX).astype(np.int32)], False, 1, round(12 / MM_PER_PX))
    first = _band_over(image(start), near_guide > 0)
    if first is None:
        raise Refusal(
            ErrorCode.NO_MANDIBULAR_BODY, "The body of the mandible could not be traced in this scan."
        )
    bands = {start: first}

    def follow(slabs: range) -> None:
        # The threshold adapts to the last slab's cortex, which fades from the border to the teeth.
        cortex = 1.0
        for slab in slabs:
            known = bands[slab - slabs.step].mask | (slab in bands and bands[slab].mask)
            band = _band_over(image(slab) / cortex, known)
            if band is None:
                return
            bands[slab] = band
            cortex = float(np.clip(cortex * np.median(band.plates.mean(axis=0)), 0.7, 1))

    tallest = int(TALLEST_MM / grid.slab_mm)
    follow(range(start - 1, max(start - tallest, -1), -1))
    # Up again from the border, which links the pieces on either side of a defect.
    follow(range(min(bands) + 1, min(min(bands) + tallest, len(grid))))
    top = start
    for slab in range(start + 1, max(bands) + 1):
        has_front = np.hypot(*(bands[slab].centreline - guide[anchor]).T).min() < CHIN_DRIFT_MM
        if (
            bands[slab].is_body_but_for_a_defect
            and has_front
            and (slab - top) * grid.slab_mm <= LONGEST_DEFECT_MM
        ):
            top = slab
    # A gap that opens only in the last few slabs is the crest of a toothless ridge.
    last = range(top, max(top - round(3 / grid.slab_mm), start - 1), -1)
    top = next((slab for slab in last if bands[slab].arch.width_mm[3:-3].all()), top)
    return {slab: band for slab, band in bands.items() if slab <= top}


def _band_over(density: Array, known: Array) -> Band | None:
    """The band of all the bone that lies on the neighbouring slab's: a defect may have cut it in pieces."""
    density = cancel_background(density)
    labels, _ = bone_pieces(density, MM_PER_PX)
    shared = np.bincount(labels[known], minlength=labels.max() + 1)
    joined = shared > 0.2 * np.bincount(labels.ravel())
    joined[0] = False
    return trace_band(density, joined[labels], MM_PER_PX) if joined.any() else None


def _anchor_length_mm(centreline: Array, guide: Array, anchor: int) -> float:
    """How far along a centreline, run on past its ends, it crosses the guide's perpendicular at `anchor`."""
    lengths_mm = np.arange(-60, len(centreline) + 60) * LINE_STEP_MM
    offsets = at_lengths(centreline, lengths_mm) - guide[anchor]
    ahead_mm = offsets @ tangents(guide)[anchor]
    nearest = np.argmin(np.abs(ahead_mm) + 0.3 * np.hypot(*offsets.T))
    return float(lengths_mm[nearest] - ahead_mm[nearest])


def _in_field(density: Array, lines: Array, arch: Arch) -> Array:
    near_bone = ndimage.maximum_filter1d(arch.inside, 7, axis=-1)
    return ((flatten(field_of_view(density), lines, MM_PER_PX) > 0.5) | ~near_bone).all(axis=-1)  # type: ignore[no-any-return]
