"""A phantom's jaw and the coarse anatomy round it. x is mm from the midline; y is mm above the chin."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mandiscan.phantoms.panoramic_bone import Picture, texture

# Widths of the eight teeth from the midline, as a panoramic spreads them.
TOOTH_WIDTHS_MM = (4.6, 5, 6, 6.6, 7, 11.5, 11, 10)


@dataclass(frozen=True)
class JawShape:
    half_width_mm: float
    height_mm: float
    rise_mm: float  # of the angle above the chin
    roundness_mm: float  # small for a pointed chin
    body_mm: float  # from the border to the alveolar crest

    @classmethod
    def random(cls, rng: np.random.Generator, *, size: float, toothless: bool) -> Self:
        return cls(
            half_width_mm=size * rng.uniform(93, 105),
            height_mm=size * rng.uniform(83, 91),
            rise_mm=size * rng.uniform(14, 28),
            roundness_mm=rng.uniform(25, 90),
            body_mm=size * (rng.uniform(16, 22) if toothless else rng.uniform(27, 32)),
        )

    def border(self, x_mm: Picture | float) -> Picture:
        """The height of the lower border: a hyperbola through the chin and both angles."""
        angle = np.hypot(0.86 * self.half_width_mm, self.roundness_mm) - self.roundness_mm
        height: Picture = self.rise_mm * (np.hypot(x_mm, self.roundness_mm) - self.roundness_mm) / angle
        return height

    def crest(self, x_mm: Picture | float) -> Picture:
        return self.body_mm + 0.6 * self.border(x_mm)

    def outline(self, *, below_mm: float = 0) -> Picture:
        """(n, 2) points round the mandible, with the lower border moved down by `below_mm`."""
        w, h, rise = self.half_width_mm, self.height_mm, self.rise_mm
        lower, upper = np.linspace(0, 0.86 * w, 20), np.linspace(0.56 * w, 0, 10)
        ramus = [
            *[(0.94 * w, rise + 5), (0.97 * w, rise + 16), (0.95 * w, h - 28), (1.01 * w, h - 7)],
            *[(0.98 * w, h + 1), (0.9 * w, h - 1), (0.89 * w, h - 14), (0.8 * w, h - 21), (0.72 * w, h - 13)],
            *[
                (0.68 * w, h - 4),
                (0.65 * w, h - 14),
                (0.68 * w, h - 30),
                (0.65 * w, float(self.crest(0.65 * w)) + 3),
            ],
        ]
        half = np.vstack(
            [np.c_[lower, self.border(lower) - below_mm], ramus, np.c_[upper, self.crest(upper)]]
        )
        points = np.vstack([half, half[-2:0:-1] * (-1, 1)])
        for _ in range(3):  # Chaikin's corner cutting
            following = np.roll(points, -1, axis=0)
            points = np.stack([0.75 * points + 0.25 * following, 0.25 * points + 0.75 * following], 1)
            points = points.reshape(-1, 2)
        return points


@dataclass(frozen=True)
class Canvas:
    """A grid of pixels over the jaw's coordinates."""

    shape: tuple[int, int]
    mm_per_px: float
    chin_mm: tuple[float, float]  # from the picture's top left corner

    @property
    def x_mm(self) -> Picture:
        return (np.arange(self.shape[1], dtype=np.float32)[None] + 0.5) * self.mm_per_px - self.chin_mm[0]

    @property
    def y_mm(self) -> Picture:
        return self.chin_mm[1] - (np.arange(self.shape[0], dtype=np.float32)[:, None] + 0.5) * self.mm_per_px

    def to_px(self, points_mm: Picture) -> Picture:
        points: Picture = (points_mm * (1, -1) + self.chin_mm) / self.mm_per_px - 0.5
        return points

    def fill(self, polygons_mm: list[Picture], blur_mm: float) -> Picture:
        """1 inside the polygons, 0 outside."""
        drawn = np.zeros(self.shape, np.uint8)
        for polygon in polygons_mm:
            cv2.fillPoly(drawn, [np.round(self.to_px(polygon) * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
        return cv2.GaussianBlur(drawn.astype(np.float32) / 255, (0, 0), blur_mm / self.mm_per_px)

    def blob(self, x_mm: float, y_mm: float, width_mm: float, height_mm: float, power: int = 1) -> Picture:
        """A bump on both sides of the midline; a higher `power` gives it an edge."""
        across, down = (np.abs(self.x_mm) - x_mm) / width_mm, (self.y_mm - y_mm) / height_mm
        bump: Picture = np.exp(-(np.minimum(across**2 + down**2, 30 ** (1 / power)) ** power))
        return bump


def draw_head(rng: np.random.Generator, canvas: Canvas, jaw: JawShape) -> Picture:
    """Soft tissue, the skull with its sinuses and palate, and the spine with its shadow in the midline."""
    x, y, w, h = canvas.x_mm, canvas.y_mm, jaw.half_width_mm, jaw.height_mm
    grain = 1 / canvas.mm_per_px
    bite = jaw.crest(x) - jaw.body_mm + max(jaw.body_mm, 26) + 9
    head: Picture = 0.07 + rng.uniform(0.08, 0.16) * (1 + np.tanh((y - jaw.rise_mm - 8) / 10)) / 2 + 0 * x
    head += rng.uniform(0.06, 0.22) * np.exp(-((x / rng.uniform(13, 22)) ** 4))
    head += rng.uniform(0.03, 0.09) * canvas.blob(0.85 * w, 0.55 * h, 0.38 * w, 0.26 * h, 5)
    maxilla = (1 + np.tanh((y - bite - 9) / 1.5)) / 2 * np.exp(-((x / (0.62 * w)) ** 12))
    head += maxilla * (0.2 + 0.018 * texture(rng, canvas.shape, (grain, grain)))
    head -= 0.2 * canvas.blob(0.4 * w, h - 1, 0.17 * w, 15, 3) + 0.16 * canvas.blob(7, h + 4, 5.5, 13, 2)
    palate = h - 12 - 0.0012 * x**2
    head += 0.17 * np.exp(-(((y - palate) / 1.4) ** 2) - (x / (0.6 * w)) ** 8)
    head -= 0.07 * np.exp(-(((y - palate + 5 + 0.002 * x**2) / 2.5) ** 2) - (x / (0.8 * w)) ** 4)
    head += 0.3 * canvas.blob(1.02 * w, h + 9, 0.3 * w, 8, 2)
    vertebrae = 0.2 + 0.06 * np.tanh(3 * np.sin(y / 2.8) + 2)
    head += vertebrae * (1 + np.tanh((np.abs(x) - 1.06 * w - 0.002 * (y - 60) ** 2) / 2)) / 2
    head += 0.012 * texture(rng, canvas.shape, (14 * grain, 14 * grain))
    return head


def draw_teeth(rng: np.random.Generator, canvas: Canvas, jaw: JawShape) -> Picture:
    """Both rows of teeth, with enamel, pulp, some gaps and some fillings."""
    bodies, crowns, pulps, fillings = [], [], [], []
    widths_mm = np.array(TOOTH_WIDTHS_MM) * jaw.half_width_mm / 100
    centres_mm = np.cumsum(widths_mm) - widths_mm / 2
    crown = [
        (-0.36, 7.5),
        (-0.5, 4),
        (-0.46, 1.2),
        (-0.25, 0),
        (0, 0.6),
        (0.25, 0),
        (0.46, 1.2),
        (0.5, 4),
        (0.36, 7.5),
    ]
    one_root = [(0.3, 13), (0.16, 19), (0, 21.5), (-0.16, 19), (-0.3, 13)]
    two_roots = [(0.42, 14), (0.3, 20), (0.14, 18), (0, 11), (-0.14, 18), (-0.3, 20), (-0.42, 14)]
    pulp = [(0, 4.5), (0.12, 6.5), (0.04, 11), (0, 19), (-0.04, 11), (-0.12, 6.5)]
    filling = [(-0.25, 0.4), (0.3, 0.4), (0.24, 3), (-0.15, 3.4)]
    for side, row, tooth in np.ndindex(2, 2, len(widths_mm)):
        if rng.random() < 0.05 + 0.4 * (tooth == 7):
            continue
        x_mm, up, molar = (2 * side - 1) * centres_mm[tooth], 2 * row - 1, tooth > 4
        lean = x_mm / jaw.half_width_mm * (0.12 if row else 0.45) + rng.normal(0, 0.03)
        shear = np.array([[widths_mm[tooth], 0], [lean, up * rng.uniform(0.92, 1.05)]])
        origin = (x_mm, jaw.crest(x_mm) + 9 + 0.7 * up)
        bodies.append(np.array(crown + (two_roots if molar else one_root)) @ shear + origin)
        crowns.append(np.array(crown) @ shear + origin)
        pulps.append(np.array(pulp) * (1, 0.55 if molar else 1) @ shear + origin)
        if tooth > 2 and rng.random() < 0.2:
            fillings.append(np.array(filling) @ shear + origin)
    layers = [(0.17, bodies, 0.3), (0.2, crowns, 0.4), (-0.09, pulps, 0.3), (0.4, fillings, 0.2)]
    teeth: Picture = np.sum([grey * canvas.fill(shapes, blur_mm) for grey, shapes, blur_mm in layers], axis=0)
    return teeth
