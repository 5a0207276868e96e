import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.panoramic.verdict import panoramic_verdict, patient_cautions
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import Scale, Width
from mandiscan.schemas.results.panoramic import Mci, Moments, PanoramicFindings, Side, Sides


def verdict(right, left=None, *, source="dicom", age=67, grade=None, mixed=False, **flaws):
    left = left or right
    mm = (right + left) / 2
    mci = grade and Mci(grade=grade, score=0.5)
    sides = Sides(
        right=Side.model_construct(mcw_mm=right, mci=mci, **flaws), left=Side.model_construct(mcw_mm=left)
    )
    findings = PanoramicFindings.model_construct(
        mcw=Width(mm=mm, interval_mm=(mm - 1, mm + 1)),
        features=Moments(mean=mm, variance=0.04, skewness=0, kurtosis=0),
        sides=sides,
        mci=mci,
        mixed_dentition=mixed,
        scale=Scale(mm_per_px=0.08, source=source, relative_error=0.1),
        method="edges",
    )
    return panoramic_verdict(findings, Patient(age=age), None)


@pytest.mark.parametrize(
    ("widths", "circumstances", "label"),
    [
        ([2.99], {}, "low_bmd_suspected"),
        ([3.0], {}, "intermediate"),
        ([4.0], {}, "intermediate"),
        ([4.01], {}, "no_thinning"),
        ([2.5], {"source": "anatomy"}, "low_bmd_suspected"),
        ([2.9], {"source": "anatomy"}, "inconclusive"),
        ([3.2], {"source": "assumed_magnification"}, "inconclusive"),
        ([4.2], {"source": "anatomy"}, "intermediate"),
        ([4.5], {"source": "anatomy"}, "no_thinning"),
        ([2.4, 3.8], {}, "inconclusive"),
        ([2.9, 3.5], {}, "intermediate"),
        ([3.2, 5.0], {}, "no_thinning"),
        ([4.5], {"eroded": True}, "inconclusive"),
        ([2.0], {"eroded": True}, "low_bmd_suspected"),
        ([1.0, 2.5], {"indistinct": True}, "low_bmd_suspected"),
        ([2.5, 3.2], {"indistinct": True}, "inconclusive"),
        ([4.0, 4.4], {"indistinct": True}, "no_thinning"),
        ([3.4, 2.8], {"indistinct": True}, "inconclusive"),
        ([4.5], {"eroded": True, "grade": "C2"}, "no_thinning"),
        ([4.5], {"eroded": True, "grade": "C3"}, "low_bmd_suspected"),
        ([3.1], {"grade": "C3", "source": "anatomy"}, "low_bmd_suspected"),
        ([2.4, 3.8], {"grade": "C3"}, "low_bmd_suspected"),
        ([2.0], {"grade": "C3", "age": 30}, "not_applicable"),
        ([2.0], {"mixed": True, "age": None}, "not_applicable"),
        ([2.0], {"mixed": True}, "not_applicable"),
        ([2.0], {"age": 44}, "not_applicable"),
        ([2.0], {"age": 0}, "not_applicable"),
        ([2.0], {"age": 45}, "low_bmd_suspected"),
        ([2.0], {"age": None}, "low_bmd_suspected"),
    ],
)
def test_label(widths, circumstances, label):
    diagnosis = verdict(*widths, **circumstances)
    assert (diagnosis.label, diagnosis.refer) == (label, label == "low_bmd_suspected")
    assert ("does not rule out" in diagnosis.summary) == (label in ("intermediate", "no_thinning"))
    assert ("would settle it" in diagnosis.summary) == (label == "inconclusive")


def test_the_summary_says_what_erosion_did():
    assert (
        "The reason is erosion, not width, and it should be confirmed by eye"
        in verdict(4, grade="C3").summary
    )
    assert "erosion is a reason too" in verdict(2, grade="C3").summary
    assert "C2" in verdict(4, grade="C2").summary
    assert "Klemetti" not in verdict(4, grade="C1").summary


def test_a_referral_at_an_unknown_age_is_conditional():
    assert "Refer for DXA if aged 45 or more." in verdict(2, age=None).summary
    assert "if aged" not in verdict(2).summary


@given(st.floats(1.5, 5), st.floats(1.5, 5), st.booleans(), st.floats(0.9, 1.1))
def test_a_known_scale_never_reverses_a_verdict_and_settles_what_was_promised(
    right, left, indistinct, factor
):
    estimated = verdict(right, left, source="assumed_magnification", indistinct=indistinct)
    known = verdict(right * factor, left * factor, indistinct=indistinct)
    if "inconclusive" not in (estimated.label, known.label):
        assert estimated.refer == known.refer
    if "magnification would settle it" in estimated.summary:
        assert known.label != "inconclusive"


def test_patients_outside_the_evidence_get_a_warning():
    assert patient_cautions(Patient(age=67, sex="F", antiresorptive=False)) == []
    codes = [caution.code for caution in patient_cautions(Patient(sex="M", antiresorptive=True))]
    assert codes == ["age_unknown", "male_patient", "antiresorptive"]
