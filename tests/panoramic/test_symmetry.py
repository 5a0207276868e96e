from dataclasses import replace

import numpy as np
import pytest

from benchmarks.panoramic_changes import tilted
from mandiscan.panoramic.locate import locate
from mandiscan.panoramic.symmetry import symmetric_axis
from tests.support.panoramics import phantom


@pytest.mark.parametrize("toothless", [False, True])
@pytest.mark.parametrize("false_degrees", [-10, 7])
def test_a_tilt_that_the_picture_does_not_have_is_taken_back(toothless, false_degrees):
    pixels = phantom(3.5, toothless=toothless).pixels
    angle = np.radians(false_degrees)
    jaw = replace(locate(pixels).jaw, axis=np.array([np.cos(angle), np.sin(angle)]))
    assert abs(replace(jaw, axis=symmetric_axis(pixels.astype(np.float32), jaw)).tilt_degrees) < 2


@pytest.mark.parametrize("degrees", [-8, 8])
def test_the_tilt_of_a_turned_picture_is_kept(degrees):
    pixels = np.pad(phantom(3.5).pixels, 150)
    turn = locate(pixels).jaw.tilt_degrees - locate(tilted(pixels, degrees)).jaw.tilt_degrees
    assert turn == pytest.approx(degrees, abs=2)
