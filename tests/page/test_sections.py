"""A scan's pictures follow each other."""

import gzip

import nibabel
import pytest
from playwright.sync_api import expect

from mandiscan.phantoms.cbct import Lesion, draw_jaw
from tests.support.browser import open_analysis
from tests.support.volume_files import nifti_gz


def click(locator, x_share, y_share):
    box = locator.bounding_box()
    locator.click(position={"x": x_share * box["width"], "y": y_share * box["height"]})


def test_the_section_the_panoramic_view_and_the_slice_follow_each_other(page, clinic):
    volume = draw_jaw(voxel_mm=0.6, lesions=[Lesion("sclerotic", -25, 10)]).volume
    open_analysis(page, clinic.analyse(nifti_gz(volume)))
    panorama, section = (page.get_by_role("group", name=name) for name in ("Panoramic view", "Cross-section"))
    slice_, place = (page.get_by_role("slider", name=name) for name in ("Slice", "Section"))
    expect(section.locator(".region")).to_have_count(1)
    expect(page.locator(".score-key")).to_contain_text("Not examined")
    through_region = section.locator(".pixels > svg").get_attribute("viewBox")

    click(panorama, 0.75, 0.7)
    expect(place).to_have_attribute("aria-valuetext", "40 mm left of the midline")
    assert int(slice_.input_value()) == pytest.approx(44 - 0.7 * 52, abs=1)
    assert section.locator(".pixels > svg").get_attribute("viewBox") != through_region
    expect(section.locator(".region")).to_have_count(0)
    cut, whole = page.locator(".stage .cursor").bounding_box(), page.locator(".stage").bounding_box()
    assert cut["x"] > whole["x"] + whole["width"] / 2

    level = int(slice_.input_value())
    section.press("ArrowUp")
    section.press("ArrowLeft")
    expect(slice_).to_have_value(str(level + 1))
    expect(place).to_have_attribute("aria-valuetext", "39 mm left of the midline")
    click(page.locator(".stage"), 0.3, 0.6)
    assert "right" in place.get_attribute("aria-valuetext")

    page.get_by_role("button", name="Width, left").click()
    expect(section.locator(".caliper")).to_have_count(1)
    page.get_by_role("button", name="Go to region 1").click()
    expect(section.locator(".region")).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("button", name="Mask, NIfTI").click()
    mask = nibabel.Nifti1Image.from_bytes(gzip.decompress(download.value.path().read_bytes()))
    assert mask.shape == volume.voxels.shape[::-1]
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator(".viewer").evaluate("viewer => viewer.scrollWidth <= viewer.clientWidth")
