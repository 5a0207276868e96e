import json
import subprocess
import sys
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.classifiers.catalogue import built_in_model
from mandiscan.judging.judge import judge_again
from mandiscan.judging.upgrade import upgrade_result
from mandiscan.schemas.header import Patient
from tests.support.stored import SAMPLE
from tests.support.subjects import PATIENT, panoramic_result, scan_result

patients = st.builds(
    Patient,
    age=st.none() | st.floats(0, 110),
    sex=st.sampled_from(["F", "M", "O", None]),
    weight_kg=st.none() | st.floats(30, 150),
    antiresorptive=st.none() | st.booleans(),
)


@given(patients, patients)
def test_judging_again_leaves_no_trace_of_the_first_patient(first, second):
    assert judge_again(panoramic_result(["Kept."], first), second) == panoramic_result(["Kept."], second)
    assert judge_again(judge_again(scan_result(), first), PATIENT) == scan_result()


def test_the_provenance_follows_the_model_and_keeps_who_measured():
    model, first = built_in_model("panoramic", "hac-svm-simulated"), panoramic_result()
    first.provenance.measured_by = "0.0.9"
    by_model = judge_again(first, PATIENT, model)
    assert by_model.provenance.weights == first.provenance.weights | {
        "hac-svm-simulated.json": model.digest()
    }
    assert "measured by 0.0.9" in by_model.wordings.made_by
    assert judge_again(by_model, PATIENT).provenance == first.provenance


@pytest.mark.parametrize(
    ("patient", "ost", "selects", "guideline"),
    [
        ({"sex": "F", "age": 70}, None, None, True),
        ({"sex": "F", "age": 64.9, "weight_kg": 74}, 2, False, False),
        ({"sex": "F", "age": 64, "weight_kg": 73.9}, 1, True, False),
        ({"sex": "F", "age": 65, "weight_kg": 56}, -1, True, True),  # truncated, not rounded down
        ({"sex": "M", "age": 70, "weight_kg": 89}, 3, True, False),
        ({"sex": "M", "age": 70, "weight_kg": 90}, 4, False, False),
        ({"age": 70, "weight_kg": 85}, 3, None, None),
        ({"age": 60, "weight_kg": 60}, 0, True, False),
        ({"sex": "F", "age": 20, "weight_kg": 25}, None, None, False),
        ({"weight_kg": 60}, None, None, None),
    ],
)
def test_clinical_risk(patient, ost, selects, guideline):
    result = panoramic_result(patient=Patient(**patient), mm=4.5)
    risk = result.clinical_risk
    assert (risk.ost, risk.ost_selects, risk.age_guideline) == (ost, selects, guideline)
    assert (
        risk.dxa_advised
        == bool(selects or guideline)
        == ("DXA is advised" in (result.wordings.clinical_risk or ""))
    )
    assert ("every woman of 65" in (result.wordings.clinical_risk or "")) == (guideline is not False)
    assert not result.diagnosis.refer


@given(patients, st.floats(2, 6))
def test_weight_never_changes_the_verdict(patient, mm):
    unweighed = patient.model_copy(update={"weight_kg": None})
    assert (
        panoramic_result(patient=patient, mm=mm).diagnosis
        == panoramic_result(patient=unweighed, mm=mm).diagnosis
    )


def holds(new, old):
    return (
        all(holds(new[name], each) for name, each in old.items())
        if isinstance(old, dict)
        else (len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old)
    )


def test_a_released_result_gains_the_new_parts_and_keeps_every_value():
    with tarfile.open(SAMPLE) as archive:
        answers = json.load(archive.extractfile("expected.json"))["analyses"].values()
    analyses = [each for each in answers if each.get("result")]
    assert {each["result"]["kind"] for each in analyses} == {"panoramic", "cbct"}
    for analysis in analyses:
        result = upgrade_result(analysis["result"], Patient(**analysis["patient"]))
        stored = result.model_dump(mode="json")
        assert holds(stored, analysis["result"])
        assert (result.provenance.release, result.measurements[0].code) == ("0.1.0", "mcw")
        assert upgrade_result(stored, Patient()) == result


def test_judging_loads_no_imaging_library():
    code = "import sys, mandiscan.judging.upgrade; assert not {'cv2', 'scipy', 'pydicom'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
