"""A radiograph as it is measured: with square pixels, and the patient's right on the left."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mandiscan.panoramic.networks import Array
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.options import Options


@dataclass(frozen=True)
class StandardView:
    pixels: Array
    stretch: float  # its width over the upload's
    mirrored: bool

    @classmethod
    def of(cls, radiograph: Radiograph) -> Self:
        rows, columns = radiograph.pixels.shape
        wanted = max(1, round(columns * radiograph.pixel_aspect))
        pixels = radiograph.pixels if wanted == columns else cv2.resize(radiograph.pixels, (wanted, rows))
        return cls(
            cv2.flip(pixels, 1) if radiograph.mirrored else pixels, wanted / columns, radiograph.mirrored
        )

    def in_upload(self, points: Array) -> Array:
        """Points (..., 2) of this view, as x and y in the upload."""
        if self.mirrored:
            points = points * (-1, 1) + (self.pixels.shape[1] - 1, 0)
        return np.round((points + 0.5) / (self.stretch, 1) - 0.5, 2)

    def placed(self, options: Options) -> Options:
        """The options, with their sites and regions moved from the upload into this view."""
        moved = {}
        for name in ("roi_right", "roi_left", "site_right", "site_left"):
            if place := getattr(options, name):
                x, *rest = (value * (1 if index % 2 else self.stretch) for index, value in enumerate(place))
                if self.mirrored:
                    x = self.pixels.shape[1] - x - (rest[1] if name.startswith("roi") else 1)
                moved[name] = (x, *rest)
        return options.model_copy(update=moved)
