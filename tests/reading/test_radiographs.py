import subprocess
import sys

import numpy as np
import pytest
from pydicom import uid

from mandiscan.reading import read
from mandiscan.reading.images import Radiograph, StatedScale
from tests.support import forms
from tests.support.forms import DICOMS, PICTURES, built, clean, dicom

LOSSY = ("jpeg", "webp")


@pytest.mark.parametrize("name", PICTURES | DICOMS)
def test_each_form_gives_the_clean_picture(name):
    image = read([built(name)])
    assert isinstance(image, Radiograph)
    assert image.pixels.dtype in (np.uint8, np.uint16, np.float32)
    assert image.pixels.shape == clean().shape
    ours, theirs = (pixels[::5, ::5].ravel().astype(float) for pixels in (image.pixels, clean()))
    gain, offset = np.polyfit(ours, theirs, 1)
    is_lossy = name.startswith(LOSSY) and not name.startswith(("jpeg_lossless", "jpeg_ls", "jpeg_2000"))
    assert gain > 0
    assert np.std(gain * ours + offset - theirs) < (2.5 if is_lossy else 0.01)
    stated = StatedScale(imager_spacing_mm=0.125, magnification=1.25)
    assert image.stated == (stated if name in DICOMS else StatedScale())


@pytest.mark.parametrize("name", ["pan", "pan.dcm", "pan.zip", "pan.txt"])
def test_the_content_decides_and_not_the_name(tmp_path, name):
    (tmp_path / name).write_bytes(built("png"))
    assert np.array_equal(read([str(tmp_path / name)]).pixels, clean())


FACTOR = "EstimatedRadiographicMagnificationFactor"


def distances(to_detector, to_patient):
    return {"DistanceSourceToDetector": to_detector, "DistanceSourceToPatient": to_patient}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({FACTOR: None}, StatedScale(None, 0.125)),
        ({FACTOR: 0}, StatedScale(None, 0.125)),
        ({FACTOR: -1, **distances(0, 0)}, StatedScale(None, 0.125)),
        ({FACTOR: None, **distances(-1, -1)}, StatedScale(None, 0.125)),
        ({FACTOR: None, **distances(400, 500)}, StatedScale(None, 0.125)),
        ({FACTOR: 0, **distances(520, 400)}, StatedScale(None, 0.125, False, 1.3)),
        (distances(520, 400), StatedScale(None, 0.125, False, 1.25)),
        ({"PixelSpacing": [0.1, 0.1]}, StatedScale(0.1, 0.125, False, 1.25)),
        ({"PixelSpacing": [0, 0]}, StatedScale(None, 0.125, False, 1.25)),
        ({"ImagerPixelSpacing": 0.125}, StatedScale(None, 0.125, False, 1.25)),
        (
            {"PixelSpacing": [0.1, 0.1], "PixelSpacingCalibrationType": "FIDUCIAL", "ImagerPixelSpacing": ""},
            StatedScale(0.1, None, True, 1.25),
        ),
    ],
)
def test_the_scale_tags_are_read(attributes, expected):
    assert read([dicom(clean()[:8, :16], **attributes)]).stated == expected


@pytest.mark.parametrize(
    ("attributes", "aspect"),
    [
        ({"ImagerPixelSpacing": [0.1, 0.15]}, 1.5),
        ({"PixelSpacing": [0.1, 0.05]}, 0.5),
        ({"ImagerPixelSpacing": None, "PixelAspectRatio": [4, 3]}, 0.75),
    ],
)
def test_spacing_is_row_then_column(attributes, aspect):
    assert read([dicom(clean()[:8, :16], **attributes)]).pixel_aspect == pytest.approx(aspect)


def test_declared_padding_is_dark():
    pixels = forms.twelve_bit()[:50, :100].copy()
    darkest = pixels[:, 10:].min()
    pixels[:, :10] = 65535
    source = forms.dataset(pixels)
    source.add_new("PixelPaddingValue", "US", 65535)
    assert (read([forms.in_syntax(source, uid.ImplicitVRLittleEndian)]).pixels[:, :10] == darkest).all()


@pytest.mark.parametrize(("name", "needed"), [("png", []), ("dx", ["pydicom"])])
def test_a_radiograph_loads_only_the_libraries_that_it_needs(tmp_path, name, needed):
    (tmp_path / name).write_bytes(built(name))
    code = "import sys; from mandiscan.reading import read; read(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / name], text=True).split()
    assert [library for library in ("pydicom", "imagecodecs", "scipy") if library in loaded] == needed
