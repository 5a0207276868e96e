"""Two ways into a health record: HL7 v2 over MLLP, and a FHIR transaction. Each returns only if accepted."""

import socket

import hl7
from pydantic import BaseModel, ValidationError

from mandiscan.network.attempts import MAX_ANSWER_BYTES, AttemptFailed, Unreachable, read_answer
from mandiscan.pacs.destinations import Fhir, Hl7
from mandiscan.reports.health_record import fhir, oru
from mandiscan.reports.subject import Subject
from mandiscan.runtime.settings import Settings
from mandiscan_worker.delivery.transports import attempt_for, refused

_START_BLOCK, _END_BLOCK = b"\x0b", b"\x1c\r"  # of MLLP
# Table 0008. We ask for original mode, but some engines answer every message with a commit acknowledgement.
_ACCEPTING = ("AA", "CA")
_REFUSING = ("AE", "AR", "CE", "CR")


class _Response(BaseModel):
    status: str


class _Entry(BaseModel):
    response: _Response


class _Answer(BaseModel):
    """What matters of a transaction-response Bundle."""

    type: str
    entry: list[_Entry]


def send_oru(settings: Settings, clinic: str, destination: Hl7, subject: Subject, pdf: bytes | None) -> None:
    route = oru.Route(
        destination.sending_facility, destination.receiving_application, destination.receiving_facility
    )
    message = oru.render_oru(subject, route, pdf)
    frame = _START_BLOCK + message.text.encode() + _END_BLOCK
    with attempt_for(settings, clinic, frame) as attempt:
        connection = attempt.connect(
            destination.host, destination.port, tls=destination.tls, ca_pem=destination.ca_pem
        )
        connection.sendall(frame)
        answer = _read_frame(connection)
    try:
        acknowledgement = hl7.parse(answer, encoding="latin-1")  # the fields read here are ASCII
        code, control_id = acknowledgement["MSA.1"], acknowledgement["MSA.2"]
    except (hl7.HL7Exception, LookupError, AssertionError):
        raise AttemptFailed("The destination's answer is not an HL7 acknowledgement.") from None
    if code not in _ACCEPTING:
        raise AttemptFailed(
            f"The destination refused the message ({code if code in _REFUSING else 'no code'})."
        )
    if control_id != message.control_id:
        raise AttemptFailed("The destination acknowledged another message.")


def _read_frame(connection: socket.socket) -> bytes:
    answer = bytearray()
    while (end := answer.find(_END_BLOCK[0])) < 0:
        if not (piece := connection.recv(MAX_ANSWER_BYTES)):
            raise Unreachable("The destination closed the connection with no acknowledgement.")
        answer += piece
        if len(answer) > MAX_ANSWER_BYTES:
            raise AttemptFailed("The destination's answer is too long.")
    return bytes(answer[answer.find(_START_BLOCK) + 1 : end])


def post_bundle(
    settings: Settings, clinic: str, destination: Fhir, subject: Subject, pdf: bytes | None
) -> None:
    bundle = fhir.render_bundle(subject, pdf, destination.patient_systems)
    headers = {"Content-Type": fhir.MEDIA_TYPE, "Accept": fhir.MEDIA_TYPE, "Prefer": "return=minimal"}
    with (
        attempt_for(settings, clinic, bundle) as attempt,
        attempt.http(destination.ca_pem).stream(
            "POST",
            str(destination.url),
            headers=headers | destination.bearer,
            content=bundle,
            auth=destination.login,
        ) as reply,
    ):
        if not reply.is_success:
            raise refused(reply)
        # A server may send the resources back, whatever we prefer.
        text = read_answer(reply, MAX_ANSWER_BYTES + 2 * len(bundle))
    try:
        answer = _Answer.model_validate_json(text)
    except ValidationError:
        raise AttemptFailed("The destination's answer is not a FHIR transaction response.") from None
    statuses = {entry.response.status[:1] for entry in answer.entry}
    if answer.type != "transaction-response" or statuses != {"2"}:
        raise AttemptFailed("The destination did not accept every entry of the transaction.")
