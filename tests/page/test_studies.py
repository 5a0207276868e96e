"""Signing in, sending files, and finding studies."""

import re

import httpx
from playwright.sync_api import expect

from tests.support.browser import choose, open_analysis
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
