"""What was delivered is taken back, against a running service."""

import json
import threading

import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tests.pacs.test_delivery import SECRET, add_archive, add_destination, delivery, web_server
from tests.support.instances import as_bytes, check_valid, panoramic, parse, pdf_text
from tests.support.intake import changed, rejection_note, with_new_uids
from tests.support.pacs import archive, jaw_slices, latest, listed, rejected_by, stow
from tests.support.service import PATIENCE_S, wait_for


def filed(clinic, *images):
    stow(clinic, *images)
    id = latest(clinic, len(images))["id"]
    wait_for(lambda: {one["state"] for one in clinic.ended(id)["deliveries"]} == {"delivered"})
    return id


def reanalysed(clinic, id, **options):
    return (
        clinic.client().post(f"/v1/analyses/{id}/reanalyses?wait=60", json=options).raise_for_status().json()
    )


def review(clinic, id, decision):
    clinic.client().post(f"/v1/analyses/{id}/reviews", json={"decision": decision}).raise_for_status()


def get(clinic, id, name):
    return clinic.client().get(f"/v1/analyses/{id}/{name}").raise_for_status().content


def notes(received):
    return [one for one in received if one.Modality == "KO"]


def test_a_correction_rejects_the_wrong_patients_reports_and_tells_the_webhook(clinic, tmp_path):
    wrong = panoramic(PatientID="WRONG")
    with archive(add_archive(clinic)) as received, web_server() as (url, calls):
        add_destination(clinic, "hook", type="webhook", url=url, secret=SECRET)
        first = filed(clinic, wrong)
        assert "do not act" not in pdf_text(get(clinic, first, "report.pdf"))
        second = filed(clinic, changed(wrong, PatientID="RIGHT"))
        wait_for(lambda: {one["withdrawal"] for one in clinic.ended(first)["deliveries"]} == {"delivered"})
    (note,) = notes(received)
    assert rejected_by(note) == {(one.SOPClassUID, one.SOPInstanceUID) for one in received[:3]}
    assert (note.ConceptNameCodeSequence[0].CodeValue, note.StudyInstanceUID) == (
        "113037",
        wrong.StudyInstanceUID,
    )
    assert [one.PatientID for one in received[3:]] == ["RIGHT"] * 4
    (tmp_path / "note").mkdir()
    check_valid(as_bytes(note), tmp_path / "note")
    told = {
        (one["id"], one["current"], (one["withdrawal"] or {}).get("reason"))
        for one in (json.loads(body) for _, _, body in calls)
    }
    assert told == {(first, True, None), (first, False, "corrected_in_pacs"), (second, True, None)}
    assert "Replaced: do not act" in pdf_text(get(clinic, first, "report.pdf"))


def test_reports_in_mid_delivery_stop_and_the_one_that_got_through_is_rejected(clinic):
    received, arrived, corrected = [], threading.Event(), threading.Event()

    def on_store(event):
        received.append(event.dataset)
        if len(received) == 1:
            arrived.set()
            corrected.wait(PATIENCE_S)
        return 0

    handlers, wrong = [(evt.EVT_C_STORE, on_store)], panoramic(PatientID="WRONG")
    place = ("127.0.0.1", add_archive(clinic))
    server = AE("ARCHIVE").start_server(place, False, None, handlers, contexts=AllStoragePresentationContexts)
    try:
        stow(clinic, wrong)
        assert arrived.wait(PATIENCE_S)
        stow(clinic, changed(wrong, PatientID="RIGHT"))
        corrected.set()
        wait_for(lambda: len(received) == 5)
    finally:
        server.shutdown()
    assert [one.PatientID for one in received] == ["WRONG"] + ["RIGHT"] * 4
    assert rejected_by(*notes(received)) == {(received[0].SOPClassUID, received[0].SOPInstanceUID)}


def test_a_rejected_result_is_taken_back_with_all_its_revisions_and_a_confirmed_one_filed_anew(clinic):
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        id = reanalysed(clinic, filed(clinic, panoramic()), age=70)["id"]
        delivery(clinic, id)
        review(clinic, id, "confirmed")
        wait_for(lambda: len(received) == 3)
        delivery(clinic, id)  # a report that is still on its way would get a note of its own
        review(clinic, id, "rejected")
        wait_for(lambda: len(notes(received)) == 2)
        review(clinic, id, "confirmed")
        wait_for(lambda: len(received) == 6)
    rejected = {uid for note in notes(received) for _, uid in rejected_by(note)}
    assert rejected == {one.SOPInstanceUID for one in received[:3]}
    assert (received[-1].VerificationFlag, received[-1].SOPInstanceUID in rejected) == ("VERIFIED", False)


