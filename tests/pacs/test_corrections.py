"""Whose image it is: shared UIDs, corrections, rejection notes and conflicts. No worker runs."""

import pytest
from pydicom import uid

from mandiscan.backend.transactions import transact
from mandiscan.cases import corrections, histories, records, retention, search, subjects, summaries
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import settlements, skipped
from mandiscan.pacs.arrivals import CANNOT_UNDERSTAND
from mandiscan.pacs.hooks import on_change
from mandiscan.reports.dicom.wrapped import render_encapsulated_pdf
from mandiscan.schemas.options import Options
from mandiscan.schemas.withdrawal import PatientSettlement
from tests.support.instances import blank_slices, parse
from tests.support.intake import changed, film, rejection_note, with_new_uids

OTHER_PIXELS = b"\1" * 128


def ids(standing):
    return sorted(record.patient.id for record in standing)


def person(pacs):
    return Principal(kind="person", id="someone", clinic=pacs.clinic, role="admin")


def conflicts(pacs, record):
    return records.read_case(pacs.store, record.case_id).conflicts


def settle(pacs, record, patient):
    def body(tx):
        settlements.settle(
            tx, histories.load(tx, record.case_id), PatientSettlement(patient=patient), person(pacs)
        )

    transact(pacs.store, body)
    return pacs.analyse()


def correct(pacs, record, **options):
    def body(tx):
        corrections.reanalyse(tx, *histories.load_revision(tx, record.id), Options(**options), person(pacs))

    transact(pacs.store, body)
    return pacs.analyse()


def report_on(record):
    return parse(render_encapsulated_pdf(subjects.subject_of(record, []), b"%PDF"))


@pytest.mark.parametrize("in_one_request", [True, False])
def test_two_patients_whose_films_share_a_uid_both_stand(pacs, in_one_request):
    first = film(PatientID="A")
    second = changed(first, PatientID="B", PixelData=OTHER_PIXELS)
    if not in_one_request:
        pacs.analyse(first)
    standing = pacs.analyse(first, second)
    assert ids(standing) == ["A", "B"]
    assert [conflicts(pacs, one) for one in standing] == [[], []]
    assert pacs.analyse(second, first) == standing
    assert ids(pacs.analyse(changed(first, PatientID="C"))) == ["B", "C"]


def test_two_patients_whose_scans_share_every_uid_both_stand(pacs):
    first = blank_slices(3, PatientID="A")
    # Slices of air are the same in every scan.
    second = [
        changed(first[0], PatientID="B"),
        *(changed(one, PatientID="B", PixelData=b"\7" * 128) for one in first[1:]),
    ]
    standing = pacs.analyse(*first, *second)
    assert sorted((one.patient.id, one.file_count, one.incomplete) for one in standing) == [
        ("A", 3, False),
        ("B", 3, False),
    ]


def test_one_image_under_two_patients_in_one_request_is_a_conflict(pacs):
    first = film(PatientID="A")
    one, other = pacs.analyse(first, changed(first, PatientID="B"))
    assert conflicts(pacs, one) == [other.case_id]


@pytest.mark.parametrize("make", [lambda: [film()], lambda: blank_slices(3)], ids=["film", "scan"])
def test_the_first_bytes_again_do_not_undo_a_correction(pacs, make):
    wrong = make()
    pacs.analyse(*wrong)
    (right,) = pacs.analyse(*(changed(one, PatientID="RIGHT") for one in wrong))
    assert [(one.option, one.before, one.after) for one in right.changed] == [("patient_id", "P1", "RIGHT")]
    assert pacs.analyse(*wrong) == [right]
    assert skipped.find(pacs.store, pacs.clinic, wrong[0].SOPInstanceUID).code == "already_corrected"


def test_nor_do_they_within_one_quiet_time(pacs):
    wrong = blank_slices(3)
    pacs.send(*wrong)
    pacs.send(*(changed(one, PatientID="RIGHT") for one in wrong))
    assert ids(pacs.analyse(*wrong)) == ["RIGHT"]


