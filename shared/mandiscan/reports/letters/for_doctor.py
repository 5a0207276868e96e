"""The letter to the patient's doctor, who knows osteoporosis but not dental radiographs."""

from collections import defaultdict
from typing import Any

from mandiscan.panoramic.cutoffs import REFER_BELOW_MM
from mandiscan.reports.letters.letter import Letter, in_words, typeset_letter
from mandiscan.schemas.results import Result

_WIDTH_EXPLAINED = (
    "It shows the cortex, the compact bone along the lower border of the jaw. This cortex tends to thin and "
    f"erode as bone density falls, and studies advise DXA when it is under {REFER_BELOW_MM:g} mm wide."
)
_GRADES_EXPLAINED = "It grades erosion: C1 is none, C2 mild to moderate, C3 severe."
_SCAN_EXPLAINED = (
    "We screened the lower jaw for denser (sclerotic) and dissolved (lytic) bone. Both occur in "
    "osteonecrosis, mostly after bisphosphonates, denosumab or radiotherapy. Both have other causes too."
)
_SUMMARY_SAYS_WHAT_TO_DO = ("low_bmd_suspected", "no_thinning")
_ASK_DXA = (
    "Please assess the patient's fracture risk, and consider DXA of the hip and spine unless a recent one "
    "exists. We would be grateful to hear the T-score."
)
_ASK_SURGEON = (
    "Please have the patient examined by an oral and maxillofacial surgeon, and tell them of any "
    "antiresorptive or antiangiogenic drug and any radiotherapy. Do not stop a drug on this letter alone."
)


def render_doctors_letter(letter: Letter) -> bytes:
    title, body = _withdrawal(letter) if letter.withdrawn else _finding(letter)
    parts = [{"text": "Dear colleague,"}, *body, {"signature": letter.confirmed_by or ""}]
    if not letter.withdrawn and (result := letter.subject.result):
        notes = [result.wordings.limits, f"Basis of the verdict: {result.diagnosis.model.trained_on}"]
        parts.append({"small_print": [note for note in notes if note]})
    return typeset_letter(letter, size_pt=10, title=title, parts=parts)


def _withdrawal(letter: Letter) -> tuple[str, list[dict[str, Any]]]:
    return "Withdrawal of a screening result", [
        {"text": f"This concerns the bone screening of a dental image taken{letter.taken or ' earlier'}."},
        {
            "verdict": "This result is withdrawn",
            "tone": "unsure",
            "lines": [f"{_cause(letter)} Please do not act on it, or on any letter that gave it."],
        },
        {"text": "This is neither a referral nor a negative result. Please ask us what holds now."},
    ]


def _cause(letter: Letter) -> str:
    if withdrawal := letter.analysis.withdrawal:
        return withdrawal.detail
    return "Another result has replaced it." if letter.replaced else "Our reviewer has rejected it."


def _finding(letter: Letter) -> tuple[str, list[dict[str, Any]]]:
    subject, result = letter.subject, letter.subject.result
    if not result:
        opening = (
            f"This patient had a dental image taken{letter.taken}, which we tried to screen for bone disease."
        )
    elif letter.of_scan:
        opening = f"This patient had a dental cone-beam CT scan{letter.taken}. {_SCAN_EXPLAINED}"
    else:
        opening = f"This patient had a panoramic radiograph of the jaws{letter.taken}. {_WIDTH_EXPLAINED}"
    title, request = _purpose(letter)
    lines = [subject.summary] + ([] if subject.label in _SUMMARY_SAYS_WHAT_TO_DO else [subject.next_step])
    texts = [subject.wordings.clinical_risk, _follow_up(letter), _review(letter) if result else None]
    return title, [
        {"text": opening},
        {"verdict": subject.verdict, "tone": subject.wordings.tone, "lines": lines},
        *([{"rows": _rows(letter, result)}] if result else []),
        *({"text": text} for text in texts if text),
        *([{"request": request}] if request else []),
    ]


def _purpose(letter: Letter) -> tuple[str, str | None]:
    """The title, and what the doctor is asked to do. Only a result that refers is headed as a referral."""
    result = letter.subject.result
    information = "Result of a jaw bone screening, for your information"
    if letter.examined:
        return information, None
    if result and result.diagnosis.refer:
        if letter.of_scan:
            return "Referral: bone changes in the lower jaw", _ASK_SURGEON
        return "Referral for bone densitometry (DXA)", _ASK_DXA
    if letter.dxa_advised:
        return "Bone screening: DXA is advised by age or weight", _ASK_DXA
    if letter.referred:
        return "Referral on the dentist's judgement", _ASK_SURGEON if letter.of_scan else _ASK_DXA
    return information, None


def _rows(letter: Letter, result: Result) -> list[tuple[str, str]]:
    patient = letter.subject.header.patient
    facts = [
        {"F": "Female", "M": "Male"}.get(patient.sex or ""),
        patient.age is not None and f"{int(patient.age)} years old at the time",
        patient.weight_kg and f"{patient.weight_kg:g} kg",
        patient.antiresorptive and "takes an antiresorptive drug",
    ]
    rows = [("Patient", ", ".join(fact for fact in facts if isinstance(fact, str)))]
    regions = defaultdict(list)
    for each in result.measurements:
        if each.region and each.code != "region_score" and not each.technical:
            regions[each.region].append(f"{each.name} {each.text}" if each.unit else each.text)
        elif each.code == "mci" and each.value:
            rows.append((each.name, f"{each.text}. {_GRADES_EXPLAINED}"))
        elif not (each.region or each.technical or letter.of_scan or each.code.startswith("mci")):
            rows.append((each.name, each.text))
    rows += [(f"Region {number}", ", ".join(texts).capitalize()) for number, texts in regions.items()]
    rows += [
        ("By hand", result.wordings.by_hand or ""),
        ("Examined", result.wordings.examined or ""),
        ("Please note", " ".join(warning.detail for warning in result.warnings)),
    ]
    return [(name, text) for name, text in rows if text]


def _follow_up(letter: Letter) -> str | None:
    follow_up = letter.follow_up
    if not follow_up or follow_up.state == "referred":
        return None
    if follow_up.state == "declined":
        return "The patient has declined a referral for now."
    day = f" on {in_words(follow_up.dxa_date)}" if follow_up.dxa_date else ""
    if follow_up.t_score is None:
        return f"Our records show that the patient has been examined for this{day}."
    return f"Our records show a DXA{day}, with a lowest T-score of {follow_up.t_score:g}."


def _review(letter: Letter) -> str:
    checked = (
        f"{letter.confirmed_by} has confirmed it"
        if letter.confirmed_by
        else "no clinician has yet confirmed it"
    )
    earlier = " This letter replaces any earlier one about this image." if letter.subject.supersedes else ""
    source = "software and a reviewer's edits" if letter.analysis.edits else "software"
    return f"The result comes from {source}, and {checked}.{earlier}"