def test_a_corrected_name_does_not_send_a_rejected_result_again(clinic):
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        first = filed(clinic, panoramic(2.4))
        review(clinic, first, "rejected")
        wait_for(lambda: notes(received))
        renamed = reanalysed(clinic, first, patient_name="Novak^Eva")
        assert (renamed["review"]["decision"], renamed["stage"]) == ("rejected", "done")
        assert "do not act on this report" in pdf_text(get(clinic, renamed["id"], "report.pdf"))
        review(clinic, renamed["id"], "confirmed")
        wait_for(lambda: len(received) == 3)
        assert received[-1].VerificationFlag == "VERIFIED"

        review(clinic, renamed["id"], "rejected")
        assert reanalysed(clinic, renamed["id"], age=30)["review"] is None, "another verdict"


def test_a_note_leaves_even_if_its_case_is_erased_first(clinic):
    image, port = panoramic(), add_archive(clinic, reports=["sr.dcm"])
    with archive(port):
        id = filed(clinic, image)
    stow(clinic, rejection_note(image))
    withdrawn = clinic.ended(id)
    assert (listed(clinic), withdrawn["current"]) == ([], False)
    assert "The PACS has rejected" in pdf_text(get(clinic, id, "report.pdf"))
    assert clinic.client().post(f"/v1/analyses/{id}/reanalyses", json={}).status_code == 409
    clinic.client().delete(f"/v1/cases/{withdrawn['case_id']}").raise_for_status()
    with archive(port) as received:
        wait_for(lambda: notes(received))


def test_a_person_settles_a_conflict_and_can_take_that_back(clinic):
    image = panoramic(PatientID="A")
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        first = filed(clinic, image)
        other = clinic.analyse(as_bytes(with_new_uids(image, PatientID="B")))
        case_id = clinic.ended(first)["case_id"]
        assert (other["conflicts"], clinic.ended(first)["conflicts"]) == ([case_id], [other["case_id"]])

        def settle(case_id, role="staff"):
            return clinic.client(role).post(f"/v1/cases/{case_id}/settlements", json={"patient": "this"})

        assert settle(case_id, "read").status_code == 403
        assert settle(other["case_id"]).json()["conflicts"] == []
        assert [one["patient"]["id"] for one in listed(clinic)] == ["B"]
        wait_for(lambda: notes(received))
        settle(case_id).raise_for_status()
        assert [one["patient"]["id"] for one in listed(clinic)] == ["A"]
        wait_for(lambda: len(received) == 3)
    assert received[2].SOPInstanceUID != received[0].SOPInstanceUID


def test_a_typed_patient_id_is_warned_of_and_never_filed_in_the_sources_study(clinic):
    image = panoramic(PatientID="WRONG", PatientName="Wrong^Wilma", PatientBirthDate="19500101")
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        typed = reanalysed(clinic, filed(clinic, image), patient_id="RIGHT", patient_name="Right^Rita")
        wait_for(lambda: notes(received))
    assert [(one.Modality, one.PatientID) for one in received] == [("SR", "WRONG"), ("KO", "WRONG")]
    assert "Correct the patient in the PACS" in typed["deliveries"][0]["error"]
    assert typed["result"]["warnings"][0]["code"] == "header_contradicted"
    assert typed["patient"]["birth_date"] is None
    report = parse(get(clinic, typed["id"], "sr.dcm"))
    assert (report.PatientID, report.PatientBirthDate) == ("RIGHT", "")
    assert report.StudyInstanceUID != image.StudyInstanceUID


@pytest.mark.parametrize(
    ("typed", "warned"),
    [
        ({"patient_name": "anna BERG", "age": 71}, False),
        ({"patient_name": "Ida Holm"}, True),
        ({"age": 55}, True),
    ],
)
def test_typed_details_that_contradict_the_header_are_warned_of(clinic, typed, warned):
    analysis = clinic.analyse(as_bytes(panoramic(PatientName="Berg^Anna", PatientAge="070Y")), **typed)
    assert ("header_contradicted" in [one["code"] for one in analysis["result"]["warnings"]]) == warned


def test_a_scans_name_is_corrected_and_filed_under_its_sources_identity(clinic):
    slices = jaw_slices()
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        typed = reanalysed(clinic, filed(clinic, *slices), patient_name="Typed^Name")
        assert delivery(clinic, typed["id"])["state"] == "delivered"
    assert (typed["current"], typed["patient"]["name"]) == (True, "Typed^Name")
    assert [one.PatientName for one in received] == [slices[0].PatientName] * 2


def test_our_own_overlay_is_not_measured(clinic):
    id = clinic.analyse(as_bytes(panoramic()))["id"]
    assert clinic.analyse(get(clinic, id, "overlay.dcm"))["error"]["code"] == "own_report"
