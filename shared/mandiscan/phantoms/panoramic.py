"""A synthetic panoramic radiograph whose cortical width is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from mandiscan.phantoms.panoramic_anatomy import Canvas, JawShape, draw_head, draw_teeth
from mandiscan.phantoms.panoramic_bone import Picture, draw_bone, draw_erosion, draw_hyoid, texture

FIELD_MM = (112, 232)  # rows and columns of a common detector, at the patient
COARSE_MM = 0.32  # all but the bone is smooth enough to draw at this size and enlarge
BONE_STEP_MM = (0.06, 0.2)
BONE_DEPTHS_MM = (-2, 40)


@dataclass(frozen=True)
class Phantom:
    pixels: Picture  # (rows, columns) uint8
    mm_per_px: float
    width_mm: float  # of the compact cortex under the mental foramina
    outline_px: Picture  # (n, 2) points round the mandible


def draw_panoramic(
    width_mm: float = 3.6,
    *,
    seed: int = 0,
    mm_per_px: float = 0.08,
    size: float = 1,
    toothless: bool = False,
    unevenness_mm: float = 0.05,
    eroded_mm: float = 0,
    hyoid_over_cortex: bool = False,
) -> Phantom:
    """Draw a jaw; `seed` picks its shape, teeth, trabeculae and noise.

    `size` scales the jaw but not its cortex. `unevenness_mm` is the SD of the width along the border.
    `eroded_mm` adds a layered, porous zone of that depth above the compact cortex.
    """
    rng = np.random.default_rng(seed)
    jaw = JawShape.random(rng, size=size, toothless=toothless)
    chin_mm = (FIELD_MM[1] / 2 + rng.uniform(-3, 3), FIELD_MM[0] - rng.uniform(8, 13))
    coarse, fine = (
        Canvas((round(FIELD_MM[0] / step), round(FIELD_MM[1] / step)), step, chin_mm)
        for step in (COARSE_MM, mm_per_px)
    )

    def enlarge(picture: Picture) -> Picture:
        zoom = COARSE_MM / mm_per_px
        matrix = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
        return cv2.warpAffine(
            picture.astype(np.float32), matrix, fine.shape[::-1], borderMode=cv2.BORDER_REPLICATE
        )

    around = draw_head(rng, coarse, jaw) + _draw_hyoids(rng, coarse, jaw, hyoid_over_cortex)
    if not toothless:
        around += draw_teeth(rng, coarse, jaw)
    along_mm, depth_mm = _border_coordinates(coarse, jaw)
    density = rng.uniform(0.26, 0.36) * coarse.fill([jaw.outline(below_mm=3)], 0.35)
    foramen_mm = 0.29 * jaw.half_width_mm
    canal_mm = 12 + 0.006 * (np.abs(coarse.x_mm) - foramen_mm - 12) ** 2
    canal = np.exp(-(((depth_mm - canal_mm) / 1.5) ** 4)) * (
        np.abs(np.abs(coarse.x_mm) - foramen_mm - 27) < 27
    )
    density *= (
        1 - 0.12 * canal - 0.25 * coarse.blob(foramen_mm, float(jaw.border(foramen_mm)) + 13.5, 1.9, 1.6, 2)
    )

    bone = _straight_bone(rng, jaw, width_mm, unevenness_mm, eroded_mm)
    columns = enlarge(along_mm / BONE_STEP_MM[1] + bone.shape[1] / 2)
    rows = enlarge((depth_mm - BONE_DEPTHS_MM[0]) / BONE_STEP_MM[0])
    bent = cv2.remap(bone, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    film: Picture = cv2.GaussianBlur(enlarge(around) + enlarge(density) * bent, (0, 0), 0.08 / mm_per_px)
    film += rng.uniform(0.006, 0.014) * rng.standard_normal(fine.shape, dtype=np.float32)
    pixels = np.clip(film * 255, 0, 255).astype(np.uint8)
    return Phantom(pixels, mm_per_px, width_mm, fine.to_px(jaw.outline()))


def _border_coordinates(canvas: Canvas, jaw: JawShape) -> tuple[Picture, Picture]:
    """For each pixel, the x of the nearest point of the lower border and the distance above it."""
    x, y = canvas.x_mm, canvas.y_mm
    foot = x + 0 * y
    for _ in range(6):
        slope = jaw.border(foot + 0.5) - jaw.border(foot - 0.5)
        foot = foot + ((x - foot) + slope * (y - jaw.border(foot))) / (1 + slope**2)
    return foot, ((y - jaw.border(foot)) - slope * (x - foot)) / np.hypot(1, slope)


def _straight_bone(
    rng: np.random.Generator, jaw: JawShape, width_mm: float, unevenness_mm: float, eroded_mm: float
) -> Picture:
    along_mm = np.arange(-140, 140, BONE_STEP_MM[1], dtype=np.float32)
    depth_mm = np.arange(*BONE_DEPTHS_MM, BONE_STEP_MM[0], dtype=np.float32)[:, None]
    # The cortex keeps its width well past the foramen, then thins toward the angle.
    toward_angle = np.clip((np.abs(along_mm) / jaw.half_width_mm - 0.5) / 0.35, 0, 1)
    widths_mm = width_mm + (min(width_mm, 1.2) - width_mm) * toward_angle
    widths_mm += unevenness_mm * texture(rng, (1, len(along_mm)), (1, 4 / BONE_STEP_MM[1]))[0]
    widths_mm = np.maximum(widths_mm, 0.3)
    bone = draw_bone(rng, depth_mm, widths_mm + eroded_mm, BONE_STEP_MM)
    if eroded_mm:
        bone *= 1 - rng.uniform(0.25, 0.4) * draw_erosion(rng, depth_mm - widths_mm, eroded_mm, BONE_STEP_MM)
    bone[-1] = bone[-50:].mean()  # the rami lie past the last row, and repeat it
    return bone


def _draw_hyoids(rng: np.random.Generator, canvas: Canvas, jaw: JawShape, over_cortex: bool) -> Picture:
    x_mm = jaw.half_width_mm * (rng.uniform(0.22, 0.32) if over_cortex else rng.uniform(0.5, 0.6))
    y_mm = jaw.border(x_mm) + (rng.uniform(0, 4) if over_cortex else -rng.uniform(6, 10))
    along_mm = np.abs(canvas.x_mm) - x_mm
    across_mm = canvas.y_mm - y_mm - rng.uniform(0, 0.15) * along_mm
    return rng.uniform(0.07, 0.13) * draw_hyoid(rng, along_mm, across_mm)
