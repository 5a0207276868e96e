import socket
from uuid import uuid4

import pytest

from mandiscan.cases import records
from mandiscan.network.attempts import AttemptFailed, Unreachable
from mandiscan.pacs.destinations import Fhir, Hl7
from mandiscan.runtime.settings import DEFAULT_CLINIC, Settings
from mandiscan_worker.delivery.health_records import post_bundle, send_oru
from tests.api.test_reanalyses import again
from tests.pacs.test_delivery import add_destination, delivery, web_server
from tests.support.health_record import acknowledge, filed, mllp_receiver, results_of, valid_oru
from tests.support.instances import panoramic
from tests.support.outcomes import decide
from tests.support.pacs import latest, stow
from tests.support.pictures import bare_png
from tests.support.subjects import panoramic_result, subject


def delivered(clinic, id, name):
    return delivery(clinic, id, lambda one: (one["destination"], one["state"]) == (name, "delivered"))


def add_both(clinic, port, fhir, **more):
    add_destination(clinic, "hl7", type="hl7", host="127.0.0.1", port=port, **more)
    add_destination(clinic, "fhir", type="fhir", url=str(fhir.base_url), **more)


def test_a_study_from_the_pacs_reaches_both_once_it_is_accepted(clinic, fhir):
    id = uuid4().hex[:12]
    with mllp_receiver(acknowledge("AE"), acknowledge("AR")) as (port, received):
        add_both(clinic, port, fhir)
        assert clinic.analyse(bare_png(), patient_id=id)["deliveries"] == []
        stow(clinic, panoramic(PatientID=id, IssuerOfPatientID="STMARY", AccessionNumber="A77"))
        analysis = latest(clinic)
        assert delivered(clinic, analysis["id"], "hl7")["attempts"] == 3
    assert len(set(received)) == 1, "a retry is the same message"
    oru = valid_oru(received[0])
    assert (oru["PID.3.1.1"], oru["PID.3.1.4"], oru["OBR.18"], oru["OBR.25"]) == (id, "STMARY", "A77", "P")
    assert float(results_of(oru)["mcw"][0]) == analysis["result"]["mcw"]["mm"]

    delivered(clinic, analysis["id"], "fhir")
    bundle = clinic.client().get(f"/v1/analyses/{analysis['id']}/fhir.json")
    assert bundle.headers["Content-Type"] == "application/fhir+json"
    fhir.post("/", content=bundle.content).raise_for_status()
    (report,) = filed(fhir, id)
    assert (report["status"], report["presentedForm"][0]["data"][:5]) == ("preliminary", "JVBER")


def test_a_result_under_the_wrong_patient_is_withdrawn(clinic, fhir):
    wrong, right = uuid4().hex[:12], uuid4().hex[:12]
    with mllp_receiver(acknowledge(), acknowledge("AE")) as (port, received):
        add_both(clinic, port, fhir, uploads=True, pdf=False)
        first = clinic.analyse(bare_png(), patient_id=wrong)
        for name in ("hl7", "fhir"):
            delivered(clinic, first["id"], name)
        second = again(clinic, first, patient_id=right).json()
        for name in ("hl7", "fhir"):
            delivered(clinic, second["id"], name)
    # The refused withdrawal did not hold the right report back, and was sent again.
    assert statuses(received) == [(wrong, "P"), (wrong, "X"), (right, "P"), (wrong, "X")]
    assert [filed(fhir, id)[0]["status"] for id in (wrong, right)] == ["entered-in-error", "preliminary"]
    assert {each["status"] for each in filed(fhir, wrong, "Observation")} == {"entered-in-error"}
    assert wrong not in clinic.client().get(f"/v1/analyses/{second['id']}/fhir.json").text


def test_a_report_is_preliminary_then_final_then_corrected_then_withdrawn(clinic, fhir):
    id = uuid4().hex[:12]

    def arrived(analysis):
        for name in ("hl7", "fhir"):
            delivered(clinic, analysis["id"], name)
        (report,) = filed(fhir, id)
        return valid_oru(received[-1])["OBR.25"], report["status"]

    with mllp_receiver() as (port, received):
        add_both(clinic, port, fhir, uploads=True, pdf=False)
        first = clinic.analyse(bare_png(), patient_id=id)
        assert arrived(first) == ("P", "preliminary")
        decide(clinic, first, "confirmed")
        assert arrived(first) == ("F", "final")
        second = again(clinic, first, age=70).json()
        assert arrived(second) == ("C", "corrected")
        decide(clinic, second, "rejected")
        assert arrived(second) == ("X", "entered-in-error")
    assert len(received) == 4
    assert len({str(valid_oru(text).segment("OBR")[3]) for text in received}) == 1


