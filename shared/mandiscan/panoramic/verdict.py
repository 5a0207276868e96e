"""What a panoramic's width means for this patient, in a label and in words."""

from typing import TYPE_CHECKING

from mandiscan.panoramic.cutoffs import CUTOFFS_USED, NORMAL_ABOVE_MM, REFER_BELOW_MM
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import Caution
from mandiscan.schemas.results.panoramic import Label, Moments, PanoramicDiagnosis, PanoramicFindings

if TYPE_CHECKING:
    from mandiscan.classifiers.model import Model

YOUNGEST = 45  # the evidence is from women past menopause; healthy young adults are often near 3 mm
MAX_SIDE_DIFFERENCE_MM = 1.0
NOT_RULED_OUT = "This does not rule out osteoporosis: width alone misses about half of it."


def panoramic_verdict(
    findings: PanoramicFindings, patient: Patient, model: "Model | None"
) -> PanoramicDiagnosis:
    """Apply the cut-offs, or `model`, unless something makes the width unfit to judge by."""
    mcw, features, sides = findings.mcw, findings.features, findings.sides
    scale, method = findings.scale, findings.method
    score = _score(model, features, mcw.mm) if model and method != "paper" else None

    def refers(width_mm: float) -> bool:
        return _score(model, features, width_mm) >= model.threshold if model else width_mm < REFER_BELOW_MM

    def verdict(label: Label, meaning: str) -> PanoramicDiagnosis:
        low, high = mcw.interval_mm
        summary = f"The cortex is {mcw.mm:.2f} mm wide (95% interval {low:.2f} to {high:.2f} mm). {meaning}"
        used = model.used(score) if model else CUTOFFS_USED
        if used.simulated:
            summary += " The model was trained on simulated jaws only."
        return PanoramicDiagnosis(
            label=label, refer=label == "low_bmd_suspected", summary=summary, model=used
        )

    limit = f"the threshold of model {model.name}" if model else f"the {REFER_BELOW_MM:g} mm limit"
    widths_mm = [side.mcw_mm for side in sides.measured().values()]
    if patient.age is not None and patient.age < YOUNGEST:
        return verdict("not_applicable", f"Width says little about bone density under the age of {YOUNGEST}.")
    if method == "paper":
        return verdict(
            "inconclusive",
            "The paper's segmentation is too inexact to judge by. The default method would settle it.",
        )
    sides_differ = max(widths_mm) - min(widths_mm) > MAX_SIDE_DIFFERENCE_MM
    margin_in_doubt = any(side.in_doubt for side in sides.measured().values())
    if scale.estimated and len({refers(width_mm) for width_mm in (mcw.mm, *mcw.interval_mm)}) > 1:
        remedy = (
            "A margin is in doubt too, so a known scale may not be enough: DXA would settle it."
            if sides_differ or margin_in_doubt
            else "The unit's pixel size and magnification would settle it."
        )
        return verdict("inconclusive", f"The scale is estimated, and the interval spans {limit}. {remedy}")
    if sides_differ and min(widths_mm) < REFER_BELOW_MM <= max(widths_mm):
        return verdict(
            "inconclusive",
            f"The sides differ by more than {MAX_SIDE_DIFFERENCE_MM:g} mm and fall on either side of "
            f"{REFER_BELOW_MM:g} mm. Checking both margins by eye would settle it.",
        )
    traced_mm = [side.mcw_mm for side in sides.measured().values() if not side.indistinct]
    if refers(mcw.mm) and (len(traced_mm) == len(widths_mm) or any(map(refers, traced_mm))):
        finding = f"Its score reaches {limit}" if model else f"That is below {limit}"
        return verdict("low_bmd_suspected", f"{finding}: low bone density is suspected. Refer for DXA.")
    if margin_in_doubt:
        return verdict(
            "inconclusive",
            "Its inner margin is too eroded or indistinct to trust that width, and erosion is itself a sign "
            "of low bone density. Grade the cortex by eye; DXA would settle it.",
        )
    below_threshold = f"Its score is below {limit}. " if model else ""
    if (mcw.interval_mm[0] if scale.estimated else mcw.mm) > NORMAL_ABOVE_MM:
        return verdict(
            "no_thinning", f"{below_threshold}Above {NORMAL_ABOVE_MM:g} mm it is not thinned. {NOT_RULED_OUT}"
        )
    meaning = "That is no reason to refer on width alone."
    if mcw.mm > NORMAL_ABOVE_MM:
        meaning += f" The scale is estimated, so the true width may still be under {NORMAL_ABOVE_MM:g} mm."
    return verdict("intermediate", f"{below_threshold}{meaning} {NOT_RULED_OUT}")


def _score(model: "Model", features: Moments, width_mm: float) -> float:
    """The model's score if the scale were such that the cortex is `width_mm` wide."""
    values = features.model_dump() | {
        "mean": width_mm,
        "variance": features.variance * (width_mm / features.mean) ** 2,
    }
    return float(model.scores([[values[name] for name in model.feature_names]])[0])


def patient_cautions(patient: Patient) -> list[Caution]:
    cautions = [
        (
            patient.age is None,
            WarningCode.AGE_UNKNOWN,
            f"The patient's age is not known. The limits do not apply under {YOUNGEST}.",
        ),
        (
            patient.sex == "M",
            WarningCode.MALE_PATIENT,
            "The limits come from studies of women. Men's cortices are thicker.",
        ),
        (
            patient.antiresorptive,
            WarningCode.ANTIRESORPTIVE,
            "Antiresorptive drugs thicken the cortex, and can hide low bone density.",
        ),
    ]
    return [Caution(code=code, detail=detail) for applies, code, detail in cautions if applies]
