"""A referral from an archive's image stands only while the patient has no later image with a verdict."""

from mandiscan.backend import keyspace
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories, patients, records, search
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.search import Search


def follow(tx: Transaction, history: History) -> None:
    """Mark the archived referrals of this case's patient, and of the patient that it had before."""
    current = history.current if history.revisions else None
    concerned = {patients.identity(one.patient): one for one in (history.previous, current) if one}
    history.case.has_later_image = False
    for patient, record in concerned.items():
        if patient and not record.sample:
            _mark(tx, history, patient, current if current and current.stands else None)


def _mark(tx: Transaction, history: History, patient: tuple[str, str], current: Record | None) -> None:
    store, case = tx.store, history.case
    # Two of a patient's images may end at the same moment, and one of them must see the other.
    tx.watch(lock := keyspace.patient_lock(case.clinic, patients.digest(patient)))
    tx.write.set(lock, "").delete(lock)
    of_patient = Search.model_validate({"patient_id": patient[1], "limit": search.MAX_PAGE})
    archived, _ = search.find(store, case.clinic, of_patient, any_of=[search.ARCHIVED_REFERRAL])
    if current and case.from_archive and current.refers:
        archived.append(current.id)
    if not archived:
        return
    stored = records.read_many(store, search.find(store, case.clinic, of_patient)[0])
    images = [one for one in stored if one.case_id != case.id] + ([current] if current else [])
    images = [one for one in images if patients.identity(one.patient) == patient]
    for referral in (one for one in images if one.id in archived):
        is_outdated = any(_outdates(one, referral) for one in images)
        if referral is current:
            case.has_later_image = is_outdated
        elif (other := histories.load(tx, referral.case_id)) and other.case.has_later_image != is_outdated:
            other.case.has_later_image = is_outdated
            histories.save(tx, other, None)


def _outdates(image: Record, referral: Record) -> bool:
    """An undated image may be an old one that was uploaded today."""
    has_verdict = image.result and image.result.diagnosis.label not in ("inconclusive", "not_applicable")
    if not (has_verdict and image.study.date) or image.rejected or image.is_scan != referral.is_scan:
        return False
    # Of one day's images, one that refers comes first.
    return (image.day, image.refers, image.case_id) > (referral.day, True, referral.case_id)
