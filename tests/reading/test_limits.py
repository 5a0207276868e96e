"""Each stated limit, tried in a process that has little memory and time."""

import json
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from mandiscan.reading import limits, read
from tests.support import forms, scans
from tests.support.forms import compressed, dataset, dicom, encoded, zipped

PIXELS = np.zeros((8, 16), np.uint8)
CAPPED = """
import json, pathlib, resource, sys, time
import imagecodecs, psutil
from mandiscan import Refusal
from mandiscan.reading import read, upload
from mandiscan.reading.dicom import choice, codecs, volumes
cap = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
outcomes = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        outcomes[path.name] = type(read([path])).__name__
    except Refusal as refusal:
        outcomes[path.name] = f"{refusal.code}: {refusal.detail}"
print(json.dumps(outcomes))
"""


def patched(data, mark, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, data.rindex(mark) + offset, *values)
    return bytes(data)


def deflated_with(element_bytes, repeat=1):
    """A deflated file whose data set is these bytes."""
    whole = forms.in_syntax(dataset(PIXELS), uid.DeflatedExplicitVRLittleEndian)
    meta = whole[: 144 + int.from_bytes(whole[140:144], "little")]
    return meta + zlib.compress(element_bytes * repeat, 1, wbits=-15)


def private_element(size):
    return struct.pack("<HH2sxxI", 9, 0x1000, b"OB", size) + bytes(size)


def with_header_of(size):
    data = dicom(PIXELS)
    at = data.index(b"\x10\0\x10\0PN")
    return data[:at] + private_element(size) + data[at:]


def nested(depth):
    return zipped([nested(depth - 1)]) if depth else encoded(".png", PIXELS)


def long_directory():
    """Two million entries, of which only the end record is real."""
    size = 46 * 2_000_000
    return b"PK\x03\x04" + bytes(size) + struct.pack("<4s4H2IH", b"PK\x05\x06", 0, 0, 1, 1, size, 4, 0)


def stream_claiming_more(syntax, encode, mark, offset, layout):
    return compressed(
        dataset(PIXELS), syntax, lambda frame: patched(encode(frame), mark, offset, layout, 40000, 40000)
    )


def frames_of(count, side):
    volume = replace(scans.small(), voxels=scans.small().voxels[:2, :4, :4].copy())
    return scans.files(
        [scans.multi_frame(volume, positions=False, NumberOfFrames=count, Rows=side, Columns=side)]
    )[0]


def rle_file():
    return compressed(dataset(PIXELS), uid.RLELossless, forms.rle)


ITEM = b"\xfe\xff\0\xe0"
PIXEL_LIMIT = f"too_large: The upload is past the limit of {limits.MAX_PIXELS:,} pixels"
CASES = {
    "png_pixels": (lambda: patched(encoded(".png", PIXELS), b"IHDR", 4, ">II", 15000, 15000), PIXEL_LIMIT),
    "jpeg_pixels": (lambda: patched(encoded(".jpg", PIXELS), b"\xff\xc0", 5, ">HH", 8000, 8000), PIXEL_LIMIT),
    "bmp_pixels": (lambda: patched(encoded(".bmp", PIXELS), b"BM", 18, "<II", 30000, 30000), PIXEL_LIMIT),
    "dicom_pixels": (lambda: dicom(PIXELS, Rows=65535, Columns=65535), PIXEL_LIMIT),
    "picture_bytes": (
        lambda: patched(
            zipped([encoded(".png", PIXELS)]), b"PK\x01\x02", 24, "<I", limits.MAX_IMAGE_BYTES + 1
        ),
        "bytes in one image",
    ),
    "unpacked_bytes": (
        lambda: zipped([patched(zipped([b"x"]), b"PK\x01\x02", 24, "<I", 2**31 + 1)] * 2),
        "bytes, unpacked",
    ),
    "member_larger_than_stated": (
        lambda: patched(zipped([dicom(PIXELS) + bytes(2**24)]), b"PK\x01\x02", 24, "<I", 5000),
        "damaged_file",
    ),
    "files": (lambda: zipped([b""] * (limits.MAX_FILES + 1), zipfile.ZIP_STORED), "too_many_files"),
    "archives": (lambda: zipped([zipped([])] * limits.MAX_ARCHIVES), f"{limits.MAX_ARCHIVES} ZIPs"),
    "zip_directory": (long_directory, "too_many_files"),
    "nesting_at_the_limit": (lambda: nested(limits.MAX_NESTING), "Radiograph"),
    "nesting": (lambda: nested(limits.MAX_NESTING + 1), "nested_too_deep"),
    "slices": (lambda: frames_of(limits.MAX_SLICES + 1, 4), f"{limits.MAX_SLICES:,} slices"),
    "frames": (lambda: frames_of(2**31 - 1, 4), "too_large"),
    "voxels": (lambda: frames_of(2000, 2000), "voxels"),
    "voxels_that_are_not_there": (lambda: frames_of(1000, 1000), "damaged_file"),
    "header_bytes": (lambda: deflated_with(private_element(2**20), 40), "bytes in one DICOM header"),
    "bytes_of_all_headers": (lambda: zipped([with_header_of(2**24)] * 9), "bytes of DICOM headers"),
    "header_items": (
        lambda: deflated_with(b"\x08\0\x40\x11SQ\0\0\xff\xff\xff\xff" + (ITEM + bytes(4)) * 10**6),
        "items in DICOM headers",
    ),
    "header_of_zeros": (lambda: deflated_with(bytes(2**20), 40), "damaged_file"),
    "nested_sequences": (
        lambda: deflated_with(b"\x08\0\x40\x11SQ\0\0\xff\xff\xff\xff" + ITEM + b"\xff" * 4, 5000),
        "damaged_file",
    ),
    "fragment_length": (lambda: patched(rle_file(), ITEM, 4, "<I", 2**32 - 2), "damaged_file"),
    "fragments": (lambda: rle_file()[:-8] + (ITEM + bytes(4)) * 10**6, "damaged_file"),
    "jpeg_stream_pixels": (
        lambda: stream_claiming_more(uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode, b"\xff\xc0", 5, ">HH"),
        "damaged_file",
    ),
    "jpeg_ls_stream_pixels": (
        lambda: stream_claiming_more(uid.JPEGLSLossless, imagecodecs.jpegls_encode, b"\xff\xf7", 5, ">HH"),
        "damaged_file",
    ),
    "jpeg_2000_stream_pixels": (
        lambda: stream_claiming_more(uid.JPEG2000Lossless, forms.jpeg_2000, b"\xff\x51", 6, ">II"),
        "damaged_file",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_past_a_limit_the_refusal_is_cheap(tmp_path):
    for name, (build, _) in CASES.items():
        (tmp_path / name).write_bytes(build())
    outcomes = json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path]))
    assert {name: outcomes[name] for name, (_, words) in CASES.items() if words not in outcomes[name]} == {}


@pytest.mark.parametrize("name", ["zip", "sagittal", "enhanced_shared_orientation", "enhanced_deflated"])
def test_a_scan_is_held_once(name):
    volume = replace(scans.small(), voxels=np.zeros((200, 200, 200), np.int16))
    upload = scans.FORMS[name](volume)
    tracemalloc.start()
    read(upload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert volume.voxels.nbytes < peak < 1.4 * volume.voxels.nbytes
