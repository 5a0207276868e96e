"""Grade the erosion of the cortex behind the mental foramen, by Klemetti's index. It needs no scale."""

from dataclasses import dataclass

import numpy as np

from mandiscan.panoramic import networks
from mandiscan.panoramic.locate import Located
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import ALONG_MM, DEPTHS_MM, Baseline
from mandiscan.panoramic.survey import Survey
from mandiscan.schemas.results.panoramic import Mci

# The middle of the stretch that is graded, behind the site. Of six stretches, this one agreed best with
# the grades of the training images.
BEHIND_MM = 10
GRADED_DEPTHS_MM = DEPTHS_MM[48:160]
MIN_CLEAR_SHARE = 0.4
# Set on the training images' cross-validated scores, which `training/erosion.py` prints.
C2_FROM, C3_FROM = 0.22, 0.55
DRAWN_DEPTH_MM = 7  # of the outline that shows the stretch


@dataclass(frozen=True)
class Erosion:
    mci: Mci  # its score is 0 for a certain C1, 0.5 for a certain C2, 1 for a certain C3
    outline: Array  # (n, 2) pixels round the stretch


def graded_baseline(survey: Survey, site_mm: float) -> Baseline | None:
    """None if too little of the border shows there."""
    stretch = (site_mm - BEHIND_MM, ALONG_MM[-1])
    return survey.baseline(*stretch) if survey.clear_share(*stretch) >= MIN_CLEAR_SHARE else None


def grade_erosion(located: Located, baseline: Baseline) -> Erosion:
    strip = located.strip(baseline, ALONG_MM, GRADED_DEPTHS_MM)
    at_least_c2_and_c3 = networks.sigmoid(networks.classify("erosion", networks.margins_input(strip)))
    px = 1 / located.jaw.mm_per_px
    along_px = np.linspace(ALONG_MM[0], ALONG_MM[-1], 9) * px
    below, above = baseline.point(along_px, np.array([[-1], [DRAWN_DEPTH_MM]]) * px)
    score = round(float(at_least_c2_and_c3.mean()), 3)
    mci = Mci(grade="C3" if score >= C3_FROM else "C2" if score >= C2_FROM else "C1", score=score)
    return Erosion(mci, np.concatenate([below, above[::-1]]))
