"""DICOM instances as a PACS would forward them, and a validator for those that we write."""

import io
import subprocess
from functools import cache

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.outside import program

# For a seeded test that damages bytes: they must be the same on each run.
FIXED_UIDS = {"SOPInstanceUID": "1.2.3.1", "SeriesInstanceUID": "1.2.3.2", "StudyInstanceUID": "1.2.3.3"}

_phantom = cache(draw_panoramic)


def panoramic(width_mm=3.6, **attributes):
    """A measurable panoramic with new UIDs."""
    dataset = panoramic_dataset(_phantom(width_mm, mm_per_px=0.1))
    dataset.update(attributes)
    return dataset


def blank_slices(count, size=8, **attributes):
    """A CT series with no anatomy, for tests that need no verdict."""
    shared = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), "PatientID": "P1"}
    slices = [Dataset() for _ in range(count)]
    for number, dataset in enumerate(slices):
        dataset.update({"SOPClassUID": CTImageStorage, "Modality": "CT", **shared})
        dataset.ImagePositionPatient = [0, 0, number]
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dataset.PixelSpacing = [1, 1]
        dataset.set_pixel_data(np.full((size, size), number, np.uint16), "MONOCHROME2", 16)
        dataset.update(attributes)
    return slices


def as_bytes(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def parse(data):
    return pydicom.dcmread(io.BytesIO(data))


def check_valid(data, tmp_path):
    """Assert that dciodvfy finds no error, and that dsrdump reads an SR. Returns the SR's text."""
    path = tmp_path / "checked.dcm"
    path.write_bytes(data)
    verdict = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    assert [line for line in verdict.stderr.splitlines() if "Error" in line] == []
    assert verdict.returncode == 0
    if parse(data).Modality != "SR":
        return None
    dump = subprocess.run(
        [program("dsrdump"), "+Pl", "+Pc", "+Pu", path], capture_output=True, text=True, errors="replace"
    )
    assert dump.returncode == 0
    # dcmtk says of every UTF-8 file that it cannot check its text values.
    assert [line for line in dump.stderr.splitlines() if "VR checker" not in line] == []
    return dump.stdout


def pdf_text(pdf):
    return subprocess.run([program("pdftotext"), "-", "-"], input=pdf, capture_output=True).stdout.decode()
