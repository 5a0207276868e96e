"""A scan's mandible and regions as labels on the grid of its own files: 1 is the mandible, 1 + n region n."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.cbct.evidence import MANDIBLE, Anatomy, Evidence
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.cbct import CbctResult

_HALF = 127  # of a label's share, from 0 to 255


def anatomy_of(evidence: Evidence) -> Anatomy:
    if evidence.anatomy is None:
        raise Refusal(
            ErrorCode.NO_SUCH_REPORT,
            "Mandiscan 0.1.0 kept no sections or labels of this scan. Analyse it again to get them.",
        )
    return evidence.anatomy


def label_names(result: CbctResult) -> dict[int, str]:
    regions = {
        MANDIBLE + number: f"Region {number}: {region.type}, {region.side} {region.place} area"
        for number, region in enumerate(result.regions, 1)
    }
    return {MANDIBLE: "Mandible", **regions}


def labelled_slices(labels: Block, grid: SourceGrid) -> Iterator[tuple[Array, list[int]]]:
    """Each slice of the grid in turn, with the labels that may be in it. One array serves for all slices."""
    shares = [
        share
        for label in range(MANDIBLE, int(labels.voxels.max()) + 1)
        if (share := _share_of(label, labels, grid))
    ]
    plane = np.zeros(grid.shape[1:], np.uint8)
    drawn: list[_Share] = []
    for index in range(grid.shape[0]):
        for share in drawn:
            plane[share.box] = 0
        drawn = [share for share in shares if share.draw(index, plane)]
        yield plane, [share.label for share in drawn]


@dataclass(frozen=True)
class _Share:
    """How much of each cell a label fills. A cell is a whole number of the grid's voxels, about 1 mm wide.

    Enlarging one slice at a time gives a smooth edge, with no volume of the grid's size in memory.
    """

    label: int
    cells: Array  # uint8
    first: Array  # (3,): the grid's index of the first cell's first voxel
    voxels_per_cell: Array  # (3,)

    @cached_property
    def box(self) -> tuple[slice, ...]:
        stop = self.first + self.voxels_per_cell * self.cells.shape
        return tuple(map(slice, self.first[1:], stop[1:]))

    def draw(self, index: int, plane: Array) -> bool:
        place = (index - self.first[0] + 0.5) / self.voxels_per_cell[0] - 0.5
        if not -0.5 <= place <= len(self.cells) - 0.5:
            return False
        under = int(max(place, 0))
        rise = max(place - under, 0)
        over = min(under + 1, len(self.cells) - 1)
        coarse = cv2.addWeighted(self.cells[under], 1 - rise, self.cells[over], rise, 0)
        if coarse.max() <= _HALF:
            return False
        rows, columns = self.voxels_per_cell[1:] * coarse.shape
        target = plane[self.box]
        fine = cv2.resize(coarse, (columns, rows))[: target.shape[0], : target.shape[1]]
        if self.label == MANDIBLE:  # it is drawn first
            cv2.threshold(fine, _HALF, MANDIBLE, cv2.THRESH_BINARY, target)
        else:
            target[fine > _HALF] = self.label
        return True


def _share_of(label: int, labels: Block, grid: SourceGrid) -> _Share | None:
    # The mandible is taken with its regions, so that no gap opens between them.
    inside = labels.voxels >= MANDIBLE if label == MANDIBLE else labels.voxels == label
    if not inside.any():
        return None
    to_patient_mm = np.array(grid.to_patient_mm)
    to_grid = np.linalg.solve(to_patient_mm, labels.to_patient_mm)
    voxel_mm = np.linalg.norm(to_patient_mm[:3, :3], axis=0)
    per_cell = np.maximum(np.rint(labels.spacing_mm.min() / voxel_mm), 1).astype(int)
    places = transform(to_grid, np.transpose(np.unravel_index(np.flatnonzero(inside), inside.shape)))
    margin = labels.spacing_mm.max() / voxel_mm
    first = np.maximum(places.min(axis=0) - margin, 0).astype(int)
    stop = np.minimum(places.max(axis=0) + margin + 1, grid.shape)
    if (stop <= first).any():
        return None
    cells = ndimage.affine_transform(
        inside * np.uint8(255),
        np.linalg.solve(to_grid, scaling(per_cell, first + (per_cell - 1) / 2)),
        output_shape=tuple(np.ceil((stop - first) / per_cell).astype(int)),
        order=1,
        mode="grid-constant",
    )
    return _Share(label, cells, first, per_cell)
