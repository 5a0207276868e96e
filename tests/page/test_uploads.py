"""Every file that is dropped on the page ends in a row, or is named as left out."""

import io
import zipfile

import pytest
from playwright.sync_api import expect
from pydicom import uid

from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from tests.support import forms, scans
from tests.support.browser import choose, drop, open_analysis, shown_analysis
from tests.support.pictures import bare_png
from tests.support.service import panoramic_dicom
from tests.support.volume_files import nifti_gz


def rows(page):
    return page.locator("tbody tr")


def stored_zip(contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, data in enumerate(contents):
            archive.writestr(f"{number}.dcm", data)
    return file.getvalue()


def test_a_mixed_drop_of_twelve(page, clinic, tmp_path):
    volume = draw_jaw(voxel_mm=1).volume
    long_header = forms.dataset(PatientID="LONG")
    long_header.private_block(0x0009, "A vendor", create=True).add_new(1, "OB", bytes(200_000))
    files = {
        "pan.png": bare_png(),
        "long-header.dcm": forms.in_syntax(long_header, uid.ExplicitVRLittleEndian),
        "ct-tagged.dcm": forms.dicom(Modality="CT", PatientID="CT"),
        "deflated.dcm": forms.in_syntax(forms.dataset(PatientID="FLAT"), uid.DeflatedExplicitVRLittleEndian),
        "intraoral.dcm": forms.dicom(forms.clean()[:600, :800], Modality="IO", PatientID="IO"),
        "scan.zip": stored_zip(scans.files(scans.series(volume, PatientID="ZIP"))),
        "scan.nii.gz": nifti_gz(volume),
        "empty.dcm": b"",
        "letter.pdf": forms.PDF,
        "overlay.dcm": clinic.client()
        .get(f"/v1/analyses/{(first := clinic.analyse(panoramic_dicom()))['id']}/overlay.dcm")
        .content,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for patient in ("A", "B"):
        (tmp_path / patient).mkdir()
        for number, data in enumerate(scans.files(scans.series(volume, PatientID=patient))):
            (tmp_path / patient / str(number)).write_bytes(data)
    open_analysis(page, first)

    drop(page, *tmp_path.iterdir())

    expect(rows(page)).to_have_count(11)
    assert sorted(page.locator(".left-out dd").all_inner_texts()) == ["letter.pdf", "overlay.dcm"]
    ended = [clinic.ended(item["id"]) for item in clinic.client().get("/v1/analyses").json()["items"][:-1]]
    outcomes = {
        one["patient"]["id"] or one["file_name"]: one["result"]["kind"]
        if one["result"]
        else one["error"]["code"]
        for one in ended
    }
    assert outcomes == {
        **dict.fromkeys(["pan.png", "LONG", "CT", "FLAT"], "panoramic"),
        **dict.fromkeys(["ZIP", "scan.nii.gz", "A", "B"], "cbct"),
        "IO": "not_panoramic",
        "empty.dcm": "empty_file",
    }
    page.reload()
    expect(page.get_by_text("2 files left out")).to_be_visible()


def test_a_mistyped_age_is_corrected_before_it_is_sent_again(page, clinic, complaints):
    page.get_by_text("Add patient details").click()
    page.get_by_label("Patient ID").fill("A-17")
    page.get_by_label("Age in years").fill("700")
    choose(page, **{"pan.png": bare_png()})

    page.get_by_role("button", name="Correct the details").click()
    assert "422" in complaints.pop()
    page.get_by_role("dialog").get_by_label("Age in years").fill("70")
    page.get_by_role("button", name="Send").click()

    patient = shown_analysis(page, clinic)["patient"]
    assert (patient["id"], patient["age"]) == ("A-17", 70)


def test_a_failed_upload_outlives_a_reload_but_not_its_user(page, complaints):
    page.route("**/v1/analyses", lambda route: route.abort(), times=1)
    choose(page, **{"Okafor.png": bare_png()})
    expect(page.get_by_role("alert")).to_contain_text("cut off")
    assert "ERR_FAILED" in complaints.pop()

    page.reload()
    expect(page.get_by_role("list", name="Uploads")).to_contain_text("Okafor.pngNot sent")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_an_upload_during_a_search_shows_its_rows(page):
    page.get_by_label("Search by patient").fill("nobody")
    expect(page.get_by_text("No study matches")).to_be_visible()
    choose(page, **{"a.png": b"cut", "b.png": b"short"})
    expect(rows(page)).to_have_count(2)
    expect(page.get_by_label("Search by patient")).to_have_value("")


def choose_folder(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(path)


@pytest.mark.parametrize("way", [choose_folder, drop])
def test_a_disc_export_is_sorted_into_its_scan_and_its_panoramic(page, clinic, tmp_path, way):
    write_series(draw_jaw(voxel_mm=1).volume, tmp_path / "disc" / "scan")
    for number in range(100):  # a browser lists a dropped folder a hundred entries at a time
        (tmp_path / "disc" / "scan" / f"{number}.txt").write_text("Not a slice.")
    (tmp_path / "disc" / "PANO").write_bytes(panoramic_dicom())
    (tmp_path / "disc" / "DICOMDIR").write_bytes(forms.dicomdir())
    (tmp_path / "disc" / "logo.png").write_bytes(bare_png())
    (tmp_path / "disc" / "readme.txt").write_text("Start the viewer.")

    way(page, tmp_path / "disc")

    expect(page.get_by_text("103 files left out")).to_be_visible()
    expect(page.locator(".left-out dd", has_text="disc/logo.png")).to_have_count(1)
    expect(rows(page)).to_have_count(2)
    for verdict in ("Intermediate", "No bone changes"):
        expect(page.locator("tbody .badge", has_text=verdict)).to_be_visible()


def test_a_dropped_file_takes_the_patient_details_and_the_next_does_not(page, clinic, tmp_path):
    page.get_by_text("Add patient details").click()
    page.get_by_label("Patient ID").fill("A-17")
    page.get_by_label("Name").fill("Okafor, Grace")
    page.get_by_label("Age in years").fill("70")
    choose(page, one=bare_png(), two=bare_png())
    expect(page.get_by_role("alert")).to_contain_text("one study at a time")

    (tmp_path / "pan.png").write_bytes(bare_png())
    drop(page, tmp_path / "pan.png")

    patient = shown_analysis(page, clinic)["patient"]
    assert (patient["id"], patient["name"], patient["age"]) == ("A-17", "Okafor^Grace", 70)
    page.get_by_role("link", name="All studies").click()
    expect(page.get_by_label("Patient ID")).to_have_value("")


def test_an_upload_whose_answer_was_lost_is_tried_again_and_analysed_once(page, clinic, complaints):
    held = []
    page.route("**/v1/analyses", lambda route: held.append(route), times=1)
    choose(page, **{"pan.png": bare_png()})
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    while not held:
        page.wait_for_timeout(20)

    promise = {"Idempotency-Key": held[0].request.headers["idempotency-key"]}
    arrived = clinic.submit(bare_png(), headers=promise).json()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("The upload was cut off")
    assert "ERR_FAILED" in complaints.pop()
    page.get_by_role("button", name="Try again").click()

    assert shown_analysis(page, clinic)["id"] == arrived["id"]
