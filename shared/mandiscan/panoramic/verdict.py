"""What a panoramic's width and erosion mean for this patient, in a label and in words."""

from statistics import fmean
from typing import TYPE_CHECKING

from mandiscan.panoramic.cutoffs import CUTOFFS_USED, MIN_NORMALS, NORMAL_ABOVE_MM, REFER_BELOW_MM
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import Caution
from mandiscan.schemas.results.panoramic import Label, PanoramicDiagnosis, PanoramicFindings, Side

if TYPE_CHECKING:
    from mandiscan.classifiers.model import Model

YOUNGEST = 45  # the evidence is from women past menopause; healthy young adults are often near 3 mm
MAX_SIDE_DIFFERENCE_MM = 1.0
SCALE_STEPS = 8  # across an estimated scale's interval
# A jaw's size errs by a normal distribution, and a verdict can be wrong in one direction only. So the
# one-sided 95% limit counts, which is this share of the two-sided one.
ONE_SIDED = 1.645 / 1.96
NOT_RULED_OUT = "This does not rule out osteoporosis: width alone misses about half of it."
_SEVERE_EROSION = "The cortex is severely eroded (Klemetti C3)"
_MILD_EROSION = "The cortex is mildly to moderately eroded (Klemetti C2), which alone is no reason to refer."

Ruling = tuple[Label, str]


def panoramic_verdict(
    findings: PanoramicFindings, patient: Patient, model: "Model | None"
) -> PanoramicDiagnosis:
    """Apply the cut-offs, or `model`, unless something makes the width unfit to judge by. C3 refers too."""
    label, meaning = _outside_the_evidence(findings, patient) or _with_erosion(
        findings, *_by_width(findings, model)
    )
    if label == "low_bmd_suspected":
        meaning += f" Refer for DXA{if_old_enough(patient)}."
    elif label in ("intermediate", "no_thinning"):
        meaning += f" {NOT_RULED_OUT}"
    used = CUTOFFS_USED
    if model:
        used = model.used(None if findings.method == "paper" else _score(model, findings, 1))
    if used.simulated:
        meaning += " The model was trained on simulated jaws only."
    low, high = findings.mcw.interval_mm
    summary = f"The cortex is {findings.mcw.mm:.2f} mm wide (95% interval {low:.2f} to {high:.2f} mm)."
    return PanoramicDiagnosis(
        label=label, refer=label == "low_bmd_suspected", summary=f"{summary} {meaning}", model=used
    )


def if_old_enough(patient: Patient) -> str:
    """The end of a sentence that refers."""
    return f" if aged {YOUNGEST} or more" if patient.age is None else ""


def _outside_the_evidence(findings: PanoramicFindings, patient: Patient) -> Ruling | None:
    too_young = f"Width says little about bone density under the age of {YOUNGEST}."
    if patient.age is not None and patient.age < YOUNGEST:
        return "not_applicable", too_young
    if findings.mixed_dentition:
        meaning = f"The teeth look like a child's mixed dentition. {too_young}"
        if patient.age is not None:
            meaning += f" The age given is {patient.age:g}: check that the image is this patient's."
        return "not_applicable", meaning
    if findings.method == "paper":
        return (
            "inconclusive",
            "The paper's segmentation is too inexact to judge by. The default method would settle it.",
        )
    return None


def _with_erosion(findings: PanoramicFindings, label: Label, meaning: str) -> Ruling:
    grade = findings.mci and findings.mci.grade
    check = "was graded by eye" if findings.mci and findings.mci.by_hand else "should be confirmed by eye"
    if grade == "C3" and label == "low_bmd_suspected":
        return label, f"{meaning} {_SEVERE_EROSION}: erosion is a reason too, and {check}."
    if grade == "C3":
        return (
            "low_bmd_suspected",
            f"{_SEVERE_EROSION}, so low bone density is suspected. "
            f"The reason is erosion, not width, and it {check}.",
        )
    return label, f"{meaning} {_MILD_EROSION}" if grade == "C2" else meaning


