"""Trace the cortex's two margins on a straightened strip, from the margin network's scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mandiscan.panoramic import networks
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM, STEP_MM
from mandiscan.panoramic.trace import trace

MAP_ALONG_MM = ALONG_MM.reshape(-1, 2).mean(1)
# Neighbouring columns see much the same pixels, so their scores are not independent evidence.
EVIDENCE = 0.5
STEP_SD = 0.7
THINNEST_MM = 0.4
MAX_BORDER_UNCERTAINTY_MM = 0.45
# As shares of the cortex's brightness over the ground below it: the most by which a burnt-out ground varies,
# and the least by which marrow stands above it otherwise (0.38 in the darkest side of `abdi`).
FLAT_GROUND, DARKEST_MARROW = 0.05, 0.35


@dataclass(frozen=True)
class Line:
    """One value for each of `MAP_ALONG_MM`, in the strip's mm."""

    depth_mm: Array
    uncertainty_mm: Array  # the mean distance of the network's candidates from the traced line


class Margins:
    """What the network sees in a strip sampled at `depths_mm` by `ALONG_MM`, with bone bright."""

    def __init__(self, strip: Array, depths_mm: Array = DEPTHS_MM) -> None:
        (lower, self._upper, shown), _ = networks.run("margins", networks.margins_input(strip))
        self._strip, self._depths_mm = strip, depths_mm
        self._map_depths_mm = depths_mm.reshape(-1, 2).mean(1)
        self.lower = _follow(lower, self._map_depths_mm)
        self.visible = networks.sigmoid(shown.mean(0))  # the strip shows a lower border in this column
        self.clear = (self.visible > 0.5) & (self.lower.uncertainty_mm < MAX_BORDER_UNCERTAINTY_MM)

    @cached_property
    def upper(self) -> Line:
        depths_mm = self._map_depths_mm
        lowest_mm = np.minimum(self.lower.depth_mm + THINNEST_MM, depths_mm[-2])
        return _follow(np.where(depths_mm[:, None] > lowest_mm, self._upper, -np.inf), depths_mm)

    def burnt_out(self, from_mm: float, to_mm: float) -> bool:
        """Exposure has made all below some level one black, and with it the cortex's faint outer part.

        Black soft tissue alone is harmless. Marrow that is nearly black too shows that the level is in bone.
        """
        columns = np.flatnonzero((from_mm <= MAP_ALONG_MM) & (to_mm >= MAP_ALONG_MM))

        def band(line: Line, low_mm: float, high_mm: float) -> Array:
            depths_mm = line.depth_mm[columns] + np.arange(low_mm, high_mm, STEP_MM[0])[:, None]
            rows = np.searchsorted(self._depths_mm, depths_mm).clip(max=len(self._strip) - 1)
            levels: Array = np.sort(self._strip[rows, 2 * columns], axis=0)
            return levels

        below = np.sort(band(self.lower, -1.5, -0.3), axis=None)
        low, ground, high = below[np.array([1, 2, 3]) * len(below) // 4]
        cortex = np.median(band(self.upper, -0.8, 0)[-1]) - ground
        if high - low > FLAT_GROUND * cortex:
            return False
        # The hyoid makes an even ground too, but then the strip holds darker parts.
        black = min(ground, np.percentile(self._strip[::4, ::4], 10))
        marrow = band(self.upper, 0.5, 4)
        return bool(np.median(marrow[len(marrow) // 5]) - black < DARKEST_MARROW * (cortex + ground - black))


def _follow(scores: Array, depths_mm: Array) -> Line:
    line_mm = np.interp(trace(EVIDENCE * scores, STEP_SD), np.arange(len(scores)), depths_mm)
    odds = np.exp(scores - scores.max(0))
    return Line(line_mm, (odds * np.abs(depths_mm[:, None] - line_mm)).sum(0) / odds.sum(0))