def test_deleting_a_wrong_correction_withdraws_it_and_sends_what_stands(clinic):
    with mllp_receiver() as (port, received):
        add_destination(clinic, "hl7", type="hl7", host="127.0.0.1", port=port, uploads=True)
        first = clinic.analyse(bare_png(), patient_id="RIGHT")
        delivered(clinic, first["id"], "hl7")
        second = again(clinic, first, patient_id="WRONG").json()
        delivered(clinic, second["id"], "hl7")
        clinic.client().delete(f"/v1/analyses/{second['id']}").raise_for_status()
        delivered(clinic, first["id"], "hl7")
    assert statuses(received)[2:] == [("WRONG", "P"), ("WRONG", "X"), ("RIGHT", "P")]
    assert received[0].split("|")[9] != received[-1].split("|")[9], "or a receiver would drop it as a retry"
    assert "WRONG" not in records.read_case(clinic.store, first["case_id"]).model_dump_json()


def statuses(received):
    return [(oru["PID.3.1.1"], oru["OBR.25"]) for oru in map(valid_oru, received)]


def test_a_result_with_no_patient_id_is_not_sent(clinic):
    with mllp_receiver() as (port, received):
        add_destination(clinic, type="hl7", host="127.0.0.1", port=port)
        stow(clinic, panoramic(PatientID=""))
        ended = delivery(clinic, latest(clinic)["id"])
    assert (ended["state"], received) == ("cancelled", [])
    assert "patient's ID" in ended["error"]


def send(port, settings=None):
    destination = Hl7(type="hl7", host="127.0.0.1", port=port)
    send_oru(settings or Settings(), DEFAULT_CLINIC, destination, subject(panoramic_result()), None)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (acknowledge("CR"), r"refused the message \(CR\)"),
        (acknowledge("Doe^Jane"), r"refused the message \(no code\)"),
        (acknowledge(control_id="other"), "another message"),
        (lambda text: f"\x0b{text}\x1c\r".encode(), "not an HL7 acknowledgement"),
        (lambda text: b"\x0bOK\x1c\r", "not an HL7 acknowledgement"),
        (lambda text: b"\x0b\x1c\r", "not an HL7 acknowledgement"),
        (lambda text: b"\x0bMSH\x1c\r", "not an HL7 acknowledgement"),
        (lambda text: acknowledge()(text)[:-12], "closed the connection"),
    ],
)
def test_only_an_acceptance_of_this_message_counts(answer, reason):
    with mllp_receiver(answer, acknowledge("CA")) as (port, _):
        with pytest.raises(AttemptFailed, match=reason):
            send(port)
        send(port)


def test_silence_ends_the_attempt_as_any_that_is_tried_again():
    hasty = Settings(delivery_timeout_s=0.1)
    with mllp_receiver(None) as (port, _), pytest.raises(Unreachable, match="did not finish"):
        send(port, hasty)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = Fhir(type="fhir", url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unreachable, match="did not finish"):
            post_bundle(hasty, DEFAULT_CLINIC, server, subject(None), None)


def test_a_fhir_server_is_tried_until_every_entry_is_accepted(clinic):
    def response(status):
        return b'{"type": "transaction-response", "entry": [{"response": {"status": "%s"}}]}' % status

    answers = [
        (503, b""),
        (200, b"<html>Sign in</html>"),
        (200, response(b"400")),
        (200, response(b"201 Created")),
    ]
    with web_server(*answers) as (url, requests):
        add_destination(clinic, type="fhir", url=url, token="t0ken", uploads=True, pdf=False)
        ended = delivery(clinic, clinic.analyse(b"no image", patient_id="P1")["id"])
    assert (ended["state"], ended["attempts"]) == ("delivered", 4)
    assert len({body for *_, body in requests}) == 1
    assert requests[0][1]["Authorization"] == "Bearer t0ken"
