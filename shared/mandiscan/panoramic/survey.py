"""A first, long look along one side. It finds the true border, which the outline can miss by 4 mm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mandiscan.panoramic.jaw import Jaw
from mandiscan.panoramic.locate import Located
from mandiscan.panoramic.margins import Margins
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import Baseline
from mandiscan.schemas.results.findings import SideName

# The strip is centred this far behind the site, so that it holds the cortex that is graded.
BEHIND_MM = 8
# It is coarser than the strip that is measured, which halves its cost.
SURVEY_ALONG_MM = (np.arange(112) - 55.5) * 0.46
SURVEY_DEPTHS_MM = (np.arange(96) - 44) * 0.18
# The chin's corner is where the border turns most between two chords of this length, and then runs level.
# Each pair of angles goes from no corner to a certain one. In between the site moves part of the way, so
# that a harmless change cannot make it jump. In 98% of the sides of `abdi` the turn is under 10 degrees.
CHORD_MM = 8
TURN_DEGREES = (9, 12)
SLOPE_DEGREES = (10, 5)
CORNER_CLEARANCE_MM = 9
FURTHEST_MOVE_MM = 11


@dataclass(frozen=True)
class Survey:
    """Lengths are in mm of a jaw of average size, along the border from the site and toward the chin."""

    along_mm: Array  # (n,)
    border: Array  # (n, 2) pixels
    clear: Array  # whether the border is plain to see
    weights: Array
    jaw: Jaw

    @classmethod
    def of(cls, located: Located, side: SideName, site: Array) -> Self:
        jaw, px = located.jaw, 1 / located.jaw.mm_per_px
        middle = jaw.border_near(site, side, BEHIND_MM * px)[0]
        rough = Baseline.fit(jaw.border_near(middle, side, SURVEY_ALONG_MM[-1] * px), middle)
        margins = Margins(located.strip(rough, SURVEY_ALONG_MM, SURVEY_DEPTHS_MM), SURVEY_DEPTHS_MM)
        border = rough.point(SURVEY_ALONG_MM.reshape(-1, 2).mean(1) * px, margins.lower.depth_mm * px)
        travelled_mm = np.cumsum(np.linalg.norm(np.diff(border, axis=0, prepend=border[:1]), axis=1)) / px
        site_mm = np.interp(site @ rough.tangent, border @ rough.tangent, travelled_mm)
        weights = (margins.visible + 0.01) / (margins.lower.uncertainty_mm + 0.1)
        clear = margins.clear & located.above_the_edge(border)
        return cls(travelled_mm - site_mm, border, clear, weights, jaw)

    def point(self, along_mm: Array | float) -> Array:
        return np.stack([np.interp(along_mm, self.along_mm, each) for each in self.border.T], axis=-1)

    def baseline(self, middle_mm: float, reach_mm: float) -> Baseline:
        """The parabola through the border within `reach_mm` of `middle_mm`."""
        inside = np.clip(reach_mm + 0.5 - np.abs(self.along_mm - middle_mm), 0, 1)
        near = inside > 0
        return Baseline.fit(self.border[near], self.point(middle_mm), (self.weights * inside)[near])

    def clear_share(self, middle_mm: float, reach_mm: float) -> float:
        return float(self.clear[np.abs(self.along_mm - middle_mm) < reach_mm].mean())

    def off_the_chin_mm(self) -> float:
        """Where the site should be: 0, or further back if the chin is so wide that its corner is too near.

        The chin widens when a patient stands too far back. Its cortex is not the one that the limits are for.
        """
        places_mm = np.arange(-6, CORNER_CLEARANCE_MM, 0.25)
        ends_mm = places_mm + np.array([[-CHORD_MM], [0], [CHORD_MM]])
        chords = np.diff(self.point(ends_mm), axis=0)
        before, after = np.degrees(np.arctan2(chords @ self.jaw.down, np.abs(chords @ self.jaw.axis)))
        turns = (before - after) * np.interp(ends_mm, self.along_mm, self.clear).min(0)
        corner = turns.argmax()
        certainty = _ramp(turns[corner], *TURN_DEGREES) * _ramp(after[corner], *SLOPE_DEGREES)
        return float(-certainty * min(CORNER_CLEARANCE_MM - places_mm[corner], FURTHEST_MOVE_MM))


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(max((value - zero_at) / (one_at - zero_at), 0), 1)
