"""Find the mandible, or say why this picture is not a panoramic that can be measured."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from mandiscan.panoramic import networks
from mandiscan.panoramic.dentition import is_mixed
from mandiscan.panoramic.frame import content_box, end_of_detail, halved, thumbnail
from mandiscan.panoramic.jaw import Jaw
from mandiscan.panoramic.networks import Array
from mandiscan.panoramic.strip import Baseline, straighten
from mandiscan.panoramic.symmetry import DOUBTED_DEGREES, symmetric_axis
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

MIN_SIDE_PX = 64
# At this size a 3 mm cortex is 13 pixels wide, and one pixel is already a quarter of the way to "normal".
COARSEST_MM_PER_PX = 0.23
# Width over height. In real panoramics it is 1.65 to 3.1 for the jaw, and up to 2.9 for the picture.
SHAPE_RANGE = (1.45, 3.5)
SQUARE = 1.15  # a picture under this was squashed, though a very wide jaw may still look usual in it
UNFLATTENED = 2.2  # most units' whole frames are 1.8 to 2.1
# The hull of a mandible is about half bone.
SOLIDITY_RANGE = (0.25, 0.75)
MAX_TILT_DEGREES = 15
OUTLINE_ZOOM = 4
EDGE_CLEARANCE_MM = 0.3
# The edge of the field is level, and can be soft. A border that slopes less than this needs more room.
LEVEL_SLOPE, LEVEL_CLEARANCE_MM = 0.05, 1.0


class View(IntEnum):
    """The locator's classes."""

    UPRIGHT = 0
    NEGATIVE = 1
    UPSIDE_DOWN = 2
    OTHER = 3


@dataclass(frozen=True)
class Located:
    pixels: Array
    jaw: Jaw
    box: tuple[int, int, int, int]  # left, top, right, bottom of the radiograph inside any frame
    negative: bool  # bone is dark
    mixed_dentition: bool

    def strip(self, baseline: Baseline, along_mm: Array, depths_mm: Array) -> Array:
        """With bone bright. Its mm are an average jaw's, so a stated scale never changes what is traced."""
        px = 1 / self.jaw.mm_per_px
        # Without the frame, whose grey would set the strip's contrast.
        strip = straighten(self.pixels[: self.box[3]], baseline, along_mm * px, depths_mm * px)
        return -strip if self.negative else strip

    def above_the_edge(self, border: Array) -> Array:
        """Which of the (n, 2) points along a traced border are clear of the field's lower edge."""
        px, y = 1 / self.jaw.mm_per_px, border[:, 1]
        run, rise = np.abs(np.gradient(border, axis=0)).T
        level = rise < LEVEL_SLOPE * run
        clear: Array = y < self.box[3] - 1 - EDGE_CLEARANCE_MM * px
        if level.any():
            clear &= ~level | (y < self._end_of_detail - 1 - LEVEL_CLEARANCE_MM * px)
        return clear

    @cached_property
    def _end_of_detail(self) -> int:
        left, top, right, bottom = self.box
        return top + end_of_detail(self.pixels[top:bottom, left:right])

    @cached_property
    def cut_at_the_sides(self) -> bool:
        """A ramus runs out of the picture, so the outline understates the jaw."""
        x, y = self.jaw.outline.T
        near_px = 1.5 / self.jaw.mm_per_px
        ends = (x < self.box[0] + near_px, x > self.box[2] - near_px)
        return any(end.any() and np.ptp(y[end]) > 0.5 * self.jaw.extent_px[1] for end in ends)


