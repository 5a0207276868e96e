import pytest

from mandiscan.panoramic.verdict import panoramic_verdict, patient_cautions
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import Scale, Width
from mandiscan.schemas.results.panoramic import Moments, PanoramicFindings, Side, Sides


def verdict(right, left=None, *, margin=0.3, source="dicom", age=67, **flaws):
    left = left or right
    mm = (right + left) / 2
    sides = Sides(right=Side.model_construct(mcw_mm=right, **flaws), left=Side.model_construct(mcw_mm=left))
    findings = PanoramicFindings.model_construct(
        mcw=Width(mm=mm, interval_mm=(mm - margin, mm + margin)),
        features=Moments(mean=mm, variance=0.04, skewness=0, kurtosis=0),
        sides=sides,
        scale=Scale(mm_per_px=0.08, source=source),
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
        ([4.4], {"source": "anatomy"}, "no_thinning"),
        ([2.4, 3.8], {}, "inconclusive"),
        ([2.9, 3.5], {}, "intermediate"),
        ([3.2, 5.0], {}, "no_thinning"),
        ([4.5], {"eroded": True}, "inconclusive"),
        ([2.0], {"eroded": True}, "low_bmd_suspected"),
        ([1.0, 2.5], {"indistinct": True}, "low_bmd_suspected"),
        ([2.5, 3.2], {"indistinct": True}, "inconclusive"),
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


def test_patients_outside_the_evidence_get_a_warning():
    assert patient_cautions(Patient(age=67, sex="F", antiresorptive=False)) == []
    codes = [caution.code for caution in patient_cautions(Patient(sex="M", antiresorptive=True))]
    assert codes == ["age_unknown", "male_patient", "antiresorptive"]
