import base64
import json
from dataclasses import replace
from urllib.parse import unquote
from uuid import uuid4

import pytest

from mandiscan.reports.health_record.fhir import render_bundle
from mandiscan.schemas.header import Header, Patient, Study
from tests.support.health_record import filed, search
from tests.support.outcomes import review
from tests.support.subjects import panoramic_result, scan_result, subject


def about(result, patient_id, issuer="STMARY", **more):
    header = Header(
        patient=Patient(id=patient_id, issuer=issuer, name="Doe^Jane=山田", birth_date="1958-02-03", sex="F"),
        study=Study(uid="1.2.3", accession_number="A77", date="2026-03-04"),
    )
    return replace(subject(result, case_id="c", **more), header=header)


def send(fhir, subject, pdf=b"%PDF", systems=None):
    answer = fhir.post("/", content=render_bundle(subject, pdf, systems))
    assert answer.status_code == 200, answer.text
    assert {entry["response"]["status"] for entry in answer.json()["entry"]} <= {"200", "201"}


def by_name(observations):
    return {each["code"]["text"]: each for each in observations}


def test_a_bundle_sent_twice_is_filed_once(fhir):
    referral = about(panoramic_result(), id := uuid4().hex)
    send(fhir, referral)
    send(fhir, referral)
    (report,) = filed(fhir, id)
    observations = filed(fhir, id, "Observation")
    assert len(observations) == len(referral.measurements) + 1
    assert {each["reference"] for each in report["result"]} == {
        f"Observation/{o['id']}" for o in observations
    }
    assert (report["status"], report["basedOn"][0]["identifier"]["value"]) == ("preliminary", "A77")
    assert base64.b64decode(report["presentedForm"][0]["data"]) == b"%PDF"
    assert "Refer for bone densitometry" in report["conclusion"]
    width = by_name(observations)["Mandibular cortical width"]
    assert (width["valueQuantity"]["value"], width["valueQuantity"]["code"]) == (2.41, "mm")
    assert [end["valueQuantity"]["value"] for end in width["component"]] == [2.1, 2.7]
    assert "dataAbsentReason" in by_name(observations)["Cortical width, left"]


def test_one_report_goes_through_every_status(fhir):
    id, first = uuid4().hex, scan_result(2)
    for result, status, shown, second_region in [
        (first, "preliminary", "preliminary", "preliminary"),
        (first, "final", "final", "final"),
        (scan_result(1), "corrected", "corrected", "entered-in-error"),
        (scan_result(1), "withdrawn", "entered-in-error", "entered-in-error"),
    ]:
        send(
            fhir,
            about(
                result,
                id,
                status=status,
                review=review("confirmed", "Dr Lee"),
                earlier_measurements=first.measurements,
            ),
        )
        (report,) = filed(fhir, id)
        observations = by_name(filed(fhir, id, "Observation"))
        assert report["status"] == observations["Region 1: Length"]["status"] == shown
        assert observations["Region 2: Length"]["status"] == second_region
    assert not {"presentedForm", "conclusionCode"} & report.keys()
    assert "valueQuantity" not in observations["Region 1: Length"]


def test_a_refusal_is_cancelled_and_no_negative(fhir):
    send(fhir, about(None, id := uuid4().hex), None)
    (report,) = filed(fhir, id)
    assert report["status"] == "cancelled"
    assert "not a negative result" in report["conclusion"]


def test_one_id_from_two_issuers_is_two_patients(fhir):
    id = uuid4().hex
    for issuer in ("St Mary & Co", "1.2.840.99", None):
        send(fhir, about(None, id, issuer))
    send(fhir, about(None, id, "HERE"), systems={"HERE": "https://hospital.example/mrn"})
    assert {each["identifier"][0]["system"] for each in search(fhir, "Patient", identifier=id)} == {
        "urn:mandiscan:issuer:St%20Mary%20%26%20Co",
        "urn:oid:1.2.840.99",
        "urn:mandiscan:no-issuer",
        "https://hospital.example/mrn",
    }


@pytest.mark.parametrize("rest", [",x", "&_count=0", "#x"])
def test_an_id_cannot_change_the_search_for_its_patient(fhir, rest):
    send(fhir, about(None, id := uuid4().hex))
    send(fhir, about(None, id + rest))
    assert len(filed(fhir, id)) == len(filed(fhir, id + rest)) == 1


def test_the_search_has_the_standards_escapes():
    patient = json.loads(render_bundle(about(None, "a|b$c\\d"), None))["entry"][0]
    assert unquote(patient["request"]["ifNoneExist"]) == r"identifier=urn:mandiscan:issuer:STMARY|a\|b\$c\\d"


def test_a_picture_with_no_patient_makes_none(fhir):
    anonymous = replace(subject(panoramic_result()), header=Header())
    assert "Patient" not in {
        each["resource"]["resourceType"] for each in json.loads(render_bundle(anonymous, None))["entry"]
    }
    send(fhir, anonymous)


def test_the_validator_does_refuse_an_invalid_bundle(fhir):
    bundle = json.loads(render_bundle(about(None, "refused"), None))
    bundle["entry"][-1]["resource"]["issued"] = "2026-03-04"
    assert fhir.post("/", json=bundle).status_code == 400
