"""Trace the cortex's two margins on a straightened strip, from the margin network's scores."""

from dataclasses import dataclass

import numpy as np

from mandiscan.panoramic import networks
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM
from mandiscan.panoramic.trace import trace

MAP_DEPTHS_MM = DEPTHS_MM.reshape(-1, 2).mean(1)
MAP_ALONG_MM = ALONG_MM.reshape(-1, 2).mean(1)
# Neighbouring columns see much the same pixels, so their scores are not independent evidence.
EVIDENCE = 0.5
STEP_SD = 0.7
THINNEST_MM = 0.4


@dataclass(frozen=True)
class Margins:
    """One value for each of `MAP_ALONG_MM`, in the strip's mm."""

    lower_mm: Array
    upper_mm: Array
    lower_doubt_mm: Array  # the mean distance of the network's candidates from the traced line
    upper_doubt_mm: Array
    visible: Array  # 0 to 1: the strip shows a lower border here
    erosion: float  # 0 to 1: the inner margin is layered and porous


def find_margins(strip: Array) -> Margins:
    """`strip` is sampled at `DEPTHS_MM` by `ALONG_MM`, with bone bright."""
    (lower_scores, upper_scores, border_scores), logits = networks.run(
        "margins", networks.margins_input(strip)
    )
    lower_mm, lower_doubt_mm = _follow(lower_scores)
    above_border = MAP_DEPTHS_MM[:, None] > np.minimum(lower_mm + THINNEST_MM, MAP_DEPTHS_MM[-2])
    upper_mm, upper_doubt_mm = _follow(np.where(above_border, upper_scores, -np.inf))
    visible, erosion = (0.5 + 0.5 * np.tanh(each / 2) for each in (border_scores.mean(0), logits[0]))
    return Margins(lower_mm, upper_mm, lower_doubt_mm, upper_doubt_mm, visible, float(erosion))


def _follow(scores: Array) -> tuple[Array, Array]:
    line_mm = np.interp(trace(EVIDENCE * scores, STEP_SD), np.arange(len(scores)), MAP_DEPTHS_MM)
    odds = np.exp(scores - scores.max(0))
    return line_mm, (odds * np.abs(MAP_DEPTHS_MM[:, None] - line_mm)).sum(0) / odds.sum(0)
