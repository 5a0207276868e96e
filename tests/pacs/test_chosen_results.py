"""Destinations that take only confirmed results, or only referrals."""

import json

from tests.api.test_reanalyses import again
from tests.pacs.test_delivery import SECRET, add_archive, add_destination, delivery, web_server
from tests.pacs.test_health_records import delivered, statuses
from tests.support.health_record import mllp_receiver
from tests.support.instances import panoramic
from tests.support.outcomes import decide
from tests.support.pacs import archive, latest, stow
from tests.support.service import PATIENCE_S, wait_for


def states(clinic, analysis):
    return [one["state"] for one in clinic.ended(analysis["id"])["deliveries"]]


def test_an_archive_gets_only_signed_reports_and_a_note_when_one_is_replaced(clinic):
    with archive(add_archive(clinic, only_confirmed=True, reports=["sr.dcm"])) as received:
        stow(clinic, panoramic())
        first = latest(clinic)
        second = again(clinic, first, weight_kg=60).json()
        assert states(clinic, first) == states(clinic, second) == ["cancelled"]
        decide(clinic, second, "confirmed")
        delivered(clinic, second["id"], "pacs")

        third = again(clinic, second, weight_kg=70).json()
        delivery(clinic, second["id"], lambda one: one["withdrawal"] == "delivered")
        decide(clinic, third, "confirmed")
        delivered(clinic, third["id"], "pacs")
    signed, note, later = received
    assert (signed.VerificationFlag, note.Modality, later.VerificationFlag) == ("VERIFIED", "KO", "VERIFIED")
    assert signed.SOPInstanceUID in str(note)


def test_a_webhook_gets_only_referrals_and_their_withdrawal_and_no_sample(clinic):
    with web_server() as (url, requests):
        add_destination(clinic, type="webhook", url=url, secret=SECRET, only_referrals=True)
        sample = clinic.client().post("/v1/samples/panoramic", params={"wait": PATIENCE_S}).json()
        assert states(clinic, sample) == []
        stow(clinic, panoramic(2.4))
        first = latest(clinic)
        delivered(clinic, first["id"], "pacs")
        assert states(clinic, again(clinic, first, age=30).json()) == ["cancelled"]
        wait_for(lambda: len(requests) > 1)
    sent, withdrawn = (json.loads(body) for _, _, body in requests)
    assert (sent["id"], sent["withdrawal"]) == (first["id"], None)
    assert (withdrawn["id"], withdrawn["withdrawal"]["reason"]) == (first["id"], "replaced")


def test_a_health_record_that_takes_only_confirmed_results_never_shows_another(clinic):
    with mllp_receiver() as (port, received):
        add_destination(clinic, type="hl7", host="127.0.0.1", port=port, only_confirmed=True)
        stow(clinic, panoramic(PatientID="WRONG"))
        first = latest(clinic)
        decide(clinic, first, "rejected")
        second = again(clinic, first, patient_id="RIGHT").json()
        assert states(clinic, first) == states(clinic, second) == ["cancelled"]
        decide(clinic, second, "confirmed")
        delivered(clinic, second["id"], "pacs")

        third = again(clinic, second, age=70).json()
        delivered(clinic, third["id"], "pacs")
        for decision in ("confirmed", "rejected"):
            decide(clinic, third, decision)
            delivered(clinic, third["id"], "pacs")
    assert statuses(received) == [("RIGHT", status) for status in "FXCX"]
