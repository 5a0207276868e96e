from dataclasses import replace

from tests.support import forms, scans


def sort(clinic, tree, role="submit"):
    parts = [("file", (path, data)) for path, data in tree.items()]
    return clinic.client(role).post("/v1/sortings", files=parts)


def test_first_bytes_are_enough_and_every_file_is_accounted_for(clinic):
    slices = scans.files(scans.series(replace(scans.small(), voxels=scans.small().voxels[:3])))
    tree = {f"cd/scan/{number}": data[:2000] for number, data in enumerate(slices)}
    tree |= {"cd/notes.txt": b"text", "pan.dcm": forms.dicom()[:2000], "cut.dcm": forms.dicom()[:400]}

    answer = sort(clinic, tree).json()

    assert answer["studies"] == [
        {"name": "cd/scan", "files": [0, 1, 2]},
        {"name": "pan.dcm", "files": [4]},
        {"name": "cut.dcm", "files": [5]},
    ]
    assert [(one["file"], one["code"]) for one in answer["left_out"]] == [(3, "unsupported_format")]
    assert answer["cut_short"] == [5]
    assert clinic.client().get("/v1/analyses").json()["items"] == []


def test_a_reader_may_not_sort(clinic):
    assert sort(clinic, {"a": b"a"}, "read").status_code == 403


def test_our_own_overlay_is_not_measured(clinic):
    analysis = clinic.analyse(forms.dicom())
    overlay = clinic.client().get(f"/v1/analyses/{analysis['id']}/overlay.dcm").content
    assert clinic.analyse(overlay)["error"]["code"] == "own_report"
