"""What the network takes for lesions, before a classifier has judged their lines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array
from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.flatten import ARCH_MM

LesionType = Literal["sclerotic", "lytic"]

# Tuned on lesions inserted into the nine public scans.
EDGE = 0.4  # the likelihood at a lesion's edge
SMALLEST_MM3 = 20
CORE_SHARE = 0.3  # of a candidate's cells, on which the network's certainty is read
SURE = 0.985  # no normal anatomy reached this certainty
# Three of those scans have a knot of dense bone behind the chin, round the lingual canals. It is normal.
KNOT_MM = {"from_midline": 6, "above_border": 18, "diameter": 7.5}
# Under this certainty, a knot in the chin's own prominence is normal too, and so is a small pocket of fat.
UNSURE = 0.95
MARROW_SPACE_MM = 7.5
CREST_REACH_MM = 3


@dataclass(frozen=True)
class Candidate:
    type: LesionType
    cells: Array  # (heights, places, cells) mask
    certainty: float = 0  # the network's likelihood in its core

    @cached_property
    def lines(self) -> Array:
        return np.asarray(self.cells.any(axis=-1))

    @property
    def diameter_mm(self) -> float:
        """Of a ball of its volume."""
        return float(np.cbrt(6 / np.pi * self.cells.sum()))


def likelihoods(body: Body) -> dict[LesionType, Array]:
    return {"sclerotic": body.sclerotic, "lytic": body.lytic}


def find_candidates(body: Body) -> list[Candidate]:
    found = []
    for kind, likelihood in likelihoods(body).items():
        pieces, _ = ndimage.label(likelihood > EDGE, np.ones((3, 3, 3)))
        large = np.nonzero(np.bincount(pieces.ravel())[1:] >= SMALLEST_MM3)[0] + 1
        found += [
            Candidate(kind, cells, float(np.quantile(likelihood[cells], 1 - CORE_SHARE)))
            for cells in (pieces == number for number in large)
        ]
    seen = (each for each in found if (each.lines & body.examined).any())
    return [each for each in seen if not (_is_knot(body, each) or _is_marrow_space(body, each))]


def reaches_crest(body: Body, candidate: Candidate) -> bool:
    heights, places = np.nonzero(candidate.lines)
    return bool((heights >= body.crest_mm[places] - CREST_REACH_MM).any())


def _is_marrow_space(body: Body, candidate: Candidate) -> bool:
    is_faint = candidate.certainty < UNSURE and candidate.diameter_mm < MARROW_SPACE_MM
    return candidate.type == "lytic" and is_faint and not reaches_crest(body, candidate)


def _is_knot(body: Body, candidate: Candidate) -> bool:
    if candidate.type != "sclerotic" or candidate.certainty > SURE:
        return False
    heights, places, cells = np.nonzero(candidate.cells)
    return bool(
        abs(ARCH_MM[places].mean()) < KNOT_MM["from_midline"]
        and body.above_border_mm[heights, places].mean() < KNOT_MM["above_border"]
        and candidate.diameter_mm < KNOT_MM["diameter"]
        and (candidate.certainty < UNSURE or cells.mean() < body.middle_cells[heights, places].mean())
    )
