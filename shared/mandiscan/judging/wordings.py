"""The words in which a result is shown, on the page and in every report."""

from mandiscan.judging.clinical_risk import GUIDELINE_AGE, OST_SELECTS_BELOW
from mandiscan.panoramic.cutoffs import NORMAL_ABOVE_MM
from mandiscan.panoramic.verdict import YOUNGEST, if_old_enough
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import ModelUsed
from mandiscan.schemas.results.presentation import ClinicalRisk, Tone, Wordings
from mandiscan.schemas.results.provenance import Provenance

# For each label: its tone, its name in a list, its heading, and what to do.
_VERDICTS: dict[str, tuple[Tone, str, str, str]] = {
    "low_bmd_suspected": (
        "refer",
        "Refer for DXA",
        "Low bone density suspected",
        "Refer for bone densitometry (DXA).",
    ),
    "intermediate": (
        "middle",
        "Intermediate",
        "Intermediate cortical width",
        "No referral on width alone. Decide on the patient's other risk factors.",
    ),
    "no_thinning": (
        "clear",
        "No thinning",
        "No thinning of the cortex",
        "No referral on width alone. This does not rule out osteoporosis.",
    ),
    "not_applicable": (
        "quiet",
        "Not applicable",
        "Screening does not apply",
        "Make no decision on bone density from this width.",
    ),
    "bone_changes_suspected": (
        "refer",
        "Review regions",
        "Bone changes to review",
        "Have a specialist review the marked regions in the scan, beside the clinical findings.",
    ),
    "no_bone_changes": (
        "clear",
        "No bone changes",
        "No bone changes found in the part examined",
        "Symptoms or exposed bone still need a clinical examination.",
    ),
    "inconclusive": ("unsure", "Inconclusive", "Inconclusive", "Do not read this as a negative result."),
}
_TITLES = {"panoramic": "Mandibular cortical width", "cbct": "Mandibular bone changes"}
_LIMITS = {
    "panoramic": (
        "Cortical width is a sign of low bone density, not a measurement of it: alone it misses about half "
        "of osteoporosis. The limits come from studies of women past menopause. Antiresorptive drugs thicken "
        "the cortex. This software's widths and grades of erosion have not been validated against DXA."
    ),
    "cbct": (
        "Osteonecrosis is a clinical diagnosis: this report marks regions to review and diagnoses nothing. "
        "A harmless bone island also reads as sclerotic. Only the body of the mandible is examined, never "
        "the maxilla. Early disease may show no change in bone."
    ),
}
_DIGEST_SHOWN = 8  # characters

OF_REFUSAL = Wordings(
    title="Jaw bone screening",
    verdict="Could not be measured",
    short="No result",
    tone="unsure",
    next_step="This is not a negative result: the patient has not been screened.",
)


def wordings_of(result: Result, patient: Patient) -> Wordings:
    tone, short, verdict, next_step = _VERDICTS[result.diagnosis.label]
    if (
        result.kind == "panoramic"
        and result.diagnosis.label == "intermediate"
        and result.mcw.mm > NORMAL_ABOVE_MM
    ):
        short, verdict = "Probably no thinning", "Probably no thinning of the cortex"
    if result.diagnosis.label == "low_bmd_suspected":
        next_step = f"{next_step.removesuffix('.')}{if_old_enough(patient)}."
    return Wordings(
        title=_TITLES[result.kind],
        verdict=verdict,
        short=short,
        tone=tone,
        next_step=next_step,
        clinical_risk=_clinical_risk(result.clinical_risk, patient)
        if result.kind == "panoramic" and not result.mixed_dentition
        else None,
        by_hand=_placed_by_hand(result),
        examined=result.coverage.detail if result.kind == "cbct" else None,
        scale=f"{result.scale.mm_per_px:.4g} mm per pixel. {result.scale.detail}".strip(),
        model=_model(result.diagnosis.model),
        limits=_LIMITS[result.kind],
        made_by=_made_by(result.provenance),
    )


def _placed_by_hand(result: Result) -> str | None:
    sides = result.sides.measured() if result.kind == "panoramic" else {}
    placed = " and ".join(name for name, side in sides.items() if side.placed_by_hand)
    return f"The site was placed by hand on the {placed}." if placed else None


def _clinical_risk(risk: ClinicalRisk, patient: Patient) -> str | None:
    if patient.age is not None and patient.age < YOUNGEST:
        return None
    guideline = f"DXA is recommended for every woman of {GUIDELINE_AGE} or more (USPSTF 2018)"
    sentences = []
    if risk.dxa_advised:
        sentences.append("Whatever the radiograph shows, DXA is advised unless the patient has had one.")
    if risk.age_guideline:
        sentences.append(f"{guideline}.")
    elif risk.age_guideline is None:
        unknown = " and ".join(["age"] * (patient.age is None) + ["sex"] * (patient.sex != "F"))
        sentences.append(f"{guideline}, whatever the radiograph shows. Check the patient's {unknown}.")
    limits = "under {F} in women and under {M} in men".format(**OST_SELECTS_BELOW)
    if risk.ost is None:
        needed = " and ".join(["age"] * (patient.age is None) + ["weight"] * (patient.weight_kg is None))
        sentences.append(f"The OST risk index needs the patient's {needed}.")
    else:
        sentences.append(
            f"The OST risk index, from age and weight, is {risk.ost}: it selects for DXA {limits}."
        )
    return " ".join(sentences)


def _model(model: ModelUsed) -> str:
    score = ""
    if model.score is not None:
        threshold = "" if model.threshold is None else f", against a threshold of {model.threshold:.2f}"
        score = f": score {model.score:.2f}{threshold}. The score is not a probability"
    return f"{model.name}{score}. {model.trained_on}"


def _made_by(made_by: Provenance) -> str:
    measured = f", measured by {made_by.measured_by}" if made_by.measured_by != made_by.release else ""
    weights = ", ".join(f"{name} {digest[:_DIGEST_SHOWN]}" for name, digest in made_by.weights.items())
    return f"Mandiscan {made_by.release}{measured}" + (f" ({weights})" if weights else "")
