"""Gather a finished analysis into its evidence."""

import cv2
import numpy as np

from mandiscan.cbct.block import Array, Block, scaling, transform
from mandiscan.cbct.evidence import Anatomy, Evidence
from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.flatten import ARCH_MM, Flattened
from mandiscan.cbct.mandible.labels import label_mandible
from mandiscan.cbct.mandible.segment import Mandible
from mandiscan.cbct.regions import Found
from mandiscan.reading.images import Volume
from mandiscan.schemas.features import FEATURE_NAMES

PICTURE_MM_PER_PX = 0.3
MARGIN_MM = 14
WINDOW = (-0.25, 1.45)  # the densities shown as black and as white


def gather_evidence(
    volume: Volume,
    mandible: Mandible,
    body: Body,
    table: LineTable,
    scores: Array,
    threshold: float,
    found: list[Found],
    width_sites_mm: Array,
) -> Evidence:
    arch = body.flat.arch
    heights = np.nonzero(body.examined.any(axis=1))[0]
    rows, count = slice(heights[0], heights[-1] + 1), heights[-1] + 1 - heights[0]
    centreline = transform(np.linalg.inv(arch.frame), arch.points_mm)[:, 1:]
    seen = centreline[body.examined.any(axis=0)]
    corner = seen.min(axis=0) - MARGIN_MM
    size_px = np.ceil((np.ptp(seen, axis=0) + 2 * MARGIN_MM) / PICTURE_MM_PER_PX).astype(int)
    centreline_px = ((centreline - corner)[:, ::-1] / PICTURE_MM_PER_PX).astype(np.float32)
    numbers = np.zeros(scores.shape, np.int16)
    for number, each in reversed(list(enumerate(found, 1))):
        numbers[each.extent.lines & table.listed] = number
    anatomy = Anatomy(
        grey=_windowed(body.flat).thickened(),
        labels=label_mandible(mandible, body, [each.extent.cells for each in found]),
        arch_points_mm=arch.at(heights[0], np.arange(len(ARCH_MM))),
        buccal=arch.buccal,
        up=arch.up,
        width_sites_mm=width_sites_mm,
        source=volume.source_grid(),
        frames_shape=np.array([count, *size_px]),
        frames_to_patient_mm=arch.frame
        @ scaling((1, PICTURE_MM_PER_PX, PICTURE_MM_PER_PX), (heights[0], *corner)),
    )
    return Evidence(
        mm_per_px=np.array(PICTURE_MM_PER_PX),
        z_mm=arch.at(heights[0] + np.arange(count), len(ARCH_MM) // 2)[:, 2],
        arch_mm=ARCH_MM,
        centrelines_px=np.broadcast_to(centreline_px, (count, *centreline_px.shape)),
        traced=np.broadcast_to(body.examined.any(axis=0), (count, len(ARCH_MM))),
        scores=np.where(body.examined, scores, np.nan)[rows],
        threshold=np.array(threshold),
        regions=numbers[rows],
        listed=table.listed[rows],
        points_mm=table.points_mm.astype(np.float32),
        feature_names=np.array(FEATURE_NAMES),
        features=table.features,
        anatomy=anatomy,
    )


def _windowed(flat: Flattened) -> Block:
    black, white = flat.levels.soft + np.array(WINDOW) * (flat.levels.cortex - flat.levels.soft)
    voxels = flat.grey.voxels.reshape(len(flat.grey.voxels), -1)
    gain = 255 / (white - black)
    grey = cv2.addWeighted(voxels, gain, voxels, 0, -black * gain, dtype=cv2.CV_8U)
    return Block(grey.reshape(flat.grey.voxels.shape), flat.grey.to_patient_mm)
