"""A scan as surgeons read it: a panoramic view along the arch, and sections square to it."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mandiscan.cbct.block import Array, Block, transform
from mandiscan.cbct.evidence import MANDIBLE, Anatomy, Evidence
from mandiscan.reports.cbct_labels import anatomy_of
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.sections import Outline, Sections, WidthSite

MM_PER_PX = 0.25
SAMPLED_MM = 0.5  # the evidence is no finer; the pictures are enlarged from this
# Over the lowest slice, and toward the cheek. They hold a tall jaw with its teeth, and a leaning chin.
TOP_MM, BOTTOM_MM, REACH_MM = 44, -8, 16
LAYER_MM = 7  # the panoramic view is the mean of this far to either side of the arch
SECTION_SIZE_PX = (round(2 * REACH_MM / MM_PER_PX), round((TOP_MM - BOTTOM_MM) / MM_PER_PX))

_HEIGHTS_MM = np.arange(TOP_MM - SAMPLED_MM / 2, BOTTOM_MM, -SAMPLED_MM)
_ACROSS_MM = np.arange(REACH_MM - SAMPLED_MM / 2, -REACH_MM, -SAMPLED_MM)
_ENLARGED = SAMPLED_MM / MM_PER_PX
_PANORAMA_GAMMA = 1.4  # chosen by eye on real jaws
_MOST_POINTS = 2000  # of a region's voxels, which are enough to place it
_SMOOTHING_PX = 2  # rounds the corners of the labels' voxels


def cross_sections(anatomy: Anatomy, columns: ArrayLike | slice = slice(None)) -> Array:
    """(columns, rows, across) of uint8, with the cheek on the left."""
    return np.stack([_enlarged(section) for section in _sampled(anatomy, anatomy.grey, columns)])


def panoramic_view(anatomy: Anatomy) -> Array:
    """(rows, along) of uint8, with the patient's right on the left."""
    places = len(anatomy.arch_points_mm)
    fine = np.arange(-0.5 + SAMPLED_MM / 2, places - 0.5, SAMPLED_MM)  # places are 1 mm apart
    centres, buccal = (
        np.column_stack([np.interp(fine, np.arange(places), axis) for axis in values.T])
        for values in (anatomy.arch_points_mm, anatomy.buccal)
    )
    layer_mm = np.arange(-LAYER_MM, LAYER_MM + 0.5)
    mean = anatomy.grey.at(_points_mm(centres, buccal, anatomy.up, layer_mm)).mean(axis=-1).T
    # A mean through the jaw has less contrast than a slice, so it gets a window of its own.
    white = max(np.percentile(mean, 99.7), 1)
    return _enlarged(255 * (mean / white) ** _PANORAMA_GAMMA)


