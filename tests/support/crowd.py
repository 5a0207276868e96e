"""Many stored analyses, made without analysing anything."""

from datetime import date, timedelta

from mandiscan.backend.transactions import transact
from mandiscan.cases import histories, records, revisions, submission
from mandiscan.schemas.header import Patient, Study

NAMES = ["Müller^Anna", "Okafor^Annabel", "Silva^João", "山田^花子", "O'Neil^Mary-Ann", "Berg^Åsa", "Li^Wei"]


def store_as_case(tx, record):
    history = submission.new_case(record.clinic)
    record.case_id = history.case.id
    revisions.add_images(history, record)
    histories.save(tx, history, None)


def store_analyses(store, clinic, numbers, like):
    """Copy the succeeded analysis `like` for patients P<number>, with varied names, dates and verdicts."""
    original = records.read(store, like)
    result = original.result
    results = [
        result.model_copy(update={"diagnosis": result.diagnosis.model_copy(update={"refer": refer})})
        for refer in (True, False, False, False, False)
    ]

    def copy(number):
        differences = {
            "id": records.new_id(),
            "clinic": clinic,
            "files": [],
            "patient": Patient(id=f"P{number}", name=NAMES[number % len(NAMES)]),
            "study": Study(uid=f"1.2.{number}", date=str(date(2020, 1, 1) + timedelta(number % 2000))),
            "result": results[number % len(results)],
        }
        return original.model_copy(update=differences)

    for start in range(0, len(numbers), 200):
        batch = numbers[start : start + 200]
        transact(store, lambda tx, batch=batch: [store_as_case(tx, copy(number)) for number in batch])
