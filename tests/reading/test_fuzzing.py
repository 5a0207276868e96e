"""Whatever the bytes, reading gives an image or a refusal. MANDISCAN_FUZZ_ROUNDS makes the run longer."""

import os
import random
import zipfile
from collections import Counter
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from mandiscan import Refusal
from mandiscan.reading import read
from mandiscan.reading.images import Volume
from tests.support import forms, scans
from tests.support.forms import compressed, dataset, encoded, in_syntax, zipped

ROUNDS = int(os.environ.get("MANDISCAN_FUZZ_ROUNDS", 60))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def pixels():
    return forms.clean()[500:516, 900:932].copy()


def tiny():
    return replace(scans.small(), voxels=scans.small().voxels[:5, :6, :7].copy())


SEEDS = {
    "png": lambda: encoded(".png", pixels()),
    "jpeg": lambda: encoded(".jpg", pixels()),
    "tiff": lambda: encoded(".tif", pixels()),
    "bmp": lambda: encoded(".bmp", pixels()),
    "webp": lambda: encoded(".webp", pixels()),
    "explicit_vr": lambda: forms.dicom(pixels()),
    "no_file_meta": lambda: forms.without_file_meta(dataset(pixels()), implicit_vr=True),
    "deflated": lambda: in_syntax(dataset(pixels()), uid.DeflatedExplicitVRLittleEndian),
    "rle": lambda: compressed(dataset(pixels()), uid.RLELossless, forms.rle),
    "jpeg_baseline": lambda: compressed(dataset(pixels()), uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode),
    "jpeg_ls": lambda: compressed(dataset(pixels()), uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "jpeg_2000": lambda: compressed(dataset(pixels()), uid.JPEG2000Lossless, forms.jpeg_2000),
    "enhanced_ct": lambda: scans.files([scans.multi_frame(tiny(), orientation="per_frame")])[0],
    "stored_zip": lambda: zipped(scans.files(scans.series(tiny()))[:2], zipfile.ZIP_STORED),
    "nested_zip": lambda: zipped([zipped(scans.files(scans.series(tiny()))[:2])]),
}


def outcome(sources):
    try:
        image = read(sources)
    except Refusal as refusal:
        return refusal.code
    image.header.model_dump_json()
    if isinstance(image, Volume):
        assert image.voxels.dtype.kind in "iu"
        assert np.isfinite(image.to_patient_mm).all()
        assert 0.01 < min(image.spacing_mm) <= max(image.spacing_mm) < 11
        assert all(0 < place < len(image.voxels) - 1 for place in image.missing_slices)
    else:
        assert image.pixels.ndim == 2
        assert np.isfinite(image.pixels).all()
    return "read"


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data))
        insert = rng.choice(
            [rng.randbytes(1), rng.randbytes(4), b"\xff" * 4, bytes(2), b"\xfe\xff\0\xe0", b"SQ"]
        )
        data[at : at + rng.choice([len(insert)] * 6 + [0, 9])] = insert
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_bytes(name):
    rng, data = random.Random(name), SEEDS[name]()
    assert outcome([data]) == "read"
    outcomes = Counter(outcome([mutated(data, rng)]) for _ in range(ROUNDS))
    assert outcomes["damaged_file"]


TEXT_TAGS = [
    "ImagePositionPatient",
    "ImageOrientationPatient",
    "PixelSpacing",
    "SliceThickness",
    "SpacingBetweenSlices",
    "SliceLocation",
    "InstanceNumber",
    "NumberOfFrames",
    "RescaleSlope",
    "RescaleIntercept",
    "SeriesNumber",
    "SeriesInstanceUID",
    "Modality",
    "ImageType",
    "PhotometricInterpretation",
    "ImagerPixelSpacing",
    "DistanceSourceToPatient",
    "ModalityLUTSequence",
    "PerFrameFunctionalGroupsSequence",
]
BINARY_TAGS = [
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "BitsAllocated",
    "BitsStored",
    "PixelRepresentation",
    "PixelPaddingValue",
]
TEXTS = [
    "0",
    "1",
    "-1",
    "2",
    "0,5",
    "1e-320",
    "1e308",
    "-1e308",
    "nan",
    "99999",
    "",
    "CT",
    "MONOCHROME1",
    "RGB",
]


def spoil(slices, rng):
    keyword = rng.choice(TEXT_TAGS + BINARY_TAGS)
    tag, is_alike = Tag(keyword), rng.random() < 0.5
    count, seed = rng.choice([1, 1, 2, 3, 6]), rng.random()
    for one in slices if rng.random() < 0.6 else [rng.choice(slices)]:
        values = random.Random(seed) if is_alike else rng
        if keyword in BINARY_TAGS:
            vr, value = "US", values.choice([0, 1, 3, 6, 8, 12, 32, 65535]).to_bytes(2, "little")
        else:
            vr, value = "LO", "\\".join(values.choices(TEXTS, k=count)).encode()
        value += b" " * (len(value) % 2)
        one[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)


def test_series_with_odd_values_and_members():
    rng, outcomes = random.Random(0), Counter()
    for _ in range(2 * ROUNDS):
        slices = scans.series(tiny(), **rng.choice([{}, {}, {"ImagePositionPatient": None}]))
        for _ in range(rng.randint(1, 3)):
            spoil(slices, rng)
        files = scans.files(slices)
        outcomes[outcome(rng.choices(files, k=rng.randint(1, 8)) if rng.random() < 0.5 else files)] += 1
    assert outcomes["read"]
    assert len(outcomes) > 3
