import gzip
import random
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from mandiscan import Refusal
from mandiscan.reading import read
from tests.support.forms import refusal, zipped
from tests.support.scans import small
from tests.support.volume_files import nifti, nifti_gz, nrrd_file

RAW = {"encoding": "raw"}


def with_no_data(voxels):
    return np.where(voxels == voxels.min(), np.nan, voxels).astype("f4")


FORMS = {
    "nii": nifti,
    "nii.gz": nifti_gz,
    "gzip in two members": lambda v: b"".join(map(gzip.compress, (nifti(v)[:999], nifti(v)[999:]))),
    "in a ZIP": lambda v: zipped({"a": nifti_gz(v), "notes.txt": b"text"}),
    "NIfTI-2": lambda v: nifti(v, image=nibabel.Nifti2Image),
    "big-endian": lambda v: nifti(v, endian=">"),
    "mirrored": lambda v: nifti(v, flip=(0,)),
    "sagittal, head first": lambda v: nifti(v, axes=(1, 0, 2), flip=(1,)),
    "qform alone": lambda v: nifti(v, flip=(0,), edit={"sform_code": 0, "srow_x": 0}),
    "sform alone": lambda v: nifti(v, flip=(1,), edit={"qform_code": 0, "pixdim": 1}),
    "metres": lambda v: nifti(v, mm_per_unit=1000, edit={"xyzt_units": 1}),
    "micrometres": lambda v: nifti(v, mm_per_unit=0.001, edit={"xyzt_units": 3 + 8}),
    "whole floats": lambda v: nifti(v, values=lambda a: a.astype("f4") - 1024),
    "floats from 0 to 1": lambda v: nifti(v, values=lambda a: a / a.max()),
    "no data outside the field": lambda v: nifti(v, values=with_no_data),
    "wide integers": lambda v: nifti(v, values=lambda a: a.astype("i4") * 1000),
    "negative slope": lambda v: nifti(v, values=lambda a: -a.astype("i2"), edit={"scl_slope": -1}),
    "one time point": lambda v: nifti(v, values=lambda a: a[..., None]),
    "nrrd": nrrd_file,
    "raw nrrd": lambda v: nrrd_file(v, fields=RAW, axes=(1, 0, 2), flip=(0, 2)),
    "bzip2 nrrd": lambda v: nrrd_file(v, fields={"encoding": "bzip2"}),
    "RAS nrrd": lambda v: nrrd_file(v, signs=(-1, -1, 1), fields={"space": "RAS"}),
    "nrrd in cm": lambda v: nrrd_file(v, mm_per_unit=10, fields={"space units": ["cm"] * 3}),
    "nrrd in µm": lambda v: nrrd_file(v, mm_per_unit=0.001, fields={"space units": ["um"] * 3}).replace(
        b'"um"', '"µm"'.encode(), 3
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_volume(name):
    volume = read([FORMS[name](small())])
    assert volume.voxels.shape == small().voxels.shape
    assert volume.voxels.dtype.kind in "iu"
    assert np.corrcoef(volume.voxels.ravel(), small().voxels.ravel())[0, 1] > 0.999
    assert volume.to_patient_mm == pytest.approx(small().to_patient_mm, abs=1e-3)
    assert volume.warnings == ()


@pytest.mark.parametrize(
    "make",
    [
        lambda v: nifti(v, edit={"sform_code": 0, "qform_code": 0}),
        lambda v: nrrd_file(v, fields={"space": "3D-right-handed"}),
        lambda v: nrrd_file(
            v,
            fields={"space": None, "space directions": None, "space origin": None}
            | {"spacings": v.spacing_mm[::-1]},
        ),
    ],
)
def test_a_file_with_no_orientation_keeps_its_spacing_and_says_so(make):
    volume = read([make(small())])
    assert volume.spacing_mm == pytest.approx(small().spacing_mm)
    assert "orientation_assumed" in [warning.code for warning in volume.warnings]


def sized(*sizes):
    return {"dim": [len(sizes), *sizes, *[1] * (7 - len(sizes))]}


def one_column_short(v):
    return nifti_gz(v, edit=sized(v.voxels.shape[2] - 1, *v.voxels.shape[1::-1]))


REFUSED = {
    "cut short": (lambda v: nifti_gz(v)[:-2000], "damaged_file"),
    "wrong checksum": (lambda v: nifti_gz(v)[:-8] + bytes(8), "damaged_file"),
    "more voxels stated than held": (lambda v: nifti(v, edit=sized(500, 500, 100)), "damaged_file"),
    "fewer voxels stated than held": (one_column_short, "damaged_file"),
    "a negative size": (lambda v: nifti(v, edit=sized(-5, 50, 50)), "damaged_file"),
    "too many voxels": (lambda v: nifti_gz(v, edit=sized(2000, 2000, 2000)), "too_large"),
    "too many bytes": (lambda v: nifti(v, edit=sized(1000, 1000, 1000) | {"datatype": 64}), "too_large"),
    "voxels far away": (lambda v: nifti_gz(v, edit={"vox_offset": 1e9}), "too_large"),
    "half of a pair": (lambda v: nifti(v, edit={"magic": b"ni1"})[:348], "unsupported_format"),
    "a time series": (lambda v: nifti(v, values=lambda a: np.stack([a, a], -1)), "unsupported_format"),
    "colours": (lambda v: nifti(v, edit={"datatype": 128}), "unsupported_format"),
    "left and right in conflict": (
        lambda v: nifti(v, edit={"pixdim": [-1, *v.spacing_mm[::-1], 1, 1, 1, 1]}),
        "unknown_geometry",
    ),
    "two voxel sizes": (lambda v: nifti(v, edit={"pixdim": 0.123}), "unknown_geometry"),
    "mm called metres": (lambda v: nifti(v, edit={"xyzt_units": 1}), "unknown_geometry"),
    "sheared": (lambda v: nifti(v, edit={"srow_y": [0, -1, 0.3, 0], "pixdim": 1}), "tilted_gantry"),
    "a mask": (lambda v: nifti(v, values=lambda a: (a > a.mean()).astype("u1")), "unsupported_modality"),
    "two scans": (lambda v: zipped({"a": nifti(v), "b": nrrd_file(v)}), "several_scans"),
    "nrrd with no spacing": (lambda v: nrrd_file(v, fields={"space directions": None}), "unknown_geometry"),
    "nrrd in inches": (lambda v: nrrd_file(v, fields={"space units": ["in"] * 3}), "unknown_geometry"),
    "nrrd as text": (lambda v: nrrd_file(v).replace(b"g: gzip", b"g: ascii"), "unsupported_compression"),
    "nrrd header without end": (lambda v: b"NRRD0004\n" + b"# more\n" * 300_000, "damaged_file"),
    "another gzip file": (lambda v: gzip.compress(b"text"), "unsupported_format"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    make, code = REFUSED[name]
    assert refusal(make(small())).code == code


@pytest.mark.parametrize("field", ["data file", "datafile"])
def test_a_file_that_a_header_names_is_not_read(tmp_path, field):
    header, voxels = nrrd_file(small(), fields=RAW).split(b"\n\n", 1)
    (tmp_path / "voxels.raw").write_bytes(voxels)
    (tmp_path / "scan.nhdr").write_bytes(header + f"\n{field}: {tmp_path / 'voxels.raw'}\n".encode())
    assert "another file" in refusal(tmp_path / "scan.nhdr").detail


@pytest.mark.parametrize("make", [nifti_gz, nrrd_file])
def test_a_bomb_after_the_voxels_is_not_inflated(make):
    read([make(small())])
    bomb = make(small()) + gzip.compress(bytes(2**24), 1) * 100
    tracemalloc.start()
    assert refusal(bomb).code == "damaged_file"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < small().voxels.nbytes + 2**22


@pytest.mark.parametrize("make", [nifti, lambda v: nrrd_file(v, fields=RAW)])
def test_a_changed_header_is_read_or_refused(make):
    sound = make(replace(small(), voxels=small().voxels[:4, :32, :32]))
    rng, outcomes = random.Random(0), 0
    for _ in range(300):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(352)] = rng.randrange(256)
        with suppress(Refusal):
            assert np.isfinite(read([bytes(data)]).to_patient_mm).all()
            outcomes += 1
    assert 0 < outcomes < 300
