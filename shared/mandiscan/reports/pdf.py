"""The report for a physician. This module gathers the words; `report.typ` lays them out."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mandiscan.panoramic.cutoffs import NORMAL_ABOVE_MM, REFER_BELOW_MM
from mandiscan.reports.identity import identity_rows
from mandiscan.reports.pdf_pictures import as_svg
from mandiscan.reports.subject import Subject
from mandiscan.reports.typesetting import typeset
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.schemas.results.panoramic import PanoramicResult

_MOST_REGIONS = 6  # more would crowd the picture off the page, so they go on the next
_CAPTIONS = {
    "panoramic": "The traced cortex under each mental foramen. The patient's right is on the left.",
    "cbct": "An axial slice, the flattened arch, and the scores along the arch and through the slices.",
}

Rows = list[tuple[str, str]]


def render_pdf(subject: Subject, overlay_png: bytes | None, evidence: bytes | None = None) -> bytes:
    """The report, on A4. An analysis that failed has no overlay. A scan's evidence adds its sections."""
    result, words = subject.result, subject.wordings
    made_by = words.made_by or f"Mandiscan {subject.release}"
    page: dict[str, Any] = {
        "title": words.title,
        "identity": identity_rows(subject.header),
        "replacement": subject.replacement,
        "signature": subject.signature,
        "rejected": subject.rejected,
        "void": subject.is_replaced or subject.withdrawal is not None,
        "by_hand": words.by_hand,
        "tone": words.tone,
        "verdict": words.verdict,
        "summary": subject.summary,
        "next_step": words.next_step,
        "clinical_risk": words.clinical_risk,
        "notice": NOTICE,
        "origin": f"Analysis {subject.id} · {subject.created_at.astimezone():%Y-%m-%d %H:%M %Z} · {made_by}",
    }
    if result:
        page |= {
            "picture": as_svg(_decoded(overlay_png)) if overlay_png else None,
            "caption": _CAPTIONS[result.kind],
            "dxa_advised": result.kind == "panoramic" and result.clinical_risk.dxa_advised,
            "bands": _bands(result) if result.kind == "panoramic" else None,
            "regions": _regions(result) if result.kind == "cbct" and result.regions else None,
            "facts": _facts(result),
            "warnings": [warning.detail for warning in result.warnings],
            "limits": words.limits,
        }
        if evidence and result.kind == "cbct":
            from mandiscan.reports.cbct_figures import section_figures  # a panoramic should not pay for SciPy

            page["sections"] = section_figures(evidence, result)
    elif subject.error:
        page["facts"] = [("Reason code", subject.error.code)]
    return typeset("report.typ", page, subject.issued)


def _decoded(png: bytes) -> NDArray[Any]:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR))


def _bands(result: PanoramicResult) -> dict[str, Any]:
    return {
        "mm": result.mcw.mm,
        "interval_mm": result.mcw.interval_mm,
        "text": f"{result.mcw.mm:.2f} mm",
        # The limits were set on readings of the whole cortex, which the paper's segmentation does not give.
        "limits_mm": (REFER_BELOW_MM, NORMAL_ABOVE_MM) if result.method == "edges" else None,
    }


def _regions(result: CbctResult) -> dict[str, Any]:
    """A row for each region, and a column for each quantity that any of them has."""
    shown = [each for each in result.measurements if each.region and not each.technical]
    names = list(dict.fromkeys(each.name for each in shown))
    cells = {(each.region, each.name): each.text for each in shown}
    return {
        "head": ["Region", *names, "Centre (x, y, z in mm)"],
        "rows": [
            [
                str(number),
                *(cells.get((number, name), "") for name in names),
                ", ".join(f"{mm:.0f}" for mm in region.centre_mm),
            ]
            for number, region in enumerate(result.regions, 1)
        ],
        "overleaf": len(result.regions) > _MOST_REGIONS,
    }


def _facts(result: Result) -> Rows:
    shown = [each for each in result.measurements if not (each.region or each.technical)]
    words = result.wordings
    rows = {
        "Measured": " · ".join(
            f"{each.name}: {each.text}".replace(" ", "\N{NO-BREAK SPACE}") for each in shown
        ),
        "Examined": words.examined,
        "Scale": words.scale,
        "Model": words.model,
    }
    return [(name, text) for name, text in rows.items() if text]
