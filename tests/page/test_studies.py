"""Signing in, sending files, and finding studies."""

import re
from datetime import UTC, datetime

import httpx
from playwright.sync_api import expect

from mandiscan.clinics import keys
from tests.support.browser import choose, on_both_screens, open_analysis, press, second_tab
from tests.support.outcomes import add_case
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

    expect(visitor.get_by_text("Not reviewed yet")).to_be_visible()
    controls = re.compile("Delete|scale|Move site|Edit|Confirm|Mend|Caliper|follow-up")
    expect(visitor.get_by_role("button", name=controls)).to_have_count(0)


def test_html_in_file_names_and_dicom_text_stays_text(page, clinic):
    texts = dict.fromkeys(("PatientName", "PatientID", "Manufacturer", "StudyDescription"), MARKUP)
    injected = page.locator(":is(main, dialog) :is(img, b)")

    choose(page, **{f"{MARKUP}.png": bare_png(), "b.dcm": dicom_without_magnification(**texts)})

    expect(patients(page)).to_contain_text(["<b>bold", "<b>bold"])
    expect(page.get_by_role("link", name=f"{MARKUP}.png")).to_be_visible()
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


def test_older_studies_are_a_click_away_and_back_finds_the_place(page, clinic):
    for number in range(26):
        add_case(clinic, None, images_kept=False, patient={"name": f"Number {number}"})
    page.reload()

    expect(patients(page)).to_have_count(25)
    page.get_by_role("button", name="Show older studies").click()
    expect(patients(page)).to_have_count(26)
    expect(page.get_by_role("button", name="Show older studies")).to_have_count(0)

    page.get_by_role("link", name="Number 0").click()
    expect(page.get_by_text("26 of 26")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="Number 0")).to_be_focused()
    expect(page.get_by_role("link", name="Number 0")).to_be_in_viewport()


@on_both_screens
def test_a_row_shows_the_local_day_that_the_date_filter_means(page, clinic):
    zone = {"timezoneId": "Pacific/Auckland"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    add_case(clinic, day=None, created_at=datetime(2026, 3, 4, 20, tzinfo=UTC))

    page.get_by_label("From", exact=True).fill("2026-03-05")

    expect(page.locator("tbody tr")).to_contain_text("5 Mar 2026", use_inner_text=True)
    page.get_by_label("From", exact=True).fill("2026-03-06")
    expect(page.get_by_text("No study matches")).to_be_visible()


def test_signing_out_ends_every_tab(page, clinic):
    other = second_tab(page, clinic)
    expect(other.get_by_role("heading", name="Studies")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()

    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    assert other.evaluate("sessionStorage.length + localStorage.length") == 0


def test_after_a_revoked_key_the_next_user_sees_no_search_of_the_last(page, clinic, complaints):
    page.get_by_label("Search by patient").fill("Okafor")
    expect(page.get_by_text("No study matches")).to_be_visible()
    keys.revoke(clinic.store, clinic.client().get("/v1/me").json()["id"])
    page.get_by_label("Search by patient").fill("Okafor G")

    page.get_by_label("Your clinic's key").fill(clinic.key("staff"))
    page.keyboard.press("Enter")

    expect(page.get_by_label("Search by patient")).to_be_empty()
    assert "401" in complaints.pop()


def test_a_revoked_key_leaves_no_patient_in_an_open_dialog(page, clinic, complaints):
    page.get_by_text("Add patient details").click()
    page.get_by_label("Name", exact=True).fill("Okafor, Grace")
    page.get_by_text("Add patient details").click()
    choose(page, **{"next.dcm": panoramic_dicom()})
    expect(page.get_by_role("dialog")).to_contain_text("Okafor")

    keys.revoke(clinic.store, clinic.client().get("/v1/me").json()["id"])
    page.locator("[name=q]").dispatch_event("input")  # as when the list behind it refreshes itself

    expect(page.get_by_label("Your clinic's key")).to_be_visible()
    expect(page.get_by_text("Okafor")).to_have_count(0)
    assert "401" in complaints.pop()


def test_details_that_are_folded_away_are_not_used_unasked(page, clinic):
    page.get_by_text("Add patient details").click()
    page.get_by_label("Name", exact=True).fill("Earlier, Patient")
    page.get_by_text("Add patient details").click()

    choose(page, **{"next.dcm": panoramic_dicom()})

    expect(page.get_by_role("dialog")).to_contain_text("Earlier, Patient")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_label("Name", exact=True)).to_be_visible()
    assert clinic.client().get("/v1/analyses").json()["items"] == []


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

    page.keyboard.press("Escape")
    press(page, "Share")
    press(page, "Withdraw every link to this study")
    expect(page.get_by_text("no longer work")).to_be_visible()
    other_tab.reload()
    expect(other_tab.get_by_role("alert")).to_contain_text("Ask the clinic for a new one")
    assert "401" in complaints.pop()
