from dataclasses import replace

import pytest

from mandiscan.reading.files.folders import separate
from tests.support import forms, scans
from tests.support.forms import built, dicom, zipped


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
    assert split(tree | junk) == ([(name, 1) for name in tree], 2)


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
        [("pan.jpg", 1), ("v1", 1), ("v2", 1), ("one", 5), ("one/exposure/0", 1), ("two", 4)],
        1,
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
