from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan.reading import read, read_header
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.options import Options
from tests.support import forms, scans
from tests.support.forms import changed, refusal
from tests.support.instances import blank_slices
from tests.support.scans import FORMS, UNPLACED_FORMS, files, series, small, stored_as


def assert_same_voxels(volume, expected):
    assert volume.voxels.shape == expected.voxels.shape
    assert volume.voxels.dtype.kind in "iu"
    assert volume.voxels.flags.c_contiguous
    assert np.corrcoef(volume.voxels.ravel(), expected.voxels.ravel())[0, 1] > 0.9999
    assert volume.spacing_mm == pytest.approx(expected.spacing_mm, abs=1e-3)


def codes(image):
    return [warning.code for warning in image.warnings]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_volume(name):
    volume = read(FORMS[name](small()))
    assert_same_voxels(volume, small())
    assert volume.to_patient_mm == pytest.approx(small().to_patient_mm, abs=1e-3)
    assert volume.missing_slices == ()
    assert volume.header.patient.id == "PHANTOM"


@pytest.mark.parametrize("name", UNPLACED_FORMS)
def test_a_scan_without_positions_keeps_its_spacing_and_says_so(name):
    volume = read(UNPLACED_FORMS[name](small()))
    assert_same_voxels(volume, small())
    assert "slice_order_assumed" in codes(volume)


