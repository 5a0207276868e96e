"""One slice's piece of bone traced as a band, and whether it looks like the mandibular body."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM, find_centreline, tangents
from mandiscan.cbct.mandible.lines import Arch, perpendicular_lines
from mandiscan.cbct.mandible.segmentation import fill_bone

# On the three real jaws, slices of the body have a roughness of 0.02 to 0.10; rows of teeth, the maxilla
# and most vertebrae have 0.14 or more.
ROUGHEST = 0.11
WIDTHS_MM = (5.5, 19)  # the hyoid is narrower
CHIN_TURN = np.radians(45)  # within CHIN_MM of arch. A skull or a rib turns by 35 degrees at most
CHIN_MM = 40
BREACH_STEPS = 8
HOOK_LINES = 4  # a centreline hooks toward the corner of a cut end


@dataclass(frozen=True)
class Band:
    mask: Array
    centreline: Array  # (lines, 2) in mm, from the patient's right to left
    arch: Arch
    mm_per_px: float

    @cached_property
    def plates(self) -> Array:
        return self.arch.plates()

    @cached_property
    def steps(self) -> Array:
        """How much the plates' density changes over each 2 mm, as a share of their mean, smallest first."""
        plates = (self.plates[:, 1:] + self.plates[:, :-1]) / 2
        return np.sort(np.abs(plates[:, 2:] - plates[:, :-2]), axis=None) / max(plates.mean(), 1e-6)  # type: ignore[no-any-return]

    @property
    def roughness(self) -> float:
        """Cortex is even; teeth come and go."""
        return float(self.steps.mean())

    @cached_property
    def heading(self) -> Array:
        """The centreline's direction in radians: 0 toward the left, growing round the chin."""
        dx, dy = tangents(self.centreline).T
        return np.unwrap(np.arctan2(dy, dx))  # type: ignore[no-any-return]

    @property
    def is_whole(self) -> bool:
        """The lines stay in the bone and sweep most of it, as they cannot in a ring or a vertebra."""
        widths = self.arch.width_mm
        swept = widths.sum() * LINE_STEP_MM / (self.mask.sum() * self.mm_per_px**2)
        return bool((widths > 0).mean() > 0.85 and swept > 0.72)

    @property
    def is_corticated(self) -> bool:
        """A band as wide as a jaw, between two even plates."""
        return (
            self.is_whole
            and WIDTHS_MM[0] <= np.median(self.arch.width_mm) <= WIDTHS_MM[1]
            and self.roughness < ROUGHEST
        )

    @property
    def is_body_but_for_a_defect(self) -> bool:
        """The same, with a gap and the two edges of a breach forgiven."""
        widths = self.arch.width_mm
        even = self.steps[: -min(BREACH_STEPS, len(self.steps) // 12)].mean() < 0.88 * ROUGHEST
        return bool(even and (widths > 0).mean() > 0.8 and np.median(widths) >= WIDTHS_MM[0])

    def chin(self) -> int | None:
        """The line where the arch bends most, if it bends as a chin does and toward the front."""
        heading = self.heading[HOOK_LINES:-HOOK_LINES]
        reach = min(round(CHIN_MM / LINE_STEP_MM), len(heading) - 1)
        turns = heading[reach:] - heading[:-reach]
        if turns.max() < CHIN_TURN or np.ptp(heading) > np.radians(205):
            return None
        steps = np.arange(len(heading))
        near = np.abs(steps - turns.argmax() - reach / 2) < reach * 0.7
        index = round(np.average(steps, weights=np.maximum(np.gradient(heading), 0) ** 2 * near))
        # The jaw also bends where it meets the ramus, but less, and there it runs from front to back.
        whole = heading[-1] - heading[0] > np.radians(80) and 12 < index < len(steps) - 12
        return index + HOOK_LINES if np.cos(heading[index]) > (-0.3 if whole else 0.7) else None


def trace_band(density: Array, piece: Array, mm_per_px: float) -> Band | None:
    """Segmentation, centreline and flattening of one piece of bone."""
    mask = fill_bone(piece, mm_per_px)
    centreline = find_centreline(mask, mm_per_px) if mask.any() else None
    if centreline is None:
        return None
    heading = np.unwrap(np.arctan2(*tangents(centreline).T[::-1]))
    turn = heading[-1] - heading[0]
    # A curve has the cheek on its outside. Of a straight piece, only the scan's own axes can tell.
    backwards = turn < 0 if abs(turn) > CHIN_TURN else centreline[0, 0] > centreline[-1, 0]
    centreline = centreline[::-1] if backwards else centreline
    return Band(
        mask, centreline, Arch.cut(density, mask, perpendicular_lines(centreline), mm_per_px), mm_per_px
    )
