"""How much of the jaw was examined, and what the regions found amount to."""

from typing import Literal

import numpy as np

from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.cbct import CbctDiagnosis, Coverage, Region
from mandiscan.schemas.results.findings import Caution, ModelUsed, SideName

# To clear a jaw, each side must be seen from the midline to the first molar, over this much height.
ENOUGH_ARCH_MM = 36
ENOUGH_HEIGHT_MM = 6
ENOUGH_SHARE = 0.5
THICKEST_SLICE_MM = 2.5  # a 6 mm lesion must span two slices
WHOLE_BODY_MM = (56, 15)  # of one side: to the last molar, and from the border up to the roots' middle
ADULT_YEARS = 18


def measure_coverage(body: Body, table: LineTable) -> Coverage:
    heights_mm = table.judged.sum(axis=0) * body.grid.slab_mm
    seen = (heights_mm >= ENOUGH_HEIGHT_MM) & (table.judged.sum(axis=0) > 1)
    signs: dict[SideName, int] = {"right": -1, "left": 1}
    arch_mm = {side: float(seen[sign * ARCH_MM > 0].sum() * LINE_STEP_MM) for side, sign in signs.items()}
    length_mm, height_mm = WHOLE_BODY_MM
    share = float(np.minimum(heights_mm[np.abs(ARCH_MM) <= length_mm] / height_mm, 1).mean())
    return Coverage(
        share=round(share, 2),
        right_mm=arch_mm["right"],
        left_mm=arch_mm["left"],
        height_mm=round(table.judged.any(axis=1).sum() * body.grid.slab_mm, 1),
        enough=min(arch_mm.values()) >= ENOUGH_ARCH_MM
        and share >= ENOUGH_SHARE
        and body.has_chin
        and body.grid.slab_mm <= THICKEST_SLICE_MM,
        detail=f"About {share:.0%} of the mandibular body was examined. The maxilla, the rami, the alveolar "
        "crest and the solid lower border were not.",
    )


def diagnose(regions: list[Region], coverage: Coverage, complete: bool, model: ModelUsed) -> CbctDiagnosis:
    """`complete` is false for a series with slices missing."""
    label: Literal["bone_changes_suspected", "no_bone_changes", "inconclusive"]
    if regions:
        label = "bone_changes_suspected"
        named = [f"{r.type}, {r.side} {r.place} area, {r.length_mm:.0f} mm" for r in regions]
        summary = (
            f"{len(regions)} region{'s' * (len(regions) > 1)} to review: "
            f"{'; '.join(named if len(named) <= 4 else [*named[:3], 'and others'])}. "
            "This is not a diagnosis of osteonecrosis, which is made clinically."
        )
        if any(region.type == "sclerotic" for region in regions):
            summary += " A dense region is often a harmless bone island."
        if any(region.type == "lytic" for region in regions):
            summary += " A lytic region may be a cyst, an infection at a root or a healing socket."
    elif not complete:
        label = "inconclusive"
        summary = "No region to review was found, but slices are missing. Send the whole series again."
    elif not coverage.enough:
        label = "inconclusive"
        summary = (
            "No region to review was found, but too little of the jaw was seen to clear it. A series of thin "
            "slices through both sides of the mandibular body would settle it."
        )
    else:
        label = "no_bone_changes"
        summary = "No sclerotic or lytic region to review was found. That does not rule out osteonecrosis."
    summary += f" {coverage.detail}"
    if model.simulated:
        summary += " The model was trained on simulated jaws only."
    return CbctDiagnosis(label=label, refer=bool(regions), summary=summary, model=model)


def cautions(body: Body, coverage: Coverage, patient: Patient) -> list[Caution]:
    raised = {
        WarningCode.SINGLE_SLICE: (
            len(body.grid.volume.voxels) == 1,
            "One slice can show a region, but never clears a patient.",
        ),
        WarningCode.PARTIAL_COVERAGE: (
            not coverage.enough,
            "Too little of the mandibular body is in the scan to clear it.",
        ),
        WarningCode.MIDLINE_NOT_SEEN: (
            not body.has_chin,
            "The chin is outside the scan. Places on the arch are rough, and the side follows from the "
            "direction in which the jaw runs.",
        ),
        WarningCode.YOUNG_PATIENT: (
            patient.age is not None and patient.age < ADULT_YEARS,
            "The method is for adults: a developing tooth can be reported as a region.",
        ),
        WarningCode.ANTIRESORPTIVE: (
            bool(patient.antiresorptive),
            "The patient takes an antiresorptive drug. Exposed bone or jaw pain needs a specialist, whatever "
            "this scan shows.",
        ),
    }
    return [Caution(code=code, detail=detail) for code, (applies, detail) in raised.items() if applies]
