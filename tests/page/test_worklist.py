"""A day's results, the patient over time, and a table of T-scores."""

import csv
import io
from functools import partial

from playwright.sync_api import expect

from tests.support import outcomes
from tests.support.browser import download, fits_the_screen, on_both_screens, press
from tests.support.outcomes import OTHER_UNIT
from tests.support.service import panoramic_dicom

add_case = partial(outcomes.add_case, images_kept=False)


def stage(page, name):
    return page.locator(".stages label", has_text=name)


def test_a_days_results_are_worked_through_by_keyboard(page, clinic):
    third, second, first = (clinic.analyse(panoramic_dicom(2.6), patient_name=name) for name in "CBA")
    pictures = []
    page.on("request", lambda request: "preview.jpg" in request.url and pictures.append(request.url))
    page.get_by_role("link", name="Worklist").click()
    expect(stage(page, "To review")).to_contain_text("3")

    def at(place, *keys):
        expect(page.get_by_role("region", name="Review")).to_contain_text(f"{place} of 3")
        for key in keys:
            page.keyboard.press(key)

    with page.expect_request(lambda request: f"{second['id']}/preview.jpg" in request.url):
        page.keyboard.press("j")
    at(1, "c", "Enter")
    at(2, "r")
    page.keyboard.type("crack, jaw cut off\n")  # its letters are shortcuts too
    at(3, "c", "Enter")

    expect(page.get_by_text("Nothing to review")).to_be_visible()
    reviews = [clinic.ended(one["id"])["review"] for one in (first, second, third)]
    assert [review["decision"] for review in reviews] == ["confirmed", "rejected", "confirmed"]
    assert reviews[1]["note"] == "crack, jaw cut off"
    assert len(pictures) == 3
    expect(stage(page, "Referred and waiting")).to_contain_text("2")
    stage(page, "Done").click()
    expect(page.locator("tbody .badge")).to_have_text(["Rejected"])


def test_the_shortcuts_can_be_turned_off(page, clinic):
    add_case(clinic, None)
    page.goto("/#worklist")
    stage(page, "Not measured").click()
    page.get_by_role("link", name="Doe, Jane").click()
    page.wait_for_selector(".review-bar")

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("CConfirm")
    page.get_by_label("Use these shortcuts").uncheck()
    press(page, "Done")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("c")

    assert page.get_by_role("dialog").count() == 0


@on_both_screens
def test_overdue_referrals_stand_out_and_the_export_follows_the_filters(page, clinic):
    add_case(clinic, id="late", follow_up={"state": "referred", "due_on": "2026-04-01"})
    add_case(clinic, id="in time", follow_up={"state": "referred"})
    add_case(clinic, id="elsewhere", unit=OTHER_UNIT, follow_up={"state": "referred"})
    # This scale's id is not the unit's.
    scale = {"manufacturer": OTHER_UNIT.manufacturer, "model": OTHER_UNIT.model, "magnification": 1.3}
    key_id = clinic.client().get("/v1/me").json()["id"]
    clinic.client().post("/v1/units", json=scale | {"key_id": key_id}).raise_for_status()
    page.get_by_role("link", name="Worklist").click()
    rows = page.locator("tbody tr")

    expect(stage(page, "Referred and waiting")).to_contain_text("1 overdue")
    stage(page, "Referred and waiting").click()
    expect(rows).to_have_count(3)
    assert fits_the_screen(page)
    press(page, "Overdue only")
    expect(rows).to_contain_text(["Overdue since 1 Apr 2026"])
    expect(rows).to_have_count(1)
    press(page, "Overdue only")
    page.get_by_label("X-ray unit").select_option(label=OTHER_UNIT.name)
    expect(stage(page, "Referred and waiting")).not_to_contain_text("overdue")

    exported = csv.DictReader(io.StringIO(download(page, "Export as CSV").decode("utf-8-sig")))
    assert [row["patient_id"] for row in exported] == ["elsewhere"]


def test_earlier_cases_stand_beside_a_result_but_not_behind_a_link(page, clinic):
    add_case(clinic, 3.9, day="2001-03-04")
    add_case(clinic, None, day="2002-03-04")
    now = clinic.analyse(panoramic_dicom(2.6), patient_id="P1")
    page.goto(f"/#analysis={now['id']}")

    card = page.locator(".card", has_text="This patient over time")
    expect(card.get_by_role("listitem")).to_contain_text(["No change can be told", "mm thinner"])
    expect(card.get_by_role("img", name="4 Mar 2001: 3.90 mm").locator("circle")).to_have_count(2)

    page.goto(clinic.client().post(f"/v1/analyses/{now['id']}/links").json()["page"])
    expect(page.get_by_text("Shared result")).to_be_visible()
    page.wait_for_selector(".review-bar")
    expect(card).to_have_count(0)
    expect(page.locator(".follow-up")).to_have_count(0)


def test_a_table_of_t_scores_is_shown_before_it_is_recorded(page, clinic, complaints):
    case = add_case(clinic)
    table = b"MRN;T-score;DXA date\nP1;-2,9;03/04/2026\n<b>nobody;-1;\n"
    page.get_by_role("link", name="Figures").click()

    press(page, "Import T-scores")
    page.get_by_label("Table", exact=True).set_input_files(
        {"name": "dxa.csv", "mimeType": "text/csv", "buffer": table}
    )
    press(page, "Check the table")
    expect(page.get_by_role("alert")).to_contain_text("DXA date is '03/04/2026'. Choose above whether")
    assert "422" in complaints.pop()
    page.get_by_label("A date such as").select_option("dmy")
    press(page, "Check the table")

    expect(page.get_by_role("dialog", name="Record these")).to_contain_text("row 3 (<b>nobody)")
    assert clinic.ended(case.id)["follow_up"] is None
    press(page, "Record")
    expect(page.get_by_role("row", name="Refers").get_by_role("cell")).to_have_text(["Refers", "1", "1", "1"])
    assert clinic.ended(case.id)["follow_up"]["t_score"] == -2.9
