"""The patient's own page: short sentences, large type, and no word that needs a dictionary."""

from typing import Any

from mandiscan.judging.clinical_risk import GUIDELINE_AGE
from mandiscan.panoramic.verdict import YOUNGEST
from mandiscan.reports.letters.letter import Letter, typeset_letter
from mandiscan.reports.subject import NOT_MEASURED

_NO_ANSWER = "This is neither good news nor bad news."
_NOT_RULED_OUT = "A dental X-ray often misses weak bones, so it cannot promise that yours are strong."
# For each label: the heading, and what it means.
_MEANINGS = {
    "low_bmd_suspected": (
        "Your bones should be checked",
        "Your jaw shows a sign that is more common in people with weak bones (osteoporosis). "
        "This is not a diagnosis: many people with this sign do not have osteoporosis.",
    ),
    "intermediate": ("We found no clear sign of weak bones", _NOT_RULED_OUT),
    "no_thinning": ("We found no sign of weak bones", _NOT_RULED_OUT),
    "not_applicable": ("This check does not work at your age", _NO_ANSWER),
    "bone_changes_suspected": (
        "A specialist should look at your jaw",
        "Part of your lower jaw looks different from the bone around it. "
        "This is not a diagnosis. The cause is often harmless, but it can be a disease of the bone.",
    ),
    "no_bone_changes": (
        "We found no change in the bone",
        "We checked only the lower jaw. A disease that has just begun may not show on a scan.",
    ),
    "inconclusive": ("The check gave no clear answer", _NO_ANSWER),
    NOT_MEASURED: ("We could not check your bones on this image", _NO_ANSWER),
}
_DXA = (
    "Ask your family doctor about a bone density scan (DXA), unless you have had one lately. "
    "It is quick and does not hurt. Weak bones can be treated."
)
_RISKS = (
    "Tell your family doctor if you have broken a bone after a small fall, have lost height, "
    "take steroid tablets, or have a parent who broke a hip."
)
_JAW_SIGNS = (
    "Call us soon if you have jaw pain, swelling, numbness, a loose tooth, or a sore that does not heal."
)
_MEDICINES = "Tell us which medicines you take for your bones or for cancer. Do not stop them on your own."


def render_patients_letter(letter: Letter) -> bytes:
    parts = _withdrawal(letter) if letter.withdrawn else _finding(letter)
    contact = f": {letter.clinic.contact}" if letter.clinic.contact else "."
    parts.append({"text": f"If you have questions, please ask us{contact}"})
    return typeset_letter(letter, size_pt=13, title="Your bone check", parts=parts)


def _withdrawal(letter: Letter) -> list[dict[str, Any]]:
    cause = "We have corrected it" if letter.replaced else "We checked it and found that it cannot be trusted"
    return [
        {"verdict": "This result no longer holds", "tone": "unsure", "lines": [f"{cause}. {_NO_ANSWER}"]},
        {
            "heading": "What to do",
            "steps": ["Do not use an earlier letter about it.", "Ask us what comes next."],
        },
    ]


def _finding(letter: Letter) -> list[dict[str, Any]]:
    subject = letter.subject
    heading, meaning = _MEANINGS[subject.label]
    if letter.of_scan:
        opening = f"You had a scan of your jaw{letter.taken}. We used it to check the health of the bone."
    else:
        opening = f"You had a dental X-ray{letter.taken}. Such a picture can also give a hint of weak bones."
    checked = (
        f"{letter.confirmed_by} has checked the result"
        if letter.confirmed_by
        else "no dentist has checked the result yet"
    )
    by_hand = " Part of the work was done by hand." if subject.wordings.by_hand else ""
    lines = [meaning]
    if subject.result and not letter.of_scan and subject.header.patient.age is None:
        lines.append(f"This check works only for people of {YOUNGEST} or more.")
    if letter.dxa_advised and subject.label != "low_bmd_suspected":
        heading += ", but a scan is still advised"
        lines.append(
            "Whatever the X-ray shows, a bone density scan is advised for people of your age or build."
        )
    return [
        {"text": opening},
        {"verdict": heading, "tone": subject.wordings.tone, "lines": lines},
        {"heading": "What to do", "steps": _steps(letter)},
        {"text": f"A computer program looked at the picture, and {checked}.{by_hand}"},
    ]


def _steps(letter: Letter) -> list[str]:
    result = letter.subject.result
    referred = letter.referred or bool(result and result.diagnosis.refer)
    undecided = letter.subject.label in ("inconclusive", NOT_MEASURED)
    if letter.examined:
        steps = ["You have already been examined for this. Follow the advice that you got there."]
    elif referred and letter.of_scan:
        steps = ["See a jaw surgeon. Take our letter for the doctor with you."]
    elif referred or letter.dxa_advised:
        steps = [_DXA, "Take our letter for the doctor with you."]
    else:
        steps = ["Ask your dentist whether you need another check."] * undecided
    if letter.of_scan:
        return [*steps, _MEDICINES, _JAW_SIGNS]
    if letter.risk.age_guideline is None and not (referred or letter.dxa_advised or letter.examined):
        steps.append(
            f"If you are a woman of {GUIDELINE_AGE} or more, ask your doctor about a bone density scan."
        )
    return [*steps, _RISKS]