def test_late_slices_do_not_undo_what_a_person_has_corrected(pacs):
    *early, late = blank_slices(3)
    correct(pacs, *pacs.analyse(*early), patient_name="Typed", antiresorptive=True)
    (standing,) = pacs.analyse(late)
    assert (standing.file_count, standing.patient.name, standing.patient.antiresorptive) == (3, "Typed", True)
    (moved,) = pacs.analyse(*(changed(one, PatientID="B") for one in (*early, late)))
    assert (moved.patient.name, moved.patient.antiresorptive) == (None, None)


def test_half_of_a_scans_correction_is_never_mixed_with_the_wrong_patient(pacs):
    wrong = blank_slices(4)
    right = [changed(one, PatientID="RIGHT") for one in wrong]
    pacs.analyse(*wrong)
    (half,) = pacs.analyse(*right[:2])
    assert ({id for _, id in pacs.contents(half)}, half.error.code) == ({"RIGHT"}, "series_incomplete")
    assert pacs.analyse(*wrong[2:]) == [half]
    (whole,) = pacs.analyse(*right[2:])
    assert (whole.patient.id, whole.file_count, whole.status) == ("RIGHT", 4, "succeeded")


def test_deleting_a_pacs_correction_lets_the_wrong_patient_stand_only_when_a_person_says_so(pacs):
    wrong = film()
    pacs.analyse(wrong)
    (right,) = pacs.analyse(changed(wrong, PatientID="RIGHT"))
    retention.delete(pacs.store, right.id, "test", on_change)
    assert pacs.analyse(wrong) == []
    (left,) = pacs.analyses()
    assert left.withdrawal.reason == "correction_deleted"
    assert ids(settle(pacs, left, "this")) == ["P1"]


def test_a_deleted_revision_that_was_corrected_since_does_not_come_back(pacs):
    image = film()
    pacs.analyse(image)
    (second,) = pacs.analyse(changed(image, PatientID="B"))
    retention.delete(pacs.store, second.id, "test", on_change)
    pacs.analyse(changed(image, PatientID="C"))
    assert ids(pacs.analyse(changed(image, PatientID="B"))) == ["C"]


def test_deleting_a_typed_correction_of_the_patient_leaves_a_warning(pacs):
    (typed,) = correct(pacs, *pacs.analyse(film()), patient_id="TYPED")
    retention.delete(pacs.store, typed.id, "test", on_change)
    assert pacs.analyse()[0].result.warnings[0].code == "correction_deleted"


def test_deleting_the_wrong_patients_revision_leaves_no_trace_in_the_history(pacs):
    wrong = film(PatientID="WRONG")
    (first,) = pacs.analyse(wrong)
    pacs.analyse(changed(wrong, PatientID="RIGHT"))
    retention.delete(pacs.store, first.id, "test", on_change)
    assert "WRONG" not in pacs.analyse(wrong)[0].model_dump_json()


@pytest.mark.parametrize(
    ("title", "stands"), [("113037", 0), ("113001", 0), ("113038", 0), ("113039", 1), ("113000", 1)]
)
@pytest.mark.parametrize("make", [lambda: [film()], lambda: blank_slices(3)], ids=["film", "scan"])
def test_a_rejection_note_withdraws_the_result(pacs, make, title, stands):
    images = make()
    pacs.analyse(*images)
    assert len(pacs.analyse(rejection_note(*images, title=title))) == stands
    assert len(pacs.analyse(*images)) == stands
    assert len(search.find(pacs.store, pacs.clinic, search.Search())[0]) == stands
    assert len(summaries.read_all(pacs.store, pacs.clinic)) == stands


def test_a_note_may_come_first_and_spares_the_correction_that_kept_the_uids(pacs):
    wrong = film()
    assert pacs.analyse(rejection_note(wrong)) == pacs.analyse(wrong) == []
    assert skipped.find(pacs.store, pacs.clinic, wrong.SOPInstanceUID).code == "rejected_in_pacs"
    assert ids(pacs.analyse(changed(wrong, PatientID="RIGHT"))) == ["RIGHT"]

    wrong = film(PixelData=OTHER_PIXELS)
    pacs.analyse(wrong)
    pacs.analyse(changed(wrong, PatientID="RIGHT"))
    assert ids(pacs.analyse(rejection_note(wrong))) == ["RIGHT", "RIGHT"]


