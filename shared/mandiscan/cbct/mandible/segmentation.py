"""The paper's first steps on one slice: cancel the background, then segment the bone."""

from dataclasses import dataclass

import cv2
import numpy as np

from mandiscan.cbct.grid import Array

BRIGHTEST_MM2 = 60  # less than the cortex of a small field's slice, more than a few root fillings
BONE_DENSITY = 0.38  # under half, so that a plate thinner than the blur still counts
AIR_DENSITY = -0.25  # air is near -0.6, and fat near -0.1
SMALLEST_SPAN_MM = 22  # of a piece of bone worth tracing


@dataclass(frozen=True)
class Levels:
    """The grey values of soft tissue and of cortex, which stand in for the Hounsfield scale."""

    soft: float
    cortex: float

    def density(self, grey: Array) -> Array:
        """Grey values on a scale where soft tissue is 0 and cortex is 1."""
        return (grey - np.float32(self.soft)) / np.float32(self.cortex - self.soft)


def disc(diameter_mm: float, mm_per_px: float) -> Array:
    radius = diameter_mm / mm_per_px / 2
    steps = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(steps[:, None], steps) <= radius + 0.25).astype(np.uint8)


def find_levels(grey: Array, mm_per_px: float) -> Levels:
    """A slice's own levels: its brightest tissue, and the background round that tissue.

    The paper takes the slice's median and mean for the background, but these are air in a large field
    and bone in a small one. An opening wider than any bone leaves the background wherever it is.
    """
    count = min(round(BRIGHTEST_MM2 / mm_per_px**2), grey.size)
    brightest = float(np.partition(grey.ravel(), -count)[-count])
    square = np.ones((round(17 / mm_per_px),) * 2, np.uint8)
    background = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_OPEN, square)[grey >= brightest]
    return Levels(float(np.sort(background)[len(background) * 3 // 4]), brightest)


def cancel_background(density: Array) -> Array:
    """Level air, padding and fat with the soft tissue."""
    return np.maximum(density, 0)


def field_of_view(density: Array) -> Array:
    """Tissue: not air, and not the padding round a round field, which may have any one value."""
    corner = density[0, 0]  # exactly 0 in a scan with neither noise nor padding
    padding = ((np.abs(density - corner) < 1e-5) & (abs(corner) > 1e-5)).view(np.uint8)
    padding = cv2.morphologyEx(padding, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    return (density > AIR_DENSITY) & (padding == 0)  # type: ignore[no-any-return]


def depth_mm(mask: Array, mm_per_px: float) -> Array:
    """The Euclidean distance transform: each pixel's distance from the nearest one outside the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * mm_per_px


def bone_pieces(density: Array, mm_per_px: float) -> tuple[Array, list[int]]:
    """Threshold, closing and area opening: numbered pieces of bone, and the long ones, largest first."""
    bone = (density > BONE_DENSITY).view(np.uint8)
    closed = cv2.morphologyEx(bone, cv2.MORPH_CLOSE, disc(2, mm_per_px))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed)
    span_mm = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]) * mm_per_px
    by_area = np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable") + 1
    return labels, by_area[span_mm[by_area] >= SMALLEST_SPAN_MM].tolist()


def fill_bone(piece: Array, mm_per_px: float, radius_mm: float = 7) -> Array:
    """Close over the marrow, the foramina and any breach. The curve of the chin is wider, and stays open."""
    left, top, width, height = cv2.boundingRect(piece.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    margin = int(radius_mm / mm_per_px) + 2
    near = depth_mm(~np.pad(piece[box], margin), mm_per_px) <= radius_mm
    filled = np.zeros_like(piece)
    filled[box] = depth_mm(near, mm_per_px)[margin:-margin, margin:-margin] > radius_mm
    return filled
