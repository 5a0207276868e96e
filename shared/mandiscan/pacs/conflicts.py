"""The same image under two patients. Both cases are marked, until the PACS or a person says whose it is."""

from typing import Literal

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, patients, revisions
from mandiscan.cases.histories import History, Hook
from mandiscan.cases.records import Record
from mandiscan.clinics import audit
from mandiscan.schemas.withdrawal import Reason, Withdrawal

# A test image may be sent under any number of names. It is compared with its latest cases only.
MAX_COMPARED = 8


class Holders(BaseModel):
    """The standing cases of one image, oldest first, each with a digest of its patient."""

    version: Literal[1] = 1
    cases: dict[str, int] = {}


def follow(tx: Transaction, history: History) -> None:
    """Keep a case's place among the holders of its image, and the marks on both sides, up to date."""
    case = history.case
    current = history.current if history.revisions else None
    if current and current.stands and not current.ended:
        return  # its pixels have not been read yet
    is_compared = current and current.stands and not current.sample and _patient(current)
    place = (
        (current.image_digest, _patient(current))
        if current and is_compared and current.image_digest
        else None
    )
    if place == case.holder_of:
        return
    if case.holder_of:
        _change_holders(tx, case.clinic, case.holder_of[0], case.id, None)
    unmark(tx, history)
    case.holder_of = place
    if not (current and place):
        return
    for id, patient in _change_holders(tx, case.clinic, place[0], case.id, place[1]).items():
        other = histories.load(tx, id) if patient != place[1] else None
        if other and other.current.patient.is_other_than(current.patient):
            case.conflicts.append(id)
            other.case.conflicts = [*other.case.conflicts, case.id]
            histories.save(tx, other, None)


def holders(tx: Transaction, clinic: str, image_digest: str) -> Holders:
    return tx.load(keyspace.image_holders(clinic, image_digest), Holders)


def _change_holders(
    tx: Transaction, clinic: str, image_digest: str, case_id: str, patient: int | None
) -> dict[str, int]:
    """Add a case, or with no patient remove it. Returns the others."""
    found, key = holders(tx, clinic, image_digest), keyspace.image_holders(clinic, image_digest)
    others = dict([(id, one) for id, one in found.cases.items() if id != case_id][-MAX_COMPARED:])
    found.cases = others | ({case_id: patient} if patient else {})
    if found.cases:
        tx.write.set(key, found.model_dump_json())
    else:
        tx.write.delete(key)
    return others


def _patient(record: Record) -> int:
    """0 if the record names nobody."""
    patient = record.patient
    if record.origin and record.origin.attributes.get("PatientIdentityRemoved") == "YES":
        patient = patient.model_copy(update={"id": record.options.patient_id, "name": None})
    who = patients.known_id(patient) if patient.id else patient.name
    return patients.digest((patient.issuer, who)) if who else 0


def unmark(tx: Transaction, history: History) -> None:
    """Clear a case's conflicts, on both sides. The caller saves this case."""
    for id in history.case.conflicts:
        if other := histories.load(tx, id):
            other.case.conflicts = [one for one in other.case.conflicts if one != history.case.id]
            histories.save(tx, other, None)
    history.case.conflicts = []


def withdraw(tx: Transaction, history: History, reason: Reason, actor: str, on_change: Hook) -> None:
    """Leave a case with no revision that stands, and take back all that was delivered."""
    if not history.current.withdrawal:
        revisions.withdraw(history, Withdrawal.of(reason, tx.now))
        audit.add(tx, history.case.clinic, actor, f"withdrew ({reason})", history.current.id)
        histories.save(tx, history, on_change)
