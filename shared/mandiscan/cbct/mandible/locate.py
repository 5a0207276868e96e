"""Find the one slice that is most surely mandibular body. The paper chose its slices by hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mandiscan.cbct.grid import Array, Grid
from mandiscan.cbct.mandible.band import ROUGHEST, Band, trace_band
from mandiscan.cbct.mandible.centreline import tangents
from mandiscan.cbct.mandible.lines import flatten
from mandiscan.cbct.mandible.segmentation import (
    AIR_DENSITY,
    Levels,
    bone_pieces,
    cancel_background,
    field_of_view,
    find_levels,
)
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

SEARCH_MM_PER_PX = 1.0
SEARCH_STEP_MM = 2.0
SHORTEST_MM = 24
TALLEST_MM = 29  # from the lowest point of the jaw: above that, the front teeth leave the bone
# With no chin in view, the direction of the arch at its front end tells how far that is from the midline.
FRONT_DEGREES, FRONT_ARCH_MM = (0, 25, 45, 60, 75), (1, 10, 22, 33, 42)


@dataclass(frozen=True)
class Seed:
    """Where the body was found. Points are [x, y] in mm from the slices' corner."""

    slice: int
    levels: Levels
    centreline: Array
    anchor: int  # the line from which places on the arch are counted
    anchor_arch_mm: float  # 0 if that line is the midline

    @property
    def has_chin(self) -> bool:
        return self.anchor_arch_mm == 0


def locate_body(volume: Volume, on_progress: Callable[[float], None]) -> list[Seed]:
    """The best slice first, then every slice found of the same jaw, from the lowest."""
    grid = Grid.over(volume, SEARCH_MM_PER_PX, slab_mm=0)
    step = max(1, int(SEARCH_STEP_MM / grid.slab_mm))
    found: list[tuple[Band, Seed]] = []
    bone_seen = False
    for index in range((len(grid) - 1) % step // 2, len(grid), step):
        on_progress(index / len(grid))
        grey = grid.slab(index)
        for band, levels in _bands(grey):
            bone_seen |= _could_be_jaw(band)
            if anchor := _anchor(band, grey, levels):
                seed = Seed(index, _levels_of(band, grey, levels), band.centreline + 0.5, *anchor)
                found.append((band, seed))
    if found:
        best = max(found, key=lambda each: _merit(*each))[1]
        return [best] + [
            seed
            for _, seed in found
            if seed.has_chin == best.has_chin
            and abs(seed.slice - best.slice) * grid.slab_mm < TALLEST_MM
            and np.hypot(*(seed.centreline[seed.anchor] - best.centreline[best.anchor])) < TALLEST_MM / 2
        ]
    if bone_seen:
        raise Refusal(
            ErrorCode.NO_MANDIBULAR_BODY,
            "No slice shows the body of the mandible: these show teeth, the upper jaw or other bone. "
            "Send axial slices of the lower jaw that reach below the roots of the teeth.",
        )
    raise Refusal(
        ErrorCode.NOT_JAW_SCAN,
        "This scan shows no mandibular body. Send a CBCT or CT series of the lower jaw.",
    )


def _merit(band: Band, seed: Seed) -> float:
    """No other bone in a head is so dense, so even and so long."""
    length = min(len(band.centreline), 110) * (1 if seed.has_chin else 0.5)
    return (seed.levels.cortex - seed.levels.soft) * (ROUGHEST + 0.06 - band.roughness) * length


def _bands(grey: Array) -> Iterator[tuple[Band, Levels]]:
    levels = find_levels(grey, SEARCH_MM_PER_PX)
    if levels.cortex <= levels.soft:
        return
    density = cancel_background(levels.density(grey))
    labels, pieces = bone_pieces(density, SEARCH_MM_PER_PX)
    for piece in pieces[:3]:
        if band := trace_band(density, labels == piece, SEARCH_MM_PER_PX):
            yield band, levels


def _could_be_jaw(band: Band) -> bool:
    """Teeth and the maxilla bend like a chin."""
    return band.is_whole and band.chin() is not None and 4 <= np.median(band.arch.width_mm) <= 16


def _anchor(band: Band, grey: Array, levels: Levels) -> tuple[int, float] | None:
    """A line of known place on the arch, or None if this band is not the body."""
    if (
        len(band.centreline) < SHORTEST_MM
        or not band.is_corticated
        or np.median(band.plates.min(axis=0)) < 0.5
    ):
        return None
    density = levels.density(grey)
    if (density[_surround(band)] < AIR_DENSITY).mean() > 0.3:  # a chin rest, or the wall of a sinus
        return None
    if (chin := band.chin()) is not None:
        return chin, 0
    # A ramus looks the same, but its front edge is in view. The body runs on, out of a small field.
    front, outward = (
        (0, -1) if band.centreline[0, 1] < band.centreline[-1, 1] else (len(band.centreline) - 1, 1)
    )
    ahead = band.centreline[front] + outward * np.arange(4, 11)[:, None] * tangents(band.centreline)[front]
    seen = field_of_view(density)
    if np.median(band.arch.width_mm) >= 7 and flatten(seen, ahead[None], SEARCH_MM_PER_PX).mean() < 0.6:
        heading = np.median(band.heading[:12] if front == 0 else band.heading[-12:])
        degrees = np.degrees(np.arccos(abs(np.cos(heading))))
        return front, -outward * float(np.interp(degrees, FRONT_DEGREES, FRONT_ARCH_MM))
    return None


def _surround(band: Band) -> Array:
    """The pixels 2 to 4 mm from the bone."""
    near, far = (cv2.dilate(band.mask.view(np.uint8), np.ones((size, size), np.uint8)) for size in (5, 9))
    return far > near


def _levels_of(band: Band, grey: Array, rough: Levels) -> Levels:
    """The levels of this band's own plates and surroundings, which teeth and metal cannot sway."""
    around = grey[_surround(band)]
    soft = float(np.median(around)) if around.size else rough.soft
    return Levels(soft, rough.soft + float(np.median(band.plates.mean(axis=0))) * (rough.cortex - rough.soft))