def test_a_note_that_names_nothing_is_not_acknowledged(pacs):
    note = changed(rejection_note(film()), CurrentRequestedProcedureEvidenceSequence=[])
    assert pacs.send(note)[0].failure == CANNOT_UNDERSTAND


@pytest.mark.parametrize(
    ("settled_by", "left"),
    [
        ("note", ["B"]),
        ("this", ["A"]),
        ("other", ["B"]),
        ("both", ["A", "B"]),
        ("deletion", ["B"]),
        ("resend", ["B", "B"]),
    ],
)
def test_one_image_under_two_patients_marks_both_cases_until_it_is_settled(pacs, settled_by, left):
    image = film(PatientID="A")
    pacs.analyse(image)
    first, second = pacs.analyse(with_new_uids(image, PatientID="B"))
    assert (conflicts(pacs, first), conflicts(pacs, second)) == ([second.case_id], [first.case_id])
    if settled_by == "note":
        pacs.send(rejection_note(image))
    elif settled_by == "resend":
        pacs.send(changed(image, PatientID="B"))
    elif settled_by == "deletion":
        retention.delete_case(pacs.store, first.case_id, "test", on_change)
    else:
        settle(pacs, first, settled_by)
    assert ids(pacs.analyse()) == left
    assert [conflicts(pacs, one) for one in pacs.analyses()] == [[]] * len(pacs.analyses())


def test_a_changed_description_does_not_bring_back_a_patient_who_was_found_wrong(pacs):
    image = film()
    settle(pacs, *pacs.analyse(image), "other")
    assert pacs.analyse(changed(image, StudyDescription="Read")) == []


@pytest.mark.parametrize(
    "other", [{}, {"PatientID": "anonymous"}, {"PatientID": "S17", "PatientIdentityRemoved": "YES"}], ids=str
)
def test_the_same_patient_or_an_anonymised_copy_is_no_conflict(pacs, other):
    image = film()
    (first,) = pacs.analyse(image)
    assert len(pacs.analyse(with_new_uids(image, **other))) == 2
    assert conflicts(pacs, first) == []


@pytest.mark.parametrize("patient_id", ["RIGHT", "P1"], ids=["new patient", "merged study"])
@pytest.mark.parametrize("report_first", [True, False])
def test_an_image_that_moves_with_our_report_is_followed(pacs, report_first, patient_id):
    image = film()
    (first,) = pacs.analyse(image)
    report, place = report_on(first), {"PatientID": patient_id, "StudyInstanceUID": uid.generate_uid()}
    assert pacs.analyse(report) == [first]
    moved = [with_new_uids(image, **place), with_new_uids(report, **place)]
    moved[1].file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert first.id in [one.id for one in pacs.analyse(moved.pop(report_first))]
    (standing,) = pacs.analyse(*moved)
    assert (standing.study.uid, conflicts(pacs, standing)) == (place["StudyInstanceUID"], [])
    assert records.read(pacs.store, first.id).withdrawal.reason == "corrected_in_pacs"


def test_issuers_tell_patients_apart(pacs):
    image = film(IssuerOfPatientID="NORTH")
    north, south = pacs.analyse(image, with_new_uids(image, IssuerOfPatientID="SOUTH"))
    asked = search.Search(patient_id="P1", patient_issuer="SOUTH")
    assert search.find(pacs.store, pacs.clinic, asked)[0] == [south.id]
    assert conflicts(pacs, north) == [south.case_id]


def test_a_key_that_adds_a_slice_to_anothers_scan_cannot_read_it(pacs):
    *theirs, own = blank_slices(3)
    intruder = Principal(kind="key", id="intruder", clinic=pacs.clinic, role="submit")
    pacs.send(*theirs)
    pacs.analyse(own, name=intruder.id)
    pacs.analyse(changed(own, SOPInstanceUID=uid.generate_uid()), name=intruder.id)
    assert [intruder.sees(one.clinic, one.sender) for one in pacs.analyses()] == [False, False]
