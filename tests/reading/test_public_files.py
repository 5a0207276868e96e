"""The public DICOM test files, which other people's encoders wrote."""

import numpy as np
import pytest

from mandiscan import Refusal, analyse
from mandiscan.reading import read
from mandiscan.reading.dicom.frames import layout_of, read_frames
from mandiscan.reading.dicom.instances import read_instances
from mandiscan.reading.files.sources import file_at


@pytest.fixture(scope="module")
def paths(real_data):
    return sorted(path for path in (real_data / "dicom-formats").rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def decoded(paths):
    return {
        path.name: np.array(list(read_frames(instance, layout_of(instance))))
        for path in paths
        for instance in read_instances([file_at(path)])
        if instance.is_image and instance.modality != "SEG"  # a mask of single bits: named, never decoded
    }


def test_every_image_decodes(decoded):
    assert len(decoded) == 68
    assert all(np.ptp(pixels) > 0 for pixels in decoded.values())


@pytest.mark.parametrize("family", ["MR_small", "emri_small", "693_", "CT1_", "CT2_", "RG3_"])
def test_each_syntax_of_one_image_gives_the_same_values(decoded, family):
    members = {name: pixels.astype(float) for name, pixels in decoded.items() if name.startswith(family)}
    reference = members.pop(max(members))
    assert members
    for name, pixels in members.items():
        allowed = 0.02 * np.ptp(reference) if name.endswith(("J2KI", "JLSN")) else 0
        assert np.abs(pixels - reference).mean() <= allowed, name


def test_none_gets_a_verdict(paths):
    for path in paths:
        with pytest.raises(Refusal) as caught:
            analyse(path)
        assert caught.value.code != "damaged_file", path.name


def test_a_real_series_whose_files_run_against_position(real_data):
    volume = read([real_data / "cbct" / "vatech"])
    top = read([real_data / "cbct" / "vatech" / "Reformatted_000.dcm"])
    assert (volume.voxels.shape, volume.spacing_mm) == ((100, 124, 124), (0.8, 0.8, 0.8))
    assert np.array_equal(volume.voxels[-1], top.voxels[0])
