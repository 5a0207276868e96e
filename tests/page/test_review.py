"""From a result to a signed report, a letter, a DXA and the clinic's figures."""

import pytest
from playwright.sync_api import expect

from mandiscan.clinics import keys
from tests.support.browser import (
    choose,
    download,
    drag,
    fits_the_screen,
    on_both_screens,
    open_analysis,
    press,
    shown_analysis,
    view_box,
)
from tests.support.instances import pdf_text
from tests.support.pictures import MM_PER_PX
from tests.support.service import panoramic_dicom

MARKUP = "<b>seen</b> twice"


def screen_px(page, length_mm):
    return length_mm / MM_PER_PX * page.locator(".stage").bounding_box()["width"] / view_box(page)[2]


def side_card(page, name):
    return page.locator(".sides .card", has_text=f"Patient's {name}")


@on_both_screens
def test_from_an_upload_to_the_clinics_figures(visitor, clinic):
    page = visitor
    page.goto(f"/#key={keys.create(clinic.store, clinic.name, 'staff', 'Dr Ōta')[0]}")
    choose(page, **{"jaw.dcm": panoramic_dicom(2.6)})
    automatic = shown_analysis(page, clinic)["result"]["sides"]["right"]["mcw_mm"]

    press(page, "Mend a margin, right side")
    expect(page.get_by_role("button", name="Confirm")).to_be_hidden()
    for point in range(1, 6):
        drag(page, page.get_by_role("button", name=f"Inner margin, point {point}"), 0, screen_px(page, 0.7))
    assert fits_the_screen(page)
    press(page, "Use these margins")
    expect(side_card(page, "right")).to_contain_text(f"The software measured {automatic:.2f} mm")
    mended = shown_analysis(page, clinic)
    assert mended["result"]["sides"]["right"]["mcw_mm"] == pytest.approx(automatic - 0.65, abs=0.15)

    press(page, "Confirm")
    page.get_by_label("Note").fill(MARKUP)
    press(page, "Confirm")
    expect(page.get_by_role("region", name="Review")).to_contain_text("Confirmed by Dr Ōta")
    expect(page.locator(".timeline q")).to_have_text(MARKUP)

    letter = pdf_text(download(page, "Doctor's letter"))
    assert "Dr Ōta" in letter
    assert f"{mended['result']['mcw']['mm']:.2f} mm" in letter

    press(page, "Record a follow-up")
    press(page, "Save")
    expect(page.locator(".follow-up")).to_contain_text("Referred, due by")
    press(page, "Update the follow-up")
    page.get_by_label("T-score").fill("2,7")
    expect(page.get_by_text("Is a minus sign missing?")).to_be_visible()
    page.get_by_label("T-score").fill("-2,7")
    press(page, "Save")
    expect(page.locator(".follow-up")).to_contain_text("2.7 (osteoporosis)")
    assert fits_the_screen(page)

    page.get_by_role("link", name="Figures").click()
    expect(page.get_by_role("row", name="Refers").get_by_role("cell")).to_have_text(["Refers", "1", "1", "1"])
    expect(page.locator(".totals")).to_contain_text("Examined1")
    expect(page.locator(".accuracy .tiles > div", has_text="Sensitivity")).to_contain_text("Not known yet")
    assert fits_the_screen(page)
    assert b"-2.7" in download(page, "Export the cohort")


def test_each_edit_shows_the_automatic_value_and_can_be_taken_back(page, clinic):
    first = clinic.analyse(panoramic_dicom())
    sides = first["result"]["sides"]
    open_analysis(page, first)

    def edited(words):
        expect(page.locator(".note")).to_contain_text(words)
        return shown_analysis(page, clinic)["result"]

    press(page, "Mend a margin, left side")
    for _ in range(40):
        page.keyboard.press("Shift+ArrowDown")
    expect(page.locator(".prompt output")).to_contain_text("About 0.")  # and not crossed
    page.keyboard.press("Escape")

    press(page, "Caliper, left side")
    drag(page, page.locator(".handle circle").first, 0, -screen_px(page, 0.5))
    press(page, "Use this width")
    by_caliper = edited("left side measured by caliper")["sides"]["left"]["mcw_mm"]
    assert by_caliper == pytest.approx(sides["left"]["mcw_mm"] + 0.5, abs=0.25)
    expect(side_card(page, "left")).to_contain_text(f"The software measured {sides['left']['mcw_mm']:.2f} mm")
    press(page, "Back to automatic, left side")
    assert edited("left caliper removed")["mcw"] == first["result"]["mcw"]

    press(page, "Leave out, right side")
    assert edited("right side left out")["sides"]["right"] is None
    expect(side_card(page, "right")).to_contain_text(f"{sides['right']['mcw_mm']:.2f} mm")

    press(page, "Set the erosion grade")
    page.get_by_label("C3").check()
    press(page, "Use this grade")
    result = edited("erosion graded C3")
    assert result["diagnosis"]["refer"]
    expect(page.locator(".verdict")).to_contain_text(result["wordings"]["by_hand"])
    expect(page.locator(".timeline li")).to_have_count(5)

    page.get_by_role("link", name="Studies", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_refused_radiograph_is_measured_with_the_caliper(page, clinic):
    refused = clinic.analyse(panoramic_dicom(), site_right="5,5", site_left="6,6", age=70)
    assert refused["status"] == "failed"
    open_analysis(page, refused)

    press(page, "Caliper, right side")
    expect(page.get_by_role("button", name="Use this width")).to_be_disabled()
    page.keyboard.press("ArrowDown")
    length_px = page.locator("path.length").evaluate("line => line.getTotalLength()")
    page.keyboard.press("Enter")

    expect(side_card(page, "right")).to_contain_text("The software could not measure it")
    assert shown_analysis(page, clinic)["result"]["mcw"]["mm"] == pytest.approx(
        length_px * MM_PER_PX, abs=0.02
    )


def test_a_scans_region_is_dismissed_and_restored(page, clinic):
    press(page, "Try a sample CBCT")

    press(page, "Dismiss region 1")
    press(page, "Withdraw the referral")

    expect(page.locator(".card", has_text="Dismissed by the reviewer")).to_contain_text("Sclerotic, left")
    assert shown_analysis(page, clinic)["result"]["regions"] == []
    press(page, "Restore")
    expect(page.get_by_role("heading", name="1 region to review")).to_be_visible()


def test_a_scan_is_confirmed_and_rejected(page):
    press(page, "Try a sample CBCT")

    for action, state in (("Confirm", "Confirmed by"), ("Reject", "Rejected by")):
        press(page, action)
        page.get_by_role("dialog").get_by_role("button", name=action).click()
        expect(page.get_by_role("region", name="Review")).to_contain_text(state)