def test_a_cd_as_a_folder(tmp_path):
    for name, data in scans.cd_export(small()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert np.array_equal(read([tmp_path]).voxels, small().voxels)


def test_more_than_a_thousand_files_with_progress():
    shares = []
    volume = read(files(blank_slices(1100, size=2))[::-1], on_progress=shares.append)
    assert volume.voxels[:, 0, 0].tolist() == list(range(1100))
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_single_axial_slice_is_a_scan():
    volume = read(files(series(small()))[7:8])
    assert np.array_equal(volume.voxels, small().voxels[7:8])
    assert volume.to_patient_mm[2, 3] == pytest.approx(7 * 0.8)
    assert volume.warnings == ()


@settings(max_examples=20)
@given(st.permutations([0, 1, 2]), st.sets(st.integers(0, 2)), st.floats(-25, 25), st.floats(-20, 20))
def test_any_storage_keeps_each_voxel_at_its_place_in_the_patient(axes, flip, yaw, pitch):
    turn = np.eye(4)
    for degrees, plane in ((yaw, [0, 1]), (pitch, [1, 2])):
        step, cos, sin = np.eye(4), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        step[np.ix_(plane, plane)] = [[cos, -sin], [sin, cos]]
        turn = turn @ step
    patient = replace(small(), to_patient_mm=turn @ small().to_patient_mm)
    volume = read(files(series(stored_as(patient, axes, tuple(flip)))))
    assert np.array_equal(volume.voxels, patient.voxels)
    assert volume.to_patient_mm == pytest.approx(patient.to_patient_mm, abs=1e-4)


def test_oblong_voxels():
    to_patient_mm = small().to_patient_mm @ np.diag([2, 0.5, 0.25, 1])
    oblong = replace(small(), spacing_mm=(1.6, 0.4, 0.2), to_patient_mm=to_patient_mm)
    assert read(files(series(oblong))).spacing_mm == (1.6, 0.4, 0.2)


@pytest.mark.parametrize("flip", [(), (0,), (2,)])
def test_gaps_are_filled_and_listed(flip):
    heights = [4, 20, 21]
    slices = series(stored_as(small(), flip=flip))
    volume = read(files(one for one in slices if round(one.ImagePositionPatient[2] / 0.8) not in heights))
    assert volume.missing_slices == (4, 20, 21)
    assert np.array_equal(volume.voxels[19:23], small().voxels[[19, 19, 22, 22]])
    assert volume.spacing_mm == pytest.approx((0.8, 0.8, 0.8))


def test_every_other_slice_is_a_series_with_gaps_and_not_a_coarser_one():
    assert read(files(series(small()))[::2]).missing_slices == tuple(range(1, 34, 2))
    renumbered = [changed(one, InstanceNumber=n) for n, one in enumerate(series(small())[::2])]
    assert read(files(renumbered)).spacing_mm == (1.6, 0.8, 0.8)


@pytest.mark.parametrize("value", [-32768, 32767])
def test_declared_padding_takes_the_darkest_value(value):
    voxels = read(scans.padded(small(), value, declared=True)).voxels
    assert np.array_equal(voxels[:, 10:30, 10:30], small().voxels[:, 10:30, 10:30])
    assert (voxels[:, 0, 0] == voxels.min(axis=(1, 2))).all()
    assert small().voxels.min() <= voxels.min()


def test_a_padding_value_that_tissue_also_has_is_left():
    assert (read(scans.padded(small(), 0, declared=True)).voxels[:, 0, 0] == 0).all()


def test_kind_picks_the_panoramic_beside_a_scan():
    upload = FORMS["with_a_panoramic_reconstruction"](small())
    assert codes(read(upload)) == ["other_images_ignored"]
    assert isinstance(read(upload, Options(kind="panoramic")), Radiograph)


def test_the_headers_of_what_was_analysed():
    upload = FORMS["with_a_scout"](small())
    (series,) = read_header(upload + upload[-1:], Options()).origin.sources
    assert [series] == read(upload).header.origin.sources
    assert (len(series.instance_uids), series.sop_class_uid) == (36, "1.2.840.10008.5.1.4.1.1.2")
    assert read_header([forms.built("png")], Options()).origin.sources == []


def moved(offset_mm):
    slices = series(small())
    for number, one in enumerate(slices):
        one.ImagePositionPatient = np.add(one.ImagePositionPatient, offset_mm(number)).round(4).tolist()
    return files(slices)


def one_changed(**attributes):
    slices = series(small())
    changed(slices[9], **attributes)
    return files(slices)


def one_cut(size):
    slices = files(series(small()))
    slices[9] = slices[9][:size]
    return slices


def interleaved():
    slices = series(small())
    uids = {key: slices[0][key].value for key in ("StudyInstanceUID", "SeriesInstanceUID")}
    return files(slices + series(replace(small(), voxels=small().voxels // 2), **uids))


FAULTS = {
    "tilted_gantry": (lambda: moved(lambda n: (0, 0.2 * n, 0)), "tilted_gantry"),
    "two_spacings": (lambda: moved(lambda n: (0, 0, 0.3 * max(n - 18, 0))), "uneven_slices"),
    "slices_shifted_sideways": (lambda: moved(lambda n: (5 * (10 < n < 20), 0, 0)), "uneven_slices"),
    "most_slices_missing": (lambda: (s := files(series(small())))[:5] + s[-5:], "missing_slices"),
    "every_third_slice": (lambda: files(series(small()))[::3], "missing_slices"),
    "two_reconstructions_in_one_series": (interleaved, "conflicting_slices"),
    "two_visits": (lambda: files(series(small()) + series(small())), "several_scans"),
    "two_patient_ids": (lambda: one_changed(PatientID="OTHER"), "several_patients"),
    "two_names_under_one_id": (lambda: one_changed(PatientName="Other^Person"), "several_patients"),
    "scan_and_another_patients_panoramic": (
        lambda: [*files(series(small())), forms.dicom()],
        "several_patients",
    ),
    "slice_cut_in_its_pixels": (lambda: one_cut(-100), "damaged_file"),
    "slice_cut_in_its_header": (lambda: one_cut(600), "damaged_file"),
    "slice_without_position": (lambda: one_changed(ImagePositionPatient=None), "unknown_geometry"),
    "no_pixel_spacing": (lambda: files(series(small(), PixelSpacing=None)), "unknown_geometry"),
    "no_distance_between_slices": (
        lambda: files(series(small(), ImagePositionPatient=None, SliceThickness=None)),
        "unknown_geometry",
    ),
    "skewed_orientation": (
        lambda: files(series(small(), ImageOrientationPatient=[1, 0, 0, 1, 1, 0])),
        "unknown_geometry",
    ),
    "one_coronal_slice": (lambda: files(series(stored_as(small(), (1, 0, 2))))[:1], "not_axial"),
    "only_a_scout": (lambda: FORMS["with_a_scout"](small())[:1], "not_panoramic"),
    "only_a_dose_report": (lambda: files([scans.dose_report()]), "no_image"),
    "mr_series": (lambda: files(series(small(), Modality="MR")), "unsupported_modality"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_scan_is_refused(name):
    build, code = FAULTS[name]
    assert refusal(*build()).code == code


def test_a_scan_is_not_a_panoramic():
    assert refusal(*files(series(small())), kind="panoramic").code == "wrong_kind"


@pytest.mark.parametrize(
    "attributes", [{"PixelSpacing": [1, 1]}, {"SliceThickness": 0.2}, {"SliceThickness": 3}], ids=str
)
def test_a_voxel_size_that_may_be_a_placeholder_is_doubted(attributes):
    slices = [changed(item, **attributes) for item in series(small())]
    assert codes(read(files(slices))) == ["voxel_size_doubtful"]


def test_a_placeholder_that_the_header_contradicts_is_refused():
    def at_1_mm(size, **attributes):
        return files(
            [changed(item, PixelSpacing=[1, 1], **attributes) for item in blank_slices(3, size=size)]
        )

    assert refusal(*at_1_mm(600)).code == "unknown_geometry"
    assert refusal(*at_1_mm(200, ReconstructionDiameter=80)).code == "unknown_geometry"
    assert read(at_1_mm(512)).spacing_mm[1] == 1  # a whole-body CT
    assert read(at_1_mm(400, ReconstructionDiameter=400)).spacing_mm[1] == 1
