"""The panoramic view and the cross-sections, on the page and in the PDF."""

from dataclasses import replace
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

from mandiscan.analysis import examine_image
from mandiscan.cbct.evidence import Evidence
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.reports.cbct_overlay import draw_overlay
from mandiscan.reports.cbct_sections import cross_sections, describe_sections, panoramic_view
from mandiscan.reports.pdf import render_pdf
from mandiscan.reports.subject import Subject
from tests.support.instances import pdf_text


@pytest.fixture(scope="module")
def examined():
    lesions = [Lesion("sclerotic", -25, 10), Lesion("lytic", 40, 14)]
    return examine_image(draw_jaw(voxel_mm=0.6, lesions=lesions).volume)


@pytest.fixture(scope="module")
def seen(examined):
    return Evidence.from_bytes(examined.evidence)


def inside(picture, outlines, number):
    polygons = [np.int32(each.points) for each in outlines if each.region == number]
    return picture[cv2.fillPoly(np.zeros_like(picture), polygons, 1) > 0]


def test_each_outline_holds_its_lesion_in_both_pictures(examined, seen):
    described = describe_sections(seen, examined.result)
    sections, panorama = cross_sections(seen.anatomy), panoramic_view(seen.anatomy)
    assert sections.shape == (len(seen.arch_mm), *described.section_size_px[::-1])
    assert panorama.shape == described.panorama_size_px[::-1]
    assert len(examined.result.regions) == 2
    for number, region in enumerate(examined.result.regions, 1):
        column, is_dense = described.region_columns[number - 1], region.type == "sclerotic"
        assert seen.arch_mm[column] == pytest.approx(region.arch_mm, abs=4)
        grey = np.median(inside(sections[column], described.section_outlines[column], number))
        assert grey > 150 if is_dense else grey < 70
        here, opposite = (
            inside(each, described.panorama_outlines, number) for each in (panorama, panorama[:, ::-1])
        )
        assert (here.mean() > opposite.mean()) == is_dense
        columns = [x for each in described.panorama_outlines if each.region == number for x, _ in each.points]
        assert (max(columns) < panorama.shape[1] / 2) == (region.side == "right")


def test_the_cheek_is_on_the_left_and_the_head_at_the_top(seen):
    anatomy, column = seen.anatomy, 30
    spot_mm = anatomy.arch_points_mm[column] + 5 * anatomy.buccal[column] + 10 * anatomy.up
    voxels = np.zeros_like(anatomy.grey.voxels)
    voxels[tuple(np.rint(anatomy.grey.indices(spot_mm)).astype(int))] = 255
    (section,) = cross_sections(replace(anatomy, grey=replace(anatomy.grey, voxels=voxels)), [column])
    row, across = np.unravel_index(section.argmax(), section.shape)
    assert (row / 4, across / 4) == pytest.approx((44 - 10, 16 - 5), abs=0.8)


def test_the_caliper_spans_the_cortex_on_each_side(examined, seen):
    described = describe_sections(seen, examined.result)
    assert [site.side for site in described.width_sites] == ["right", "left"]
    for site in described.width_sites:
        (section,), (outer, inner) = cross_sections(seen.anatomy, [site.column]), np.array(site.margins)
        middle, beyond = (
            section[round(y), round(x)] for x, y in ((outer + inner) / 2, 1.5 * outer - inner / 2)
        )
        assert middle > 150 > 2 * int(beyond)
        assert np.hypot(*(outer - inner)) * described.mm_per_px == pytest.approx(
            examined.result.mcw.mm, abs=0.8
        )


def test_the_pdf_has_a_section_through_every_region_and_both_widths(examined):
    subject = Subject("a1", datetime.now(UTC), examined.header, examined.result)
    pdf = render_pdf(subject, draw_overlay(examined.evidence, examined.result), examined.evidence)
    first, overleaf, _ = pdf_text(pdf).split("\f")
    assert "overleaf" in first
    for words in ("Region 1:", "Region 2:", "cortical width, right", "cortical width, left", "Patient ID"):
        assert words in overleaf
