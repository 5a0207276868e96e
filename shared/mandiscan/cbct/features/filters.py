"""Filters over the flattened jaw, (slabs, places) or (slabs, places, samples), with sizes in mm."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.cbct.mandible.lines import SAMPLE_MM

NEIGHBOURS_MM = 21  # of arch: a change is focal if it is shorter than this


class Filters:
    def __init__(self, slab_mm: float, height_mm: Array, judged: Array) -> None:
        self.steps_mm = np.array([slab_mm, LINE_STEP_MM, SAMPLE_MM])
        self.judged = judged
        floors = np.rint(height_mm[0] / slab_mm).astype(int)
        self.over_border = np.arange(len(judged))[:, None] + floors - floors.min()

    def size(self, *extent_mm: float) -> list[int]:
        """The odd counts of samples whose first and last are about this far apart."""
        steps = self.steps_mm[: len(extent_mm)]
        return [
            2 * round(extent / step / 2 - 0.01) + 1 for extent, step in zip(extent_mm, steps, strict=True)
        ]

    def blur(self, values: Array, *sigma_mm: float) -> Array:
        sigma = sigma_mm / self.steps_mm[: values.ndim]
        return ndimage.gaussian_filter(values, sigma, mode="nearest", truncate=2.5)  # type: ignore[no-any-return]

    def average(self, values: Array, *sigma_mm: float) -> Array:
        """A blur of the judged lines alone."""
        weights = self.judged + 1e-4
        return self.blur(values * weights, *sigma_mm) / self.blur(weights, *sigma_mm)

    def level(self, values: Array) -> Array:
        """A map with its dips along the arch filled in, from judged neighbours on both sides.

        A dip must show both in its slab and parallel to the lower border: with the head tilted, slabs cut
        obliquely across the canal and the fatty marrow that run along the border.
        """
        known = np.where(self.judged.T, values.T, values.min()).T
        length = self.size(0, NEIGHBOURS_MM)[1]
        rows, places = self.over_border, np.arange(values.shape[1])
        sheared = np.full((rows.max() + 1, *values.shape[1:]), values.max())
        sheared[rows, places] = known
        in_slab, along_border = (ndimage.grey_closing(each, length, axes=1) for each in (known, sheared))
        return np.maximum(np.minimum(in_slab, along_border[rows, places]), values)  # type: ignore[no-any-return]

    def over_other_side(self, values: Array) -> Array:
        """How far each value is outside the range of the other side, near the same place and height."""
        places = np.arange(values.shape[1])
        excess = []
        for signed in (values, -values):
            sheared = np.full((self.over_border.max() + 1, len(places)), -np.inf)
            sheared[self.over_border, places] = np.where(self.judged, signed, -np.inf)
            most = ndimage.maximum_filter(sheared, self.size(4, 4))[self.over_border, places[::-1]]
            excess.append(np.where(np.isfinite(most), np.maximum(signed - most, 0), 0))
        return excess[0] - excess[1]

    def dip(self, values: Array) -> Array:
        """How far each value is under its neighbours."""
        return self.level(values) - values

    def loss(self, values: Array) -> Array:
        """The same, as a share of the neighbours' value."""
        level = self.level(values)
        return (level - values) / (level + 0.05)  # type: ignore[no-any-return]
