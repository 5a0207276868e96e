"""The flattened body of the mandible at full resolution: its outline, its teeth, and the lines to examine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import expit

from mandiscan.cbct.block import Array
from mandiscan.cbct.mandible.flatten import ARCH_MM, HEIGHTS, OFFSETS_MM, SAMPLE_MM, Flattened
from mandiscan.cbct.networks import lesion_input, run

CELL_OFFSETS_MM = (OFFSETS_MM[::2] + OFFSETS_MM[1::2]) / 2  # the network answers for cubes of 1 mm

# From anatomy, in mm.
BODY_MM = 70  # along the arch from the midline: the ramus lies beyond
TALLEST_MM = 38  # over the lower border
BORDER_MM = (4.5, 8.5)  # the solid lower border is dense in everyone; its height is found within these limits
CREST_MM = 3  # the same at the top of a ridge
NECKS_MM = 24  # over the border: the necks of the back teeth may be this low
METAL_REACH_MM = 5  # of the dark streaks beside an implant
EDGE_MM = 2  # at the edge of the field, grey values are unreliable
# Densities.
SOLID = 0.6  # half-way between cortex and ordinary marrow
METAL = 2.1  # enamel reaches 1.8


@dataclass(frozen=True)
class Body:
    """Volumes are (heights, places, cells) and maps are (heights, places), all 1 mm apart."""

    flat: Flattened
    outline: Array  # the mandible, with its defects and the roots in it
    teeth: Array  # teeth, fillings and implants
    sclerotic: Array  # how likely each cell is in a dense lesion: 0 to 1
    lytic: Array
    fragment: Array  # loose dense bone in a lytic lesion

    @cached_property
    def density(self) -> Array:
        """Of each cell; NaN outside the scan's field."""
        return (self.flat.density[..., ::2] + self.flat.density[..., 1::2]) / 2  # type: ignore[no-any-return]

    @cached_property
    def width_mm(self) -> Array:
        return self.outline.sum(axis=-1)  # type: ignore[no-any-return]

    @cached_property
    def has_bone(self) -> Array:
        return self.width_mm >= 2

    @cached_property
    def in_field(self) -> Array:
        """The lines on which the scan goes on past the bone, to both sides and along the arch."""
        beside = ndimage.maximum_filter1d(self.outline, 3, axis=-1)
        cut = (np.isnan(self.density) & beside).any(axis=-1) & self.has_bone
        unseen = np.isnan(self.density[..., len(CELL_OFFSETS_MM) // 2]) & ~self.has_bone
        return ~cut & ~ndimage.maximum_filter1d(unseen, 2 * EDGE_MM + 1, axis=1)  # type: ignore[no-any-return]

    @cached_property
    def border_mm(self) -> Array:
        """(places,): the height of the lower border; where that is out of view, of the lowest bone seen."""
        known = self.has_bone.any(axis=0)
        lowest = np.interp(ARCH_MM, ARCH_MM[known], self.has_bone.argmax(axis=0)[known] - 0.5)
        return ndimage.gaussian_filter1d(lowest, 1.5, mode="nearest")  # type: ignore[no-any-return]

    @cached_property
    def crest_mm(self) -> Array:
        """(places,): the height of the top of the bone."""
        return np.where(self.has_bone.any(axis=0), HEIGHTS - 0.5 - self.has_bone[::-1].argmax(axis=0), 0)

    @cached_property
    def above_border_mm(self) -> Array:
        return np.arange(HEIGHTS)[:, None] - self.border_mm

    @cached_property
    def examined(self) -> Array:
        """The lines through the body, from its border to its crest."""
        in_body = (np.abs(ARCH_MM) <= BODY_MM) & (self.above_border_mm <= TALLEST_MM)
        return self.has_bone & self.in_field & in_body & self.flat.in_slices[:, None]  # type: ignore[no-any-return]

    @cached_property
    def middle_cells(self) -> Array:
        """The cell half-way through the bone on each line."""
        cells = np.arange(len(CELL_OFFSETS_MM))
        total = self.outline @ cells
        return np.where(self.width_mm > 0, total / np.maximum(self.width_mm, 1), cells.mean())

    @cached_property
    def plates(self) -> Array:
        """(2, heights, places): the peak density of the lingual plate and of the buccal one."""
        near = ndimage.maximum_filter1d(self.outline, 3) & np.isfinite(self.density)
        buccal = np.arange(len(CELL_OFFSETS_MM)) > self.middle_cells[..., None]
        return np.stack(
            [self.density.max(axis=-1, where=near & side, initial=0) for side in (~buccal, buccal)]
        )

    @cached_property
    def marrow_lines(self) -> Array:
        """The paper's lines, through two plates and the marrow: not the solid border or crest, nor metal."""
        middle = np.take_along_axis(self.density, np.rint(self.middle_cells).astype(int)[..., None], -1)
        hollow = self.has_bone & (self.above_border_mm >= BORDER_MM[0] - 1.5) & (middle[..., 0] < SOLID)
        first_mm = np.where(hollow, self.above_border_mm + 1.3, np.inf).min(axis=0).clip(*BORDER_MM)
        # A dense focus that rests on the border does not thicken it.
        first_mm = ndimage.grey_opening(ndimage.median_filter(first_mm, 5), 15, mode="nearest")
        metal = ((self.density > METAL) & self.outline).any(axis=-1)
        between = (self.above_border_mm >= first_mm) | ~self.sees(self.border_mm - 2)
        between &= (np.arange(HEIGHTS)[:, None] <= self.crest_mm - CREST_MM) | ~self.sees(self.crest_mm + 2)
        between &= self.above_border_mm <= NECKS_MM
        return self.examined & between & ~ndimage.maximum_filter(metal, (3, 2 * METAL_REACH_MM + 1))  # type: ignore[no-any-return]

    def sees(self, heights_mm: Array) -> Array:
        """(places,): whether the scan shows the middle of the line at each place's height."""
        rows = np.rint(heights_mm).astype(int).clip(0, HEIGHTS - 1)
        return np.isfinite(self.density[rows, np.arange(len(ARCH_MM)), len(CELL_OFFSETS_MM) // 2])  # type: ignore[no-any-return]

    def samples_in_bone(self, lines: Array) -> Array:
        """(lines, samples): the outline, on the lines' own finer samples."""
        return np.repeat(self.outline[lines], round(1 / SAMPLE_MM), axis=-1)

    def points_mm(self, lines: Array) -> Array:
        """(lines, 3): the middle of each, in the patient."""
        heights, places = np.nonzero(lines)
        return self.flat.arch.at(heights, places, self.middle_cells[lines] + CELL_OFFSETS_MM[0])


def outline_body(flat: Flattened) -> Body:
    """Refine the coarse mask. The outline is what the bone would be without its defects."""
    mandible, teeth, *lesions = expit(run("lesions", lesion_input(flat.density, ARCH_MM)))
    seen = np.isfinite(flat.density[..., ::2] + flat.density[..., 1::2])
    sclerotic, lytic, fragment = (each * seen for each in lesions)
    pieces, count = ndimage.label((np.maximum(mandible, lytic) > 0.5) & seen)
    # The paper keeps the largest piece. A defect can cut the jaw in two, so keep all in the coarse mask.
    shared = np.bincount(pieces[::2, ::2][flat.coarse_mask[..., ::2]], minlength=count + 1)
    kept = 4 * shared > 0.25 * np.bincount(pieces.ravel())
    kept[0] = False
    outline = kept[pieces]
    near = ndimage.maximum_filter(outline, 3)
    return Body(flat, outline, teeth > 0.5, sclerotic * near, lytic * near, fragment * near)
