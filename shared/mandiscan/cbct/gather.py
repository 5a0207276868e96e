"""Gather a finished analysis into its evidence."""

import cv2
import numpy as np

from mandiscan.cbct import CONTEXT_FEATURES, PAPER_FEATURES
from mandiscan.cbct.evidence import Evidence
from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.grid import Array, Grid
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.lines import MIDDLE
from mandiscan.cbct.regions import Found

PICTURE_MM_PER_PX = 0.3
MARGIN_MM = 14
WINDOW = (-0.25, 1.45)  # the densities shown as black and as white


def gather_evidence(
    body: Body, table: LineTable, examined: range, scores: Array, threshold: float, found: list[Found]
) -> Evidence:
    """`examined` are the body's slabs that become frames."""
    rows = slice(examined.start, examined.stop)
    volume, slabs = body.grid.volume, np.array(body.slabs[rows])
    centres = body.lines[rows, :, MIDDLE]
    source = body.grid.to_voxels(0, centres)[..., :0:-1]  # [column, row]
    seen_mm = source[body.traced[rows]] * volume.spacing_mm[:0:-1]
    box = np.array([seen_mm.min(axis=0) - MARGIN_MM, seen_mm.max(axis=0) + MARGIN_MM])
    grid = Grid.over(volume, PICTURE_MM_PER_PX, body.grid.slab_mm, box)
    black, white = WINDOW
    frames = [
        cv2.convertScaleAbs(
            np.maximum(body.levels.density(grid.slab(slab)) - black, 0), alpha=255 / (white - black)
        )
        for slab in slabs
    ]
    names = PAPER_FEATURES + CONTEXT_FEATURES
    numbers = np.zeros(scores.shape, np.int16)
    for number, each in enumerate(found, 1):
        numbers[each.lines] = number
    return Evidence(
        jpeg=cv2.imencode(".jpg", np.vstack(frames), (cv2.IMWRITE_JPEG_QUALITY, 88))[1],
        mm_per_px=np.array(PICTURE_MM_PER_PX),
        z_mm=body.grid.to_patient_mm(slabs, centres[:, len(ARCH_MM) // 2])[:, 2],
        arch_mm=ARCH_MM,
        centrelines_px=grid.to_pixels(source).astype(np.float32),
        traced=body.traced[rows],
        scores=scores[rows],
        threshold=np.array(threshold),
        regions=numbers[rows],
        points_mm=table.points_mm.astype(np.float32),
        feature_names=np.array(names),
        features=table.columns(names),
    )
