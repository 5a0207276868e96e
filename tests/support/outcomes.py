"""Cases with made-up results, stored with no analysis."""

from datetime import UTC, datetime

from mandiscan.backend.transactions import transact
from mandiscan.cases import histories, records, revisions
from mandiscan.schemas.header import Patient, Study
from mandiscan.schemas.review import Review
from mandiscan.schemas.units import unit_of
from tests.support.crowd import store_as_case
from tests.support.subjects import REFUSAL, panoramic_result

UNIT, OTHER_UNIT = unit_of("Acme", "Pan 1"), unit_of("Bolt", "Wide")


def review(decision, reviewer="Dr Ōta", **more):
    return Review(decision=decision, reviewer=reviewer, clinic="North", reviewed_at=datetime.now(UTC), **more)


def made_up(clinic, mm=2.4, *, id="P1", day="2026-03-04", unit=UNIT, result=None, patient=(), **fields):
    """A record of a woman of 60. With `mm=None` it is a refusal."""
    patient = Patient(**{"id": id, "name": "Doe^Jane", "age": 60, "sex": "F"} | dict(patient))
    result = result or (panoramic_result(patient=patient, mm=mm) if mm else None)
    outcome = {"status": "succeeded", "result": result} if result else {"status": "failed", "error": REFUSAL}
    return records.Record(
        id=records.new_id(),
        case_id="",
        clinic=clinic,
        patient=patient,
        study=Study(date=day, unit=unit),
        **{"sender": "pacs", "created_at": datetime.now(UTC)} | outcome | fields,
    )


def add_case(clinic, *arguments, follow_up=None, t_score=None, **fields):
    record = made_up(clinic.name, *arguments, **fields)
    transact(clinic.store, lambda tx: store_as_case(tx, record))
    if follow_up or t_score is not None:
        response = follow(clinic, record, **follow_up or {"state": "examined", "t_score": t_score})
        assert response.status_code == 200, response.text
    return record


def follow(clinic, record, role="staff", **body):
    return clinic.client(role).put(f"/v1/cases/{record.case_id}/follow-up", json=body)


def decide(clinic, analysis, decision, role="staff", **more):
    return clinic.client(role).post(
        f"/v1/analyses/{analysis['id']}/reviews", json={"decision": decision} | more
    )


def correct(clinic, record, *arguments, **fields):
    """Replace a case's result, as new images from a PACS do."""

    def body(tx):
        history = histories.load(tx, record.case_id)
        new = made_up(clinic.name, *arguments, **fields)
        new.case_id = record.case_id
        revisions.add_images(history, new)
        histories.save(tx, history, None)
        return new

    return transact(clinic.store, body)