def region_places(anatomy: Anatomy, number: int) -> tuple[Array, Array]:
    """Of some of a region's voxels: the nearest column, and the height in slices."""
    voxels = np.argwhere(anatomy.labels.voxels == MANDIBLE + number)
    points_mm = transform(anatomy.labels.to_patient_mm, voxels[:: len(voxels) // _MOST_POINTS + 1])
    return _nearest_columns(anatomy, points_mm), (points_mm - anatomy.arch_points_mm[0]) @ anatomy.up


def centre_place(anatomy: Anatomy, point_mm: ArrayLike) -> tuple[int, float]:
    """A point's column, and its height in slices."""
    (column,) = _nearest_columns(anatomy, np.reshape(point_mm, (1, 3)))
    return int(column), float((point_mm - anatomy.arch_points_mm[0]) @ anatomy.up)


def describe_sections(evidence: Evidence, result: CbctResult) -> Sections:
    anatomy = anatomy_of(evidence)
    places = len(evidence.arch_mm)
    in_panorama, region_columns = [], []
    in_sections: dict[int, list[Outline]] = defaultdict(list)
    for number, region in enumerate(result.regions, 1):
        nearest, _ = region_places(anatomy, number)
        middle, _ = centre_place(anatomy, region.centre_mm)
        first, last = max(nearest.min(initial=middle) - 2, 0), nearest.max(initial=middle) + 2
        inside = Block(
            (anatomy.labels.voxels == MANDIBLE + number).view(np.uint8), anatomy.labels.to_patient_mm
        )
        shares = _sampled(anatomy, inside, slice(first, last + 1))
        for column, share in enumerate(shares, first):
            in_sections[column] += _outlines(number, cv2.resize(share, SECTION_SIZE_PX))
        shadow = np.zeros((len(_HEIGHTS_MM), places), np.float32)
        shadow[:, first : last + 1] = shares.max(axis=-1).T
        in_panorama += _outlines(number, cv2.resize(shadow, _panorama_size_px(places)))
        areas = shares.sum(axis=(1, 2))
        # Of the sections that show nearly as much as any, the one nearest to the region's centre.
        ample = first + np.flatnonzero(areas >= 0.9 * areas.max())
        region_columns.append(ample[np.abs(ample - middle).argmin()])
    return Sections(
        section_size_px=SECTION_SIZE_PX,
        panorama_size_px=_panorama_size_px(places),
        mm_per_px=MM_PER_PX,
        slice_rows=[_row(height_mm) for height_mm in range(len(evidence.z_mm))],
        panorama_outlines=in_panorama,
        section_outlines=[in_sections[column] for column in range(places)],
        region_columns=region_columns,
        width_sites=[_width_site(anatomy, evidence.arch_mm, margins) for margins in anatomy.width_sites_mm],
    )


def _panorama_size_px(places: int) -> tuple[int, int]:
    return round(places / MM_PER_PX), SECTION_SIZE_PX[1]


def _row(height_mm: float) -> float:
    return round((TOP_MM - height_mm) / MM_PER_PX - 0.5, 1)


def _points_mm(centres_mm: Array, buccal: Array, up: Array, across_mm: Array) -> Array:
    """(places, heights, across, 3)"""
    lines = centres_mm[:, None] + across_mm[:, None] * buccal[:, None]
    return np.asarray(lines[:, None] + _HEIGHTS_MM[:, None, None] * up)


def _sampled(anatomy: Anatomy, block: Block, columns: ArrayLike | slice) -> Array:
    chosen = np.arange(len(anatomy.buccal))[columns]  # type: ignore[index]
    return block.at(
        _points_mm(anatomy.arch_points_mm[chosen], anatomy.buccal[chosen], anatomy.up, _ACROSS_MM)
    )


def _enlarged(values: Array) -> Array:
    grey = cv2.convertScaleAbs(values)
    return cv2.resize(grey, None, fx=_ENLARGED, fy=_ENLARGED, interpolation=cv2.INTER_CUBIC)


def _outlines(number: int, share: Array) -> list[Outline]:
    inside = cv2.GaussianBlur(share, (0, 0), _SMOOTHING_PX) >= 0.5
    contours, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [
        Outline(region=number, points=cv2.approxPolyDP(contour, 0.8, True)[:, 0].tolist())
        for contour in contours
    ]


def _nearest_columns(anatomy: Anatomy, points_mm: Array) -> Array:
    arch = anatomy.arch_points_mm
    # The squared distance, less the part that is the same for every column.
    return np.asarray(((arch**2).sum(axis=1) - 2 * points_mm @ arch.T).argmin(axis=1))


def _width_site(anatomy: Anatomy, arch_mm: Array, margins_mm: Array) -> WidthSite:
    column, _ = centre_place(anatomy, margins_mm.mean(axis=0))
    outer, inner = (
        (round((REACH_MM - offset @ anatomy.buccal[column]) / MM_PER_PX - 0.5, 1), _row(offset @ anatomy.up))
        for offset in margins_mm - anatomy.arch_points_mm[column]
    )
    return WidthSite(side="left" if arch_mm[column] > 0 else "right", column=column, margins=(outer, inner))
