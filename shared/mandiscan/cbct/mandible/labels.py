"""The mandible and its regions as one volume of labels: the flattened jaw, bent back."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.cbct.evidence import MANDIBLE
from mandiscan.cbct.mandible.body import BODY_MM, CELL_OFFSETS_MM, Body
from mandiscan.cbct.mandible.flatten import ARCH_MM, HEIGHTS
from mandiscan.cbct.mandible.segment import Mandible

MARGIN_MM = 5


def label_mandible(mandible: Mandible, body: Body, regions: Sequence[Array] = ()) -> Block:
    """1 for bone, and 2 and up for `regions`, on 1 mm voxels in the jaw's frame.

    The body has its fine outline, less the teeth. The rami have the coarse mask.
    """
    arch = body.flat.arch
    frame = arch.frame
    found = transform(np.linalg.inv(frame), np.r_[mandible.points_mm(), body.points_mm(body.examined)])
    first = np.floor(found.min(axis=0)) - MARGIN_MM
    halves = np.ceil((found.max(axis=0) + MARGIN_MM - first) / 2).astype(int)
    coarse = mandible.mask.thickened().resampled(frame @ scaling(2, first + 0.5), halves, outside=0).voxels
    count, rows, columns = (2 * halves).tolist()
    wide = np.stack([cv2.resize(each, (columns, rows)) for each in coarse])
    labels = (cv2.resize(wide.reshape(len(wide), -1), (rows * columns, count)) > 0.5).view(np.uint8)

    flattened = (body.outline & ~body.teeth).astype(np.uint8)
    for number, cells in reversed(list(enumerate(regions, MANDIBLE + 1))):
        flattened[cells] = number
    plan_mm = transform(frame, np.indices((1, rows, columns)).reshape(3, -1).T + first * (0, 1, 1))
    places = KDTree(arch.points_mm).query(plan_mm)[1]
    offsets_mm = ((plan_mm - arch.points_mm[places]) * arch.buccal[places]).sum(axis=1)
    cells = np.rint(offsets_mm - CELL_OFFSETS_MM[0]).astype(int)
    on_lines = np.nonzero(
        (cells >= 0) & (cells < len(CELL_OFFSETS_MM)) & (np.abs(ARCH_MM[places]) < ARCH_MM[-1])
    )[0]
    heights = np.arange(max(first[0], 0), min(first[0] + count, HEIGHTS), dtype=int)[:, None]
    box = (heights - int(first[0]), on_lines)
    fine = flattened[heights, places[on_lines], cells[on_lines]]
    labels[box] = np.where(
        (np.abs(ARCH_MM[places[on_lines]]) <= BODY_MM) | (fine > MANDIBLE), fine, labels[box]
    )
    return Block(labels.reshape(count, rows, columns), frame @ scaling(1, first))
