"""What age and weight alone say about the need for DXA."""

from mandiscan.panoramic.verdict import YOUNGEST
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.presentation import ClinicalRisk

OST_SELECTS_BELOW = {"F": 2, "M": 4}
GUIDELINE_AGE = 65  # US Preventive Services Task Force 2018: DXA for every woman of this age or more


def clinical_risk(patient: Patient) -> ClinicalRisk:
    ost = _ost(patient)
    ost_selects = _ost_selects(ost, patient)
    age_guideline = _age_guideline(patient)
    return ClinicalRisk(
        ost=ost,
        ost_selects=ost_selects,
        age_guideline=age_guideline,
        dxa_advised=bool(ost_selects or age_guideline),
    )


def _ost(patient: Patient) -> int | None:
    # It was derived in older people: it would select many a healthy child.
    if patient.age is None or patient.weight_kg is None or patient.age < YOUNGEST:
        return None
    return int((patient.weight_kg - int(patient.age)) / 5)


def _ost_selects(ost: int | None, patient: Patient) -> bool | None:
    if ost is None:
        return None
    limits = [limit for sex, limit in OST_SELECTS_BELOW.items() if patient.sex in (sex, "O", None)]
    answers = {ost < limit for limit in limits}
    return answers.pop() if len(answers) == 1 else None


def _age_guideline(patient: Patient) -> bool | None:
    if patient.sex == "M" or (patient.age is not None and patient.age < GUIDELINE_AGE):
        return False
    return True if patient.sex == "F" and patient.age is not None else None
