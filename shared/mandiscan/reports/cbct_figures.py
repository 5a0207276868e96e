"""The PDF's page of sections: the panoramic view, and a section through each region and each width."""

from typing import Any

import cv2
import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.evidence import Evidence
from mandiscan.reports.cbct_labels import label_names
from mandiscan.reports.cbct_sections import MM_PER_PX, cross_sections, describe_sections, panoramic_view
from mandiscan.reports.pdf_pictures import as_svg
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.sections import Outline, WidthSite

_AMBER, _CYAN = "#ffc55c", "#5ee3f5"  # as on the page
_BAR_MM = 10
_USUAL_PLACES = {-25: "right premolar area", 0: "chin", 25: "left premolar area"}  # if nothing else is shown
_CAPTION = (
    "The scan along the arch, with the patient's right on the left. Each dashed line marks a section below. "
    f"Sections are square to the arch, and each bar is {_BAR_MM} mm."
)


def section_figures(evidence_npz: bytes, result: CbctResult) -> dict[str, Any] | None:
    """Pictures as SVG, with their words. None for a scan that was stored without its anatomy."""
    evidence = Evidence.from_bytes(evidence_npz)
    if evidence.anatomy is None:
        return None
    described = describe_sections(evidence, result)
    _, *region_names = label_names(result).values()
    cuts = [
        (column, str(number), _AMBER, name, "")
        for number, (column, name) in enumerate(zip(described.region_columns, region_names, strict=True), 1)
    ] + [
        (site.column, "W", _CYAN, f"W: cortical width, {site.side}", _caliper(site))
        for site in described.width_sites
    ]
    cuts = cuts or [
        (int(np.abs(evidence.arch_mm - arch_mm).argmin()), tag, _CYAN, f"{tag}: {place}", "")
        for tag, (arch_mm, place) in zip("ABC", _USUAL_PLACES.items(), strict=True)
    ]
    width_px, height_px = described.panorama_size_px
    lines, sections = [], []
    for column, tag, colour, title, caliper in cuts:
        x = (column + 0.5) * width_px / len(evidence.arch_mm) - 0.5
        lines.append(
            f'<path d="M{x} 16V{height_px}" stroke="{colour}" stroke-width=".6" stroke-dasharray="3"/>'
        )
        lines.append(_text(x, 12, tag, colour))
        (picture,) = cross_sections(evidence.anatomy, [column])
        marks = (
            _outlined(described.section_outlines[column]) + caliper + _bearings(picture, "Buccal", "Lingual")
        )
        sections.append(
            {
                "picture": _figure(picture, marks),
                "title": title,
                "place": f"{abs(evidence.arch_mm[column]):.0f} mm from the midline",
            }
        )
    view = panoramic_view(evidence.anatomy)
    marks = _outlined(described.panorama_outlines) + "".join(lines) + _bearings(view, "R", "L")
    return {"panorama": _figure(view, marks), "caption": _CAPTION, "sections": sections}


def _figure(grey: Array, marks: str) -> str:
    # Enlarged here, since some PDF readers show pixels as squares.
    fine = cv2.resize(grey, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return as_svg(fine, f'<g transform="scale(2) translate(.5 .5)" fill="none">{marks}</g>')


def _outlined(outlines: list[Outline]) -> str:
    path = "".join(f"M{' '.join(map(str, np.ravel(each.points)))}Z" for each in outlines)
    return _stroke(path, _AMBER) if path else ""


def _caliper(site: WidthSite) -> str:
    (x1, y1), (x2, y2) = site.margins
    return _stroke(f"M{x1} {y1}L{x2} {y2}M{x1 - 5} {y1}h10M{x2 - 5} {y2}h10", _CYAN)


def _stroke(path: str, colour: str) -> str:
    """On a dark edge, so that it shows on dense bone too."""
    edge = f'<path d="{path}" stroke="#000" stroke-opacity=".6" stroke-width="1.8" stroke-linejoin="round"/>'
    return f'{edge}<path d="{path}" stroke="{colour}" stroke-width=".8"/>'


def _bearings(picture: Array, on_left: str, on_right: str) -> str:
    height, width = picture.shape
    bar = f'<path d="M5 {height - 6}h{_BAR_MM / MM_PER_PX}" stroke="#fff" stroke-width="1.5"/>'
    return _text(5, 12, on_left, "#fff", "start") + _text(width - 6, 12, on_right, "#fff", "end") + bar


def _text(x: float, y: float, words: str, colour: str, anchor: str = "middle") -> str:
    font = f'font-family="Noto Sans" font-size="9" font-weight="bold" text-anchor="{anchor}"'
    halo = 'stroke="#000" stroke-width="2" paint-order="stroke"'
    return f'<text x="{x}" y="{y}" fill="{colour}" {font} {halo}>{words}</text>'
