from dataclasses import replace
from itertools import product

import pytest
from pydicom import uid

from mandiscan.reading.folders import separate
from tests.support import forms, scans
from tests.support.forms import built, dicom, zipped
from tests.support.volume_files import nifti_gz, nrrd_file


def volume():
    return replace(scans.small(), voxels=scans.small().voxels[:4])


def slices(folder, datasets=None):
    return {f"{folder}/{n}": data for n, data in enumerate(scans.files(datasets or scans.series(volume())))}


@pytest.fixture
def split(tmp_path):
    def write_and_split(tree, *arguments):
        for name, data in tree.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        inputs, skipped = separate([tmp_path / name for name in arguments or ["."]])
        return [(str(item.path.relative_to(tmp_path)), len(item.files)) for item in inputs], skipped

    return write_and_split


def test_each_panoramic_is_an_input_and_so_is_a_broken_one(split):
    tree = {"a.png": built("png"), "b": dicom(), "c.dcm": b"", "d": dicom()[:400], "e/f.zip": zipped([b""])}
    junk = {
        "notes.txt": b"x",
        "a.png.overlay.png": built("png"),
        "._a.png": b"x",
        "sr": scans.files([scans.dose_report()])[0],
    }
    assert split(tree | junk) == ([(name, 1) for name in tree], 3)


def test_a_series_is_one_input(split):
    assert split(slices("scan"), "scan") == ([("scan", 4)], 0)


def test_a_cd_is_one_input(split):
    assert split(scans.cd_export(volume()))[0] == [(".", 4)]


def test_a_mixed_tree(split):
    axial = scans.series(volume())
    reconstruction = scans.beside(axial, forms.dataset(ImageType=["DERIVED", "SECONDARY"]))
    tree = slices("one/axial", axial) | slices("one/views", [reconstruction]) | slices("two")
    tree |= slices("one/exposure", [scans.beside(axial, forms.dataset())])
    tree |= {"two/logo.png": forms.encoded(".png", forms.clean()[:50, :50]), "pan.jpg": built("jpeg")}
    tree |= {name: scans.files([scans.multi_frame(volume())])[0] for name in ("v1", "v2")}
    assert split(tree) == (
        [("pan.jpg", 1), ("v1", 1), ("v2", 1), ("one/axial", 4), ("one/exposure/0", 1), ("two", 4)],
        2,
    )


def test_a_damaged_or_foreign_slice_stays_with_its_series_and_spoils_it(split):
    tree = slices("scan") | {"scan/cut": slices("x")["x/0"][:500]}
    tree["scan/foreign"] = scans.files(scans.series(volume(), PatientID="OTHER"))[0]
    assert split(tree, "scan") == ([("scan", 6)], 0)


def test_slices_named_one_by_one_are_one_scan_and_no_named_file_is_passed_over(split):
    tree = {"notes.txt": b"x"} | slices("scan") | {"a.png": built("png")}
    assert split(tree, *tree, "absent") == ([("notes.txt", 1), ("scan", 4), ("a.png", 1), ("absent", 1)], 0)


def test_a_folder_with_no_image_is_an_input_to_refuse(split):
    assert split({"empty/notes.txt": b"x"}, "empty")[0] == [("empty", 1)]


def test_two_patients_scans_in_one_folder_are_two_inputs(split):
    first, second = (scans.series(volume(), PatientName=name, StudyInstanceUID="1.2.3") for name in "AB")
    assert split(slices("all", first + second), "all") == ([("all", 4), ("all", 4)], 0)


@pytest.mark.parametrize("keywords", [["SeriesInstanceUID"], ["SeriesInstanceUID", "StudyInstanceUID"]])
@pytest.mark.parametrize("modality", ["CT", "OT"])
def test_slices_that_each_have_their_own_uids_are_one_input(split, keywords, modality):
    datasets = scans.series(volume(), Modality=modality, SOPClassUID=uid.SecondaryCaptureImageStorage)
    for dataset, keyword in product(datasets, keywords):
        setattr(dataset, keyword, uid.generate_uid())
    assert split(slices("scan", datasets), "scan") == ([("scan", 4)], 0)


def test_each_volume_file_is_an_input_but_not_our_own_mask(split):
    tree = {"a.nii.gz": nifti_gz(volume()), "b": nrrd_file(volume()), "c.nii.gz": b"cut"}
    assert split(tree | {"a.mask.nii.gz": nifti_gz(volume())}) == ([(name, 1) for name in tree], 1)
