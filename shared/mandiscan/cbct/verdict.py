"""What the regions found amount to, for this patient. It needs no image, and no imaging library."""

from typing import Literal

from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.cbct import CbctDiagnosis, CbctFindings, Region
from mandiscan.schemas.results.findings import Caution

ADULT_YEARS = 18


def scan_verdict(findings: CbctFindings) -> CbctDiagnosis:
    regions, coverage, model = findings.regions, findings.coverage, findings.marked_by
    label: Literal["bone_changes_suspected", "no_bone_changes", "inconclusive"]
    if regions:
        label = "bone_changes_suspected"
        named = [_named(region) for region in regions]
        summary = (
            f"{len(regions)} region{'s' * (len(regions) > 1)} to review: "
            f"{'; '.join(named if len(named) <= 4 else [*named[:3], 'and others'])}. "
            "This is not a diagnosis of osteonecrosis, which is made clinically."
        )
        if any(region.type == "sclerotic" for region in regions):
            summary += " A dense region is often a harmless bone island."
        if any(region.type == "lytic" for region in regions):
            summary += " A lytic region may be a cyst, an infection at a root or a healing socket."
        if any(region.sequestrum for region in regions):
            summary += " A loose dense fragment may be dead bone (a sequestrum), or a piece of a root."
        if not findings.complete:
            summary += " Slices are missing, so other regions may be too."
    elif not findings.complete:
        label = "inconclusive"
        summary = "No region to review was found, but slices are missing. Send the whole series again."
    elif not coverage.enough:
        label = "inconclusive"
        summary = (
            "No region to review was found, but too little of the jaw could be examined to clear it. A "
            "series of thin slices through both sides of the mandibular body would settle it."
        )
    else:
        label = "no_bone_changes"
        summary = "No sclerotic or lytic region to review was found. That does not rule out osteonecrosis."
    summary += f" {coverage.detail}"
    if model.simulated:
        summary += " The model was trained on simulated lesions only."
    return CbctDiagnosis(label=label, refer=bool(regions), summary=summary, model=model)


def _named(region: Region) -> str:
    name = f"{region.type}, {region.side} {region.place} area, {region.length_mm:.0f} mm"
    return (
        name + ", a crater in the crest" * region.crest + ", with a loose dense fragment" * region.sequestrum
    )


def patient_cautions(patient: Patient) -> list[Caution]:
    raised = {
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
