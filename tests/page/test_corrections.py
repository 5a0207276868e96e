"""No correction is lost, made unseen, or filed under the wrong patient."""

from playwright.sync_api import expect

from tests.support.browser import on_both_screens, open_analysis, press, second_tab, shown_analysis
from tests.support.instances import as_bytes, panoramic
from tests.support.pictures import dicom_without_magnification
from tests.support.service import panoramic_dicom, wait_for


def edit_patient(page, label, value):
    press(page, "Edit patient")
    page.get_by_label(label, exact=True).fill(value)
    press(page, "Analyse again")


def listed(clinic):
    return clinic.client().get("/v1/analyses").json()["items"]


@on_both_screens
def test_a_correction_or_a_signature_from_a_second_tab_overwrites_nothing(page, clinic, complaints):
    open_analysis(page, clinic.analyse(panoramic_dicom(2.6)))
    other = second_tab(page, clinic)
    other.wait_for_selector(".review-bar")
    edit_patient(page, "Age in years", "71")
    expect(page.get_by_text("age set to 71").first).to_be_visible()

    press(other, "Confirm")
    press(other, "Confirm")
    other.get_by_role("dialog", name="This result has changed").get_by_role("button", name="Cancel").click()
    expect(other.get_by_role("dialog")).to_have_count(0)
    edit_patient(other, "Weight in kg", "50")
    expect(other.get_by_text("Your change was not saved")).to_be_visible()
    press(other, "Open the newest result")

    expect(other).to_have_url(page.url)
    [standing] = listed(clinic)
    assert (standing["patient"]["age"], standing["patient"]["weight_kg"], standing["review"]) == (
        71,
        None,
        None,
    )
    assert all("409" in complaints.pop() for _ in range(2))

    other.get_by_role("link", name="Open the earlier result").click()
    expect(other.get_by_text("A newer result replaces this one")).to_be_visible()
    expect(other.locator(".verdict")).not_to_contain_text("Refer for bone densitometry")
    other.wait_for_selector(".timeline")
    for name in ("Confirm", "Edit patient", "Mend", "letter"):
        expect(other.get_by_role("button", name=name)).to_have_count(0)


def test_a_referral_is_withdrawn_only_after_asking(page, clinic):
    referral = clinic.analyse(panoramic_dicom(2.6), age=70)
    open_analysis(page, referral)

    edit_patient(page, "Age in years", "7")
    expect(page.get_by_role("dialog", name="Withdraw the referral?")).to_contain_text("Not applicable")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [one["id"] for one in listed(clinic)] == [referral["id"]]

    edit_patient(page, "Age in years", "30")
    press(page, "Withdraw the referral")
    expect(page.get_by_role("heading", name="Screening does not apply")).to_be_visible()
    assert [one["patient"]["age"] for one in listed(clinic)] == [30]


def test_a_headers_age_can_be_made_unknown_and_a_weight_gives_the_risk_index(page, clinic):
    open_analysis(page, clinic.analyse(dicom_without_magnification(PatientAge="070Y", PatientSex="F")))
    expect(page.locator(".verdict")).to_contain_text("every woman of 65 or more")

    edit_patient(page, "Weight in kg", "50")
    expect(page.locator(".verdict")).to_contain_text("from age and weight, is -4")
    edit_patient(page, "Age in years", "")

    expect(page.locator(".note")).to_contain_text("not known: age")
    assert shown_analysis(page, clinic)["patient"]["age"] is None


def test_a_refusals_patient_can_be_corrected_and_faults_are_named_in_plain_words(page, clinic, complaints):
    page.goto(f"/#analysis={clinic.analyse(b'not an image', patient_name='Wrong')['id']}")

    edit_patient(page, "Name", "Back\\slash")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text(
        "Check the name. It holds a character that cannot be stored, such as a backslash."
    )
    assert "422" in complaints.pop()
    page.get_by_label("Name", exact=True).fill("Right, Rita")
    press(page, "Analyse again")

    expect(page.get_by_role("heading", name="Right, Rita")).to_be_visible()
    assert [one["patient"]["name"] for one in listed(clinic)] == ["Right^Rita"]


def test_one_image_under_two_patients_is_marked_until_it_is_settled(page, clinic):
    for name in ("Wrong", "Right"):
        image = as_bytes(panoramic(2.6, PatientName=f"{name}^Rita", PatientID=name))
        clinic.client().post(
            "/dicomweb/studies", content=image, headers={"Content-Type": "application/dicom"}
        )
    wait_for(lambda: [bool(one["conflicts"] and one["result"]) for one in listed(clinic)] == [True, True])
    page.reload()
    expect(page.get_by_text("Also under another patient")).to_have_count(2)

    page.get_by_role("link", name="Wrong, Rita").click()
    press(page, "Settle whose it is")
    page.get_by_label("Right, Rita").check()
    press(page, "Settle")

    expect(page.get_by_role("heading", name="Not in force")).to_be_visible()
    expect(page.get_by_role("button", name="Confirm")).to_have_count(0)
    page.get_by_role("link", name="All studies").click()
    expect(page.locator("tbody a")).to_have_text(["Right, Rita"])
    expect(page.get_by_text("Also under another patient")).to_have_count(0)
