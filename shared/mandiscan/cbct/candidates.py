"""What the network takes for lesions, before a classifier has judged their lines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array
from mandiscan.cbct.mandible.body import Body

LesionType = Literal["sclerotic", "lytic"]

# Tuned on lesions inserted into the nine public scans.
EDGE = 0.4  # the likelihood at a lesion's edge
SMALLEST_MM3 = 20


@dataclass(frozen=True)
class Candidate:
    type: LesionType
    cells: Array  # (heights, places, cells) mask

    @cached_property
    def lines(self) -> Array:
        return np.asarray(self.cells.any(axis=-1))


def likelihoods(body: Body) -> dict[LesionType, Array]:
    return {"sclerotic": body.sclerotic, "lytic": body.lytic}


def find_candidates(body: Body) -> list[Candidate]:
    found = []
    for kind, likelihood in likelihoods(body).items():
        pieces, _ = ndimage.label(likelihood > EDGE, np.ones((3, 3, 3)))
        large = np.nonzero(np.bincount(pieces.ravel())[1:] >= SMALLEST_MM3)[0] + 1
        found += [Candidate(kind, pieces == number) for number in large]
    return [each for each in found if (each.lines & body.examined).any()]
