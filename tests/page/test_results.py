"""From a file to a result, and what a dentist can do with it."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from mandiscan.backend.transactions import transact
from mandiscan.cases import histories
from mandiscan.phantoms.cbct import write_sample
from tests.support.browser import TABLET, choose, open_analysis, press, shown_analysis, view_box
from tests.support.pictures import MM_PER_PX, bare_png, dicom_without_magnification
from tests.support.service import panoramic_dicom


def grey_levels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L"))


def test_the_sample_leads_to_a_result_and_its_pdf(page, clinic):
    page.get_by_role("button", name="Try a sample panoramic").click()

    result = shown_analysis(page, clinic)["result"]
    assert result["mcw"]["mm"] == pytest.approx(3.6, abs=0.15)
    expect(page.locator(".width strong")).to_have_text(f"{result['mcw']['mm']:.2f} mm")
    expect(page.locator(".verdict")).to_contain_text(result["diagnosis"]["summary"])
    expect(page.get_by_role("img", name="Histogram of widths")).to_have_count(2)
    expect(page.get_by_text(result["notice"])).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="PDF report").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_a_real_panoramic_can_be_zoomed_panned_windowed_and_unmarked(page, clinic, real_data):
    choose(page, real_data / "panoramic" / "ufpel" / "2.jpg")

    result = shown_analysis(page, clinic)["result"]
    for name, side in result["sides"].items():
        card = page.locator(".sides .card", has_text=f"Patient's {name}")
        expect(card).to_contain_text(f"{side['mcw_mm']:.2f} mm")
    expect(page.get_by_role("button", name="Enter the scale")).to_be_visible()

    page.get_by_role("button", name="Close-up of the left side").click()
    x, y, width, height = view_box(page)
    site_x, site_y = result["sides"]["left"]["site"]
    assert width < result["size_px"][0] / 4
    assert x < site_x < x + width
    assert y < site_y < y + height

    stage = page.locator(".stage")
    stage.drag_to(stage, source_position={"x": 300, "y": 200}, target_position={"x": 400, "y": 200})
    assert view_box(page)[0] == pytest.approx(x - 100 * width / stage.bounding_box()["width"], abs=1)

    press(page, "Margins")
    expect(page.locator(".margin:visible")).to_have_count(0)
    spread = grey_levels(stage).std()
    assert spread > 10, "the radiograph is not drawn"
    page.get_by_role("slider", name="Contrast").fill("-1")
    assert grey_levels(stage).std() < 0.6 * spread


def test_a_cbct_zip_can_be_stepped_through_and_a_region_gone_to(page, clinic, tmp_path):
    write_sample(tmp_path / "scan.zip")
    choose(page, tmp_path / "scan.zip")

    analysis = shown_analysis(page, clinic)
    [region] = clinic.client().get(f"/v1/analyses/{analysis['id']}/viewer.json").json()["regions"]
    expect(page.get_by_role("heading", name="Bone changes to review")).to_be_visible()
    slider, arch = page.get_by_role("slider", name="Slice"), page.locator(".strip.arch")
    slider.press("Home")
    expect(page.locator(".spot")).to_have_count(0)
    expect(arch.locator("image")).to_be_attached()
    lowest = grey_levels(arch)
    page.get_by_role("button", name="Slice above").click()
    expect(page.locator("output").first).to_contain_text("Slice 2 of")
    assert not np.array_equal(grey_levels(arch), lowest)

    for way in ("Sclerotic (dense), left", "Go to region 1"):
        slider.press("Home")
        page.get_by_role("button", name="Whole picture").click()
        whole = view_box(page)[2]
        page.get_by_role("button", name=way).click()
        expect(slider).to_have_value(str(region["slice"]))
        expect(page.locator(".spot circle")).to_be_in_viewport()
        assert view_box(page)[2] < whole


def test_a_refused_file_says_why_and_gives_no_verdict(page, clinic):
    choose(page, **{"letter.pdf": b"%PDF-1.4\n" + bytes(200)})

    expect(page.get_by_role("heading", name="This could not be analysed")).to_be_visible()
    [analysis] = clinic.client().get("/v1/analyses").json()["items"]
    expect(page.get_by_role("alert")).to_contain_text(analysis["error"]["detail"])
    expect(page.locator(".verdict")).to_have_count(0)
    page.get_by_role("link", name="Back to the studies").click()
    expect(page.get_by_role("row", name="letter.pdf")).to_contain_text("No result")
    expect(page.get_by_role("row", name="letter.pdf")).to_contain_text("The file is a PDF.")


def test_a_corrected_scale_gives_a_new_result_and_keeps_the_first(page, clinic):
    first = clinic.analyse(bare_png(2.8))
    open_analysis(page, first)
    expect(page.get_by_role("heading", name="Inconclusive")).to_be_visible()

    page.get_by_role("button", name="Enter the scale").click()
    page.get_by_label("Detector pixel size").fill("0,15")
    page.get_by_label("Magnification").fill("1.25")
    page.get_by_role("button", name="Analyse again").click()

    expect(page.get_by_role("heading", name="Low bone density suspected")).to_be_visible()
    expect(page.locator(".note")).to_contain_text("scale set to 0.15 mm detector pixels · magnification 1.25")
    assert shown_analysis(page, clinic)["result"]["scale"]["mm_per_px"] == pytest.approx(MM_PER_PX)
    assert clinic.client().get("/v1/units").json()["items"] == []
    page.get_by_role("link", name="Open the earlier result").click()
    expect(page.get_by_text("A newer result replaces this one")).to_be_visible()
    expect(page.locator(".width strong")).to_have_text(f"{first['result']['mcw']['mm']:.2f} mm")


def test_a_scale_is_saved_for_the_unit_only_if_it_fits(page, clinic, complaints):
    open_analysis(page, clinic.analyse(dicom_without_magnification(Manufacturer="Acme")))

    def enter(**values):
        for label, value in values.items():
            page.get_by_label(label.replace("_", " ")).fill(value)
        page.get_by_label("Save it for every image from Acme Phantom").check()
        page.get_by_role("button", name="Analyse again").click()

    page.get_by_role("button", name="Enter the scale").click()
    enter(Magnification="125")
    expect(page.get_by_role("alert")).to_have_text("Check the magnification. It must be at most 2.")
    assert "422" in complaints.pop()
    enter(Detector_pixel_size="0,959", Magnification="1.25")
    expect(page.get_by_role("alert")).to_contain_text("check the decimal point")
    enter(Detector_pixel_size="0.4")
    expect(page.get_by_role("alert")).to_contain_text("The result has not changed")
    assert clinic.client().get("/v1/units").json()["items"] == []

    enter(Detector_pixel_size="0.15")
    expect(page.get_by_text("Scale known")).to_be_visible()
    page.get_by_role("link", name="Units").click()
    expect(page.get_by_role("row", name="Acme Phantom")).to_contain_text("magnification 1.25")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("row", name="Acme Phantom")).to_contain_text("None saved")


def test_a_site_is_moved_by_dragging_or_by_keyboard(page, clinic):
    first = clinic.analyse(panoramic_dicom())
    open_analysis(page, first)

    page.get_by_role("button", name="Move site").press("Enter")
    for _ in range(2):
        page.keyboard.press("Shift+ArrowLeft")
    page.locator(".handle circle").last.hover()
    page.mouse.down()
    box = page.locator(".handle circle").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2 + 30, box["y"] + box["height"] / 2 - 10)
    page.mouse.up()
    page.get_by_role("button", name="Measure here").click()

    expect(page.locator(".note")).to_contain_text("right site moved; left site moved")
    before, after = first["result"]["sides"], shown_analysis(page, clinic)["result"]["sides"]
    assert after["right"]["site"][0] < before["right"]["site"][0] - 30
    assert after["left"]["site"][0] > before["left"]["site"][0] + 30

    press(page, "Site back to automatic, left side")
    expect(page.locator(".note")).to_contain_text("left site set back to automatic")
    assert shown_analysis(page, clinic)["result"]["sides"]["left"]["site"] == before["left"]["site"]


def test_a_site_that_is_moved_by_keyboard_stays_on_the_screen(page, clinic):
    open_analysis(page, clinic.analyse(panoramic_dicom()))
    page.get_by_role("button", name="Close-up of the left side").click()

    page.get_by_role("button", name="Move site").press("Enter")
    for _ in range(5):
        page.keyboard.press("Shift+ArrowLeft")

    expect(page.get_by_role("button", name="Right site")).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Move site")).to_be_focused()


def test_sites_can_be_placed_by_hand_after_a_failure(page, clinic):
    sides = clinic.analyse(panoramic_dicom())["result"]["sides"]
    swapped = {"site_right": sides["left"]["site"], "site_left": sides["right"]["site"]}
    failed = clinic.analyse(
        panoramic_dicom(), **{name: f"{x:.0f},{y:.0f}" for name, (x, y) in swapped.items()}
    )
    assert failed["error"]["code"] == "site_misplaced"
    open_analysis(page, failed)

    page.get_by_role("button", name="Place the sites").click()
    page.get_by_role("button", name="Measure here").click()

    expect(page.locator(".verdict")).to_be_visible()
    assert all(shown_analysis(page, clinic)["result"]["sides"].values())


def test_a_corrected_age_changes_the_verdict(page, clinic):
    open_analysis(page, clinic.analyse(panoramic_dicom()))

    page.get_by_role("button", name="Edit patient").click()
    page.get_by_label("Age in years").fill("30")
    page.get_by_role("button", name="Analyse again").click()

    expect(page.get_by_role("heading", name="Screening does not apply")).to_be_visible()
    expect(page.locator(".note.earlier p")).to_have_text("Analysed again: age set to 30.")
    expect(page.locator(".note.unsure")).to_contain_text("differs from the DICOM file: age")


def test_a_result_fits_a_tablet_and_works_by_keyboard(page, clinic):
    clinic.analyse(panoramic_dicom(), patient_name="W" * 64)
    page.set_viewport_size(TABLET)
    page.reload()

    def tab_to(target):
        expect(target).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"]
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("the keyboard does not reach it")

    tab_to(page.get_by_role("link", name="WWW"))
    page.keyboard.press("Enter")
    tab_to(page.locator(".stage"))
    whole = view_box(page)
    page.keyboard.type("++")
    zoomed = view_box(page)
    assert zoomed[2] == pytest.approx(whole[2] / 2.25)
    page.keyboard.press("ArrowRight")
    assert view_box(page)[0] > zoomed[0]
    page.keyboard.press("0")
    assert view_box(page) == whole


def test_a_result_outlives_its_images_but_cannot_be_analysed_again(page, clinic, complaints):
    id = clinic.analyse(panoramic_dicom())["id"]

    # A retention time would apply to every test that shares this service.
    def pass_the_retention_time(tx):
        history, record = histories.load_revision(tx, id)
        record.images_kept = False
        histories.save(tx, history, None)

    transact(clinic.store, pass_the_retention_time)
    page.goto(f"/#analysis={id}")

    expect(page.get_by_role("alert")).to_contain_text("retention time")
    assert "410" in complaints.pop()
    expect(page.locator(".verdict")).to_be_visible()
    expect(page.get_by_role("button", name="Change the scale")).to_have_count(0)
    assert clinic.client().post(f"/v1/analyses/{id}/reanalyses", json={}).json()["code"] == "images_expired"
