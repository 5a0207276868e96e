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
SURE = 0.985  # normal anatomy hardly ever reached this certainty
# Three of those scans have a knot of dense bone behind the chin, round the lingual canals. It is normal.
KNOT_MM = {"from_midline": 6, "above_border": 18}
# Under this certainty, a knot in the chin's own prominence is normal too, and so is a small pocket of fat.
UNSURE = 0.95
FAINT_DENSE = 0.8  # under this certainty, a small dense candidate is mostly the wall or the tip of a root
SMALL_MM = 7.5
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
    return [each for each in found if (each.lines & body.examined).any() and not _is_normal(body, each)]


def reaches_crest(body: Body, candidate: Candidate) -> bool:
    heights, places = np.nonzero(candidate.lines)
    return bool((heights >= body.crest_mm[places] - CREST_REACH_MM).any())


def _is_normal(body: Body, candidate: Candidate) -> bool:
    if candidate.diameter_mm >= SMALL_MM:
        return False
    if candidate.type == "lytic":
        return candidate.certainty < UNSURE and not reaches_crest(body, candidate)
    return candidate.certainty < FAINT_DENSE or (candidate.certainty <= SURE and _is_knot(body, candidate))


def _is_knot(body: Body, candidate: Candidate) -> bool:
    heights, places, cells = np.nonzero(candidate.cells)
    return bool(
        abs(ARCH_MM[places].mean()) < KNOT_MM["from_midline"]
        and body.above_border_mm[heights, places].mean() < KNOT_MM["above_border"]
        and (candidate.certainty < UNSURE or cells.mean() < body.middle_cells[heights, places].mean())
    )
