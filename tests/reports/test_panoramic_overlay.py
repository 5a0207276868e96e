import cv2
import numpy as np
import pytest

from mandiscan.reading.images import Radiograph
from mandiscan.reports.panoramic_overlay import WIDTH_PX, draw_overlay, draw_preview
from tests.support.panoramics import measure, phantom


def decode(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_marks_are_drawn_on_the_measured_side_only(dtype):
    pixels = phantom().pixels.astype(dtype)
    result = measure(pixels, roi_left="1800,0,300,300")
    zoom = WIDTH_PX / pixels.shape[1]
    whole = decode(draw_overlay(Radiograph(pixels), result))[: int(len(pixels) * zoom)]
    coloured = np.argwhere(np.ptp(whole, axis=2) > 40)[:, ::-1]
    side = result.sides.right
    margins = np.array(side.lower_margin + side.upper_margin + side.graded_outline) * zoom
    assert coloured.min(0) == pytest.approx(margins.min(0), abs=2)
    assert coloured.max(0) == pytest.approx(margins.max(0), abs=2)


def test_the_preview_keeps_the_uploads_grid_and_spreads_twelve_bits():
    preview = decode(draw_preview(Radiograph(phantom().pixels.astype(np.uint16) * 16)))
    assert preview.shape[:2] == phantom().pixels.shape
    assert 60 < preview.mean() < 160