def _by_width(findings: PanoramicFindings, model: "Model | None") -> Ruling:
    """An estimated scale holds a verdict back only if another scale in its interval would reverse it."""
    label, meaning = _at_scale(findings, model, 1)
    if not findings.scale.estimated:
        return label, meaning
    low, high = findings.scale.factors
    if findings.scale.source == "anatomy":
        low, high = (1 + ONE_SIDED * (factor - 1) for factor in (low, high))
    factors = [low + (high - low) * step / SCALE_STEPS for step in range(SCALE_STEPS + 1)]
    # The rule on unequal sides can hold between two steps, so the factor at which it starts is tried too.
    widths_mm = [side.mcw_mm for side in findings.sides.measured().values()]
    if difference_mm := max(widths_mm) - min(widths_mm):
        start = 1.000001 * max(MAX_SIDE_DIFFERENCE_MM / difference_mm, REFER_BELOW_MM / max(widths_mm))
        factors += [start] * (low < start < high)
    possible = {_at_scale(findings, model, factor)[0] for factor in factors} | {label}
    if "low_bmd_suspected" in possible and possible & {"intermediate", "no_thinning"}:
        remedy = (
            "A margin is in doubt too, so a known scale may not be enough: DXA would settle it."
            if "inconclusive" in possible
            or any(side.indistinct for side in findings.sides.measured().values())
            else "The unit's pixel size and magnification would settle it."
        )
        return (
            "inconclusive",
            f"The scale is estimated, and its error could carry the width across {_limit(model)}. {remedy}",
        )
    if label == "no_thinning" and possible != {label}:
        return (
            "intermediate",
            "That is no reason to refer on width alone. "
            f"The scale is estimated, so the true width may still be under {NORMAL_ABOVE_MM:g} mm.",
        )
    return label, meaning


def _at_scale(findings: PanoramicFindings, model: "Model | None", factor: float) -> Ruling:
    """The verdict on the width alone, if the scale were known to be `factor` times the one used."""

    def refers(width_mm: float) -> bool:
        if model:
            return _score(model, findings, width_mm / findings.mcw.mm) >= model.threshold
        return width_mm < REFER_BELOW_MM

    sides = findings.sides.measured().values()
    width_mm, widths_mm = factor * findings.mcw.mm, [factor * side.mcw_mm for side in sides]
    thinner_mm, thicker_mm = min(widths_mm), max(widths_mm)
    unequal = thicker_mm - thinner_mm > MAX_SIDE_DIFFERENCE_MM and thinner_mm < REFER_BELOW_MM <= thicker_mm
    if unequal and any(side.measured_by == "software" for side in sides):
        return (
            "inconclusive",
            f"The sides differ by more than {MAX_SIDE_DIFFERENCE_MM:g} mm and fall on either side of "
            f"{REFER_BELOW_MM:g} mm. Checking both margins by eye would settle it.",
        )
    # A side whose margin is indistinct counts only if the other side alone says the same.
    referred = refers(width_mm)
    sure_mm = [factor * side.mcw_mm for side in sides if not side.indistinct]
    if len(sure_mm) < len(widths_mm) and (not sure_mm or refers(fmean(sure_mm)) != referred):
        return (
            "inconclusive",
            "Its inner margin is too indistinct to trust that width. Check the cortex by eye; "
            "DXA would settle it.",
        )
    # What burns out or cuts off one side and much of the other can have thinned the rest too.
    if referred and len(sides) == 1 and all(map(_is_short, sides)):
        return (
            "inconclusive",
            "Only part of one side shows, and it may look thinner than it is. "
            "Check its margins by eye; DXA would settle it.",
        )
    if referred:
        finding = "Its score reaches" if model else "That is below"
        return "low_bmd_suspected", f"{finding} {_limit(model)}: low bone density is suspected."
    if any(side.eroded and not side.mci for side in sides):  # 0.1.0 marked severe erosion, with no grade
        return "inconclusive", "Its inner margin is eroded. Grade the cortex by eye; DXA would settle it."
    below_threshold = f"Its score is below {_limit(model)}. " if model else ""
    if width_mm > NORMAL_ABOVE_MM:
        return "no_thinning", f"{below_threshold}Above {NORMAL_ABOVE_MM:g} mm it is not thinned."
    return "intermediate", f"{below_threshold}That is no reason to refer on width alone."


def _is_short(side: Side) -> bool:
    return side.measured_by == "software" and not side.placed_by_hand and len(side.widths_mm) < MIN_NORMALS


def _limit(model: "Model | None") -> str:
    return f"the threshold of model {model.name}" if model else f"the {REFER_BELOW_MM:g} mm limit"


def _score(model: "Model", findings: PanoramicFindings, factor: float) -> float:
    """The model's score if the scale were `factor` times the one used."""
    values = findings.feature_values()
    values |= {"mean": values["mean"] * factor, "variance": values["variance"] * factor**2}
    # Erosion that could not be graded counts as the average of the model's cohort.
    usual = zip(model.feature_names, model.scorer.scaling.centre, strict=True)
    return float(model.scores([[values.get(name, average) for name, average in usual]])[0])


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
