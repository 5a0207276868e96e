"""Signing in, sending files, and finding studies."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import write_series
from tests.support.browser import choose, drop, open_analysis, shown_analysis
from tests.support.pictures import bare_png, dicom_without_magnification
from tests.support.service import panoramic_dicom

MARKUP = "<img src=x onerror=alert(1)><b>bold"


def patients(page):
    return page.locator("tbody a")


def test_the_sign_in_link_leaves_the_key_in_no_address_or_log(visitor, clinic, service):
    addresses = []
    visitor.on("request", lambda request: addresses.append(request.url))
    visitor.goto(f"/#key={clinic.key()}")

    expect(visitor.get_by_text("No studies yet")).to_be_visible()
    assert visitor.url == f"{clinic.url}/"
    assert clinic.key() not in "".join(addresses) + service.log.read_text()
    visitor.get_by_role("button", name="Sign out").click()
    expect(visitor.get_by_role("heading", name="Sign in")).to_be_visible()
    assert visitor.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_wrong_key_is_explained_and_a_reader_gets_no_controls(visitor, clinic, complaints):
    analysis = clinic.analyse(panoramic_dicom())
    visitor.goto(f"/#analysis={analysis['id']}")
    key = visitor.get_by_label("Your clinic's key")

    key.fill("msk_wrong")
    key.press("Enter")
    expect(visitor.get_by_role("alert")).to_contain_text("That key was not accepted")
    assert "401" in complaints.pop()
    key.fill(f" {clinic.key('read')} ")
    key.press("Enter")

    expect(visitor.locator(".stage")).to_be_visible()
    expect(visitor.get_by_role("button", name=re.compile("Delete|scale|Move site|Edit"))).to_have_count(0)


def test_html_in_file_names_and_dicom_text_stays_text(page, clinic):
    texts = dict.fromkeys(("PatientName", "PatientID", "Manufacturer", "StudyDescription"), MARKUP)
    injected = page.locator(":is(main, dialog) :is(img, b)")

    choose(page, **{f"{MARKUP}.png": bare_png(), "b.dcm": dicom_without_magnification(**texts)})

    expect(patients(page)).to_contain_text([f"{MARKUP}.png", "<b>bold"])
    expect(injected).to_have_count(0)
    for analysis in clinic.client().get("/v1/analyses").json()["items"]:
        open_analysis(page, analysis)
        expect(page.get_by_role("heading", level=1)).to_contain_text("<b>bold")
        page.get_by_role("button", name="Delete").click()
        expect(page.get_by_role("dialog")).to_contain_text("<b>bold")
        expect(injected).to_have_count(0)
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(page.get_by_role("heading", name="Studies")).to_be_visible()
    expect(page.get_by_text("No studies yet")).to_be_visible()


def test_the_policy_keeps_any_string_from_becoming_markup(page, clinic, complaints):
    policy = httpx.get(clinic.url).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|\*|https?:", policy)

    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert page.evaluate(attempt) == "TypeError"
    assert "TrustedHTML" in complaints.pop()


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
    (tmp_path / "disc" / "DICOMDIR").write_bytes(panoramic_dicom()[:2000])
    (tmp_path / "disc" / "logo.png").write_bytes(bare_png())
    (tmp_path / "disc" / "readme.txt").write_text("Start the viewer.")

    way(page, tmp_path / "disc")

    expect(page.get_by_text("1 picture left out")).to_be_visible()
    expect(page.locator("tbody .badge")).to_have_text(["Intermediate", "No bone changes"])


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


def test_studies_from_the_pacs_are_listed_and_found_by_patient_date_and_referral(page, clinic):
    thin = dicom_without_magnification(2, PatientName="Müller^Eva", PatientID="77", StudyDate="20240305")
    sent = clinic.client().post(
        "/dicomweb/studies", content=thin, headers={"Content-Type": "application/dicom"}
    )
    assert sent.status_code == 200
    clinic.analyse(panoramic_dicom(), patient_name="Okafor^Grace")
    page.reload()

    referral = page.get_by_role("row", name="Müller, Eva")
    expect(referral).to_contain_text("Refer for DXA")
    expect(referral).to_contain_text("From the PACS")
    search = page.get_by_label("Search by patient")
    search.fill("oka")
    expect(patients(page)).to_have_text(["Okafor, Grace"])
    page.get_by_role("button", name="Referrals only").click()
    expect(page.get_by_text("No study matches")).to_be_visible()
    search.fill("")
    expect(patients(page)).to_have_text(["Müller, Eva"])
    page.get_by_role("button", name="Referrals only").click()
    expect(patients(page)).to_have_count(2)
    page.get_by_label("To", exact=True).fill("2024-03-05")
    expect(patients(page)).to_have_text(["Müller, Eva"])


def test_older_studies_are_a_click_away(page, clinic):
    for _ in range(26):
        clinic.submit(b"not an image")
    page.reload()

    expect(patients(page)).to_have_count(25)
    page.get_by_role("button", name="Show older studies").click()
    expect(patients(page)).to_have_count(26)
    expect(page.get_by_role("button", name="Show older studies")).to_have_count(0)


def test_a_shared_link_shows_one_result_with_no_key(page, clinic, complaints):
    analysis = clinic.analyse(panoramic_dicom())
    open_analysis(page, analysis)
    page.get_by_role("button", name="Share").click()
    page.get_by_role("button", name="Make a link").click()
    address = page.get_by_role("textbox", name="Link").input_value()

    other_tab = page.context.new_page()
    other_tab.goto(address)
    expect(other_tab.locator(".stage")).to_be_visible()
    assert other_tab.evaluate("sessionStorage.length + localStorage.length") == 0
    expect(other_tab.get_by_role("link")).to_have_count(0)

    other_tab.goto(address[:-1])
    expect(other_tab.get_by_role("alert")).to_contain_text("Ask the clinic for a new one")
    assert "401" in complaints.pop()