def locate(pixels: Array) -> Located:
    """Outline the mandible on a picture with square pixels, or raise `Refusal`."""
    left, top, right, bottom = box = content_box(pixels)
    content = pixels[top:bottom, left:right]
    if min(content.shape) < MIN_SIDE_PX:
        raise _not_panoramic()
    reduced = halved(content)
    small = thumbnail(reduced)
    view, scores = _run_locator(small)
    if negative := view == View.NEGATIVE:
        view, scores = _run_locator(-small)
    if view != View.UPRIGHT:
        raise _turned() if _is_upright_when_turned(reduced) else _not_panoramic()

    mask = cv2.resize(scores, None, fx=OUTLINE_ZOOM, fy=OUTLINE_ZOOM, interpolation=cv2.INTER_LINEAR) > 0
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea, default=None)
    if contour is None or not _is_mandible(contour, mask):
        raise _not_panoramic()

    def outline_in(picture: Array) -> Array:
        outline: Array = (contour[:, 0] + 0.5) * np.divide(picture.shape, mask.shape)[::-1] - 0.5
        return outline

    jaw = Jaw.from_outline(outline_in(content) + np.array([left, top]))
    _check_measurable(jaw, content.shape, cut_below=bool(mask[-1].mean() > 0.3))
    reduced_jaw = Jaw.from_outline(outline_in(reduced))
    if abs(jaw.tilt_degrees) > DOUBTED_DEGREES:
        axis = symmetric_axis(reduced, reduced_jaw)
        jaw, reduced_jaw = replace(jaw, axis=axis), replace(reduced_jaw, axis=axis)
    child = is_mixed(-reduced if negative else reduced, reduced_jaw)
    return Located(pixels, jaw, box, negative, child)


def _run_locator(small: Array) -> tuple[View, Array]:
    maps, logits = networks.run("locator", networks.locator_input(small))
    return View(int(logits.argmax())), maps[0]


def _is_upright_when_turned(content: Array) -> bool:
    turns = (1, 3) if content.shape[0] > content.shape[1] else (2,)
    return any(_run_locator(thumbnail(np.rot90(content, turn)))[0] == View.UPRIGHT for turn in turns)


def _is_mandible(contour: Array, mask: Array) -> bool:
    """One U-shaped piece that spans much of the picture."""
    area = cv2.contourArea(contour)
    if area < max(0.8 * np.count_nonzero(mask), 0.04 * mask.size):
        return False
    return SOLIDITY_RANGE[0] < area / cv2.contourArea(cv2.convexHull(contour)) < SOLIDITY_RANGE[1]


def _check_measurable(jaw: Jaw, shape: tuple[int, ...], *, cut_below: bool) -> None:
    width_px, height_px = jaw.extent_px
    # A raised chin flattens the jaw too, but it leaves the picture in its usual shape.
    flatness = shape[1] / shape[0]
    too_flat = flatness > SHAPE_RANGE[1] or (flatness > UNFLATTENED and width_px / height_px > SHAPE_RANGE[1])
    if too_flat and cut_below:
        raise border_not_visible()
    if too_flat or flatness < SQUARE or width_px / height_px < SHAPE_RANGE[0]:
        raise Refusal(
            ErrorCode.IMAGE_DISTORTED,
            "The panoramic is squashed, stretched or cropped out of shape. Send the original export.",
        )
    if jaw.mm_per_px > COARSEST_MM_PER_PX:
        raise Refusal(
            ErrorCode.IMAGE_TOO_SMALL,
            f"The jaw is only {width_px:.0f} pixels wide, too small to measure its cortex. "
            "Send the panoramic at its original size.",
        )
    if abs(jaw.tilt_degrees) > MAX_TILT_DEGREES:
        raise Refusal(
            ErrorCode.IMAGE_DISTORTED,
            "The jaw is tilted, or one side of it is missing. Send the whole panoramic, upright.",
        )


def _turned() -> Refusal:
    return Refusal(
        ErrorCode.IMAGE_TURNED,
        "The panoramic is upside down or on its side. Turn it upright and send it again.",
    )


def border_not_visible() -> Refusal:
    return Refusal(
        ErrorCode.BORDER_NOT_VISIBLE,
        "The lower border of the jaw is cut off below the premolars. Send a panoramic that shows it.",
    )


def _not_panoramic() -> Refusal:
    return Refusal(
        ErrorCode.NOT_PANORAMIC,
        "This is not a panoramic radiograph that shows the whole lower jaw. "
        "Periapical, bitewing and cephalometric films cannot be measured.",
    )
