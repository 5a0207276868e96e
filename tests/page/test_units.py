import pytest
from playwright.sync_api import expect

from tests.support.browser import open_analysis
from tests.support.pictures import MM_PER_PX, bare_png


def test_a_marked_length_calibrates_the_unit_and_settles_its_results(page, clinic):
    _, second = (clinic.analyse(bare_png(2.8), age=70) for _ in range(2))
    open_analysis(page, second)

    page.get_by_role("button", name="Mark a length").click()
    page.keyboard.press("Shift+ArrowUp")
    length_px = page.locator("path.length").evaluate("line => line.getTotalLength()")
    page.get_by_label("Its length").fill(f"{length_px * MM_PER_PX:.2f}".replace(".", ","))
    page.get_by_label("Save it for every picture of").check()
    page.get_by_role("button", name="Use this scale").click()
    page.get_by_role("dialog", name="Settle 1 waiting result?").get_by_role("button", name="Settle").click()

    expect(page.get_by_text("Analysed again: scale set to a marked length")).to_be_visible()
    (unit,) = clinic.client().get("/v1/units").json()["items"]
    assert unit["mm_per_px"] == pytest.approx(MM_PER_PX, rel=0.01)
    revisions = clinic.client().get("/v1/analyses", params={"current": "all"}).json()["items"]
    settled = clinic.ended(revisions[0]["id"])
    assert (len(revisions), settled["result"]["diagnosis"]["refer"]) == (4, True)
    open_analysis(page, settled)
    expect(page.get_by_text(f"Saved for {unit['name']}", exact=True)).to_be_visible()


def test_a_scale_is_never_ignored_or_replaced_unasked_and_can_be_removed(page, clinic):
    first = clinic.analyse(bare_png(), mm_per_px=0.11)
    clinic.client().post("/v1/units", json={"size_px": first["result"]["size_px"], "mm_per_px": MM_PER_PX})
    open_analysis(page, first)

    page.get_by_role("button", name="Change the scale").click()
    page.get_by_text("From the data sheet").click()
    page.get_by_label("Magnification").fill("1.3")
    page.get_by_role("button", name="Analyse again").click()
    expect(page.get_by_role("alert")).to_contain_text("Enter the pixel size too")
    page.get_by_label("Detector pixel size").fill("0.15")
    page.get_by_label("Save it for every picture of").check()
    page.get_by_role("button", name="Analyse again").click()
    page.get_by_role("dialog", name="Replace the saved scale?").get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Analysed again: scale set to 0.15 mm")).to_be_visible()

    page.get_by_role("button", name="Change the scale").click()
    page.get_by_role("button", name="Remove the entered scale").click()
    expect(page.get_by_text("Analysed again: entered scale removed")).to_be_visible()
    expect(page.locator(".scale")).to_contain_text("0.1200 mm per pixel")
