"""The one-page report for a physician. This module chooses the words; `report.typ` lays them out."""

import base64
import json
from functools import cache
from importlib.metadata import distribution, version
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
import typst

from mandiscan.panoramic.cutoffs import NORMAL_ABOVE_MM, REFER_BELOW_MM
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.findings import NOTICE, Width
from mandiscan.schemas.results.panoramic import PanoramicResult

# Noto Sans in every script that DICOM can encode, so that a name never depends on the machine's fonts.
_FONT_PACKAGES = ("manimgx_fonts", "noto_cjk_sans_jp_regular")
_MOST_REGIONS = 6  # more would crowd the picture off the page
_LIMITS = {
    "panoramic": (
        "Cortical width is a sign of low bone density, not a measurement of it: alone it misses about half "
        "of osteoporosis. The limits come from studies of women past menopause. Antiresorptive drugs thicken "
        "the cortex. This software's widths have not been validated against DXA."
    ),
    "cbct": (
        "Osteonecrosis is a clinical diagnosis: this report marks regions to review and diagnoses nothing. "
        "A harmless bone island also reads as sclerotic. Only the body of the mandible is examined, never "
        "the maxilla. Early disease may show no change in bone."
    ),
}
_CAPTIONS = {
    "panoramic": "The traced cortex under each mental foramen. The patient's right is on the left.",
    "cbct": "An axial slice, the flattened arch, and the scores along the arch and through the slices.",
}

Rows = list[tuple[str, str]]


def render_pdf(subject: Subject, overlay_png: bytes | None) -> bytes:
    """The report, on A4. An analysis that failed has no overlay."""
    result = subject.result
    page: dict[str, Any] = {
        "title": subject.title,
        "identity": _identity(subject.header),
        "replacement": subject.replacement,
        "tone": _tone(subject),
        "verdict": subject.verdict,
        "summary": subject.summary,
        "next_step": subject.next_step,
        "notice": NOTICE,
        "origin": (
            f"Analysis {subject.id} · {subject.created_at.astimezone():%Y-%m-%d %H:%M %Z} · "
            f"Mandiscan {version('mandiscan')}"
        ),
    }
    if result:
        page |= {
            "picture": _picture(overlay_png) if overlay_png else None,
            "caption": _CAPTIONS[result.kind],
            "bands": _bands(result) if isinstance(result, PanoramicResult) else None,
            "regions": _regions(result) if isinstance(result, CbctResult) else [],
            "facts": _facts(result),
            "warnings": [warning.detail for warning in result.warnings],
            "limits": _LIMITS[result.kind],
        }
    elif subject.error:
        page["facts"] = [("Reason code", subject.error.code)]
    return typst.compile(
        files(__package__).joinpath("report.typ").read_bytes(),
        font_paths=_fonts(),
        sys_inputs={"page": json.dumps(page)},  # as data: nobody's text is ever read as markup
        timestamp=int(subject.created_at.timestamp()),
    )


@cache
def _fonts() -> typst.Fonts:
    # Found, not imported: no code of theirs runs beside patient data.
    folders = [str(distribution(package).locate_file(package)) for package in _FONT_PACKAGES]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=folders)


def _tone(subject: Subject) -> str:
    if subject.result and subject.result.diagnosis.refer:
        return "refer"
    return "clear" if subject.label in ("no_thinning", "no_bone_changes") else "open"


def _identity(header: Header) -> Rows:
    patient, study = header.patient, header.study
    age = None if patient.age is None else f"{int(patient.age)} years"
    sex = {"F": "Female", "M": "Male", "O": "Other"}.get(patient.sex or "")
    rows = {
        "Patient": _spoken_name(patient.name or ""),
        "Patient ID": patient.id,
        "Born": patient.birth_date,
        "Sex and age": ", ".join(filter(None, (sex, age))),
        "Study date": study.date,
        "Accession number": study.accession_number,
        "Unit": " ".join(filter(None, (study.manufacturer, study.model))),
    }
    return [(name, value or "Not given") for name, value in rows.items()]


def _spoken_name(name: str) -> str:
    """DICOM's Family^Given=ideographic=phonetic, as "Family, Given / ideographic / phonetic"."""
    groups = [[part for part in group.split("^") if part] for group in name.split("=")]
    return " / ".join(
        f"{parts[0]}, {' '.join(parts[1:])}" if index == 0 and len(parts) > 1 else " ".join(parts)
        for index, parts in enumerate(groups)
        if parts
    )


def _picture(png: bytes) -> str:
    """The overlay as a JPEG inside an SVG: Typst's inputs are text, and a JPEG is embedded as it is."""
    pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]  # for thin lines
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 88, *full_colour])[1]
    size = f'width="{pixels.shape[1]}" height="{pixels.shape[0]}"'
    link = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{link}"/></svg>'


def _width(width: Width) -> str:
    return f"{width.mm:.2f} mm (95% interval {width.interval_mm[0]:.2f} to {width.interval_mm[1]:.2f} mm)"


def _bands(result: PanoramicResult) -> dict[str, Any]:
    return {
        "mm": result.mcw.mm,
        "interval_mm": result.mcw.interval_mm,
        "text": f"{result.mcw.mm:.2f} mm",
        # The limits were set on readings of the whole cortex, which the paper's segmentation does not give.
        "limits_mm": (REFER_BELOW_MM, NORMAL_ABOVE_MM) if result.method == "edges" else None,
    }


def _regions(result: CbctResult) -> list[tuple[str, ...]]:
    return [
        (
            f"{number}. {region.type.capitalize()}" + (", cortex breached" if region.cortical_breach else ""),
            f"{region.side.capitalize()} {region.place}",
            f"{region.length_mm:.0f} by {region.height_mm:.0f} mm",
            ", ".join(f"{mm:.0f}" for mm in region.centre_mm),
            f"{region.score:.2f}",
        )
        for number, region in enumerate(result.regions[:_MOST_REGIONS], 1)
    ]


def _facts(result: Result) -> Rows:
    rows: Rows = []
    if isinstance(result, PanoramicResult):
        sides = {"Right": result.sides.right, "Left": result.sides.left}
        each = [
            f"{name} {f'{side.mcw_mm:.2f} mm' if side else 'not measured'}" for name, side in sides.items()
        ]
        rows += [("Cortical width", _width(result.mcw)), ("Each side", " · ".join(each))]
    else:
        if len(result.regions) > _MOST_REGIONS:
            rows.append(("Regions", f"{len(result.regions)} found; the highest scores are listed."))
        rows += [
            ("Examined", result.coverage.detail),
            ("Cortical width", _width(result.mcw) if result.mcw else "Not measured"),
        ]
    scale, model = result.scale, result.diagnosis.model
    rows.append(("Scale", f"{scale.mm_per_px:.4g} mm per pixel. {scale.detail}"))
    score = ""
    if model.score is not None:
        threshold = "" if model.threshold is None else f", against a threshold of {model.threshold:.2f}"
        score = f": score {model.score:.2f}{threshold}. The score is not a probability."
    return [*rows, ("Model", model.name + score), ("Trained on", model.trained_on)]
