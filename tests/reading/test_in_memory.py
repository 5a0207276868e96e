"""What Python users hand to `analyse` instead of a path."""

import io
import subprocess
import sys

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image

from mandiscan import Refusal, analyse
from mandiscan.reading import read
from mandiscan.schemas.sources import as_sources
from tests.support import forms, scans
from tests.support.volume_files import nifti


def read_to_its_end():
    file = io.BytesIO(forms.built("png"))
    file.read()
    return file


def without_file_meta():
    dataset = forms.dataset()
    del dataset.file_meta
    return dataset


PANORAMICS = {
    "a file that was read before": read_to_its_end,
    "bytearray": lambda: bytearray(forms.built("png")),
    "array": forms.clean,
    "floats": lambda: forms.clean() / 255,
    "signed": lambda: forms.clean().astype(np.int64) - 1000,
    "RGB": lambda: np.dstack([forms.clean()] * 3),
    "not contiguous": lambda: np.asfortranarray(forms.clean()),
    "Pillow": lambda: Image.open(io.BytesIO(forms.built("png"))).convert("P"),
    "data set": lambda: pydicom.dcmread(io.BytesIO(forms.dicom())),
    "data set made by hand": without_file_meta,
}


@pytest.mark.parametrize("name", PANORAMICS)
def test_each_is_the_clean_picture(name):
    pixels = read(as_sources(PANORAMICS[name]())).pixels
    assert np.corrcoef(pixels.ravel(), forms.clean().ravel())[0, 1] > 0.999


def test_an_open_file_gets_the_result_of_its_path(tmp_path):
    (path := tmp_path / "pan.png").write_bytes(forms.built("png"))
    with path.open("rb") as file:
        assert analyse(file).mcw == analyse(path).mcw
    with path.open(encoding="latin-1") as file, pytest.raises(Refusal, match='"rb"'):
        analyse(file)


@pytest.mark.parametrize("make", [scans.series, lambda volume: nibabel.Nifti1Image.from_bytes(nifti(volume))])
def test_a_scan_as_objects(make):
    assert np.array_equal(read(as_sources(make(scans.small()))).voxels, scans.small().voxels)


def test_what_cannot_be_read_says_why():
    with pytest.raises(Refusal, match="no voxel size"):
        analyse(scans.small().voxels)
    with pytest.raises(Refusal, match="stop_before_pixels"):
        analyse(pydicom.dcmread(io.BytesIO(forms.dicom()), stop_before_pixels=True))
    with pytest.raises(TypeError, match="cannot be a NoneType"):
        analyse(None)


def test_the_library_silences_nobody(tmp_path):
    (tmp_path / "a").write_bytes(forms.dicom())
    (tmp_path / "b").write_bytes(forms.built("jpeg"))
    script = """
import logging, sys, warnings, pydicom, mandiscan
level = logging.getLogger("pydicom").level
for path in sys.argv[1:]:
    mandiscan.analyse(path)
assert logging.getLogger("pydicom").level == level
assert not [one for one in warnings.filters if "PIL" in str(one[3]) or "pydicom" in str(one[3])]
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a", tmp_path / "b"], check=True)
