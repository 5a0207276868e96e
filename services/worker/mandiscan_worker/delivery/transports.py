"""Three ways out: C-STORE, STOW-RS and a signed webhook. Each returns only if the destination confirmed."""

import hmac
import io
import logging
import time
from uuid import uuid4

import httpx
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.status import code_to_category

from mandiscan.network.attempts import Attempt, AttemptFailed, Unconfirmed, read_answer
from mandiscan.pacs.destinations import CStore, Stow, Webhook
from mandiscan.runtime.settings import Settings
from mandiscan_worker.delivery.stow_receipts import ALREADY_STORED, check_receipt

# Each failed attempt is logged once, by whoever made it.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)

# A large report gets the time that it takes on a link of 1 Mbit/s.
SLOWEST_BYTES_PER_S = 125_000


def store_by_dimse(settings: Settings, clinic: str, destination: CStore, file: bytes) -> None:
    dataset = dcmread(io.BytesIO(file))
    contexts = [build_context(dataset.SOPClassUID, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])]
    where = destination.host, destination.port, destination.ae_title
    with (
        attempt_for(settings, clinic, file) as attempt,
        attempt.associate(*where, contexts, tls=destination.tls, ca_pem=destination.ca_pem) as association,
    ):
        status = association.send_c_store(dataset).get("Status")
        if status is None:
            raise Unconfirmed("The destination did not answer.")
    if code_to_category(status) not in ("Success", "Warning") and status not in ALREADY_STORED:
        raise AttemptFailed(f"The destination answered with status 0x{status:04X}.")


def store_by_stow(settings: Settings, clinic: str, destination: Stow, file: bytes) -> None:
    boundary = uuid4().hex
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": "application/dicom+json",
    }
    opening, closing = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
    body = opening.encode() + file + closing.encode()
    url = studies_url(destination)
    with (
        attempt_for(settings, clinic, file) as attempt,
        attempt.http(destination.ca_pem).stream(
            "POST", url, headers=headers | destination.bearer, content=body, auth=destination.login
        ) as reply,
    ):
        if not reply.is_success and reply.status_code != httpx.codes.CONFLICT:
            raise refused(reply)
        receipt = read_answer(reply)
    check_receipt(
        reply.status_code, receipt, dcmread(io.BytesIO(file), stop_before_pixels=True).SOPInstanceUID
    )


def studies_url(destination: Stow) -> httpx.URL:
    url = httpx.URL(str(destination.url))
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/studies") + "/studies")


def call_webhook(settings: Settings, clinic: str, destination: Webhook, body: bytes) -> None:
    timestamp = str(int(time.time()))
    signature = hmac.new(destination.secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
    headers = {
        "Content-Type": "application/json",
        "Mandiscan-Timestamp": timestamp,
        "Mandiscan-Signature": f"sha256={signature}",
    }
    url = str(destination.url)
    with (
        attempt_for(settings, clinic, body) as attempt,
        attempt.http(destination.ca_pem).stream("POST", url, headers=headers, content=body) as reply,
    ):
        if not reply.is_success:
            raise refused(reply)


def attempt_for(settings: Settings, clinic: str, payload: bytes) -> Attempt:
    return Attempt(settings, clinic, settings.delivery_timeout_s + len(payload) / SLOWEST_BYTES_PER_S)


def refused(reply: httpx.Response) -> AttemptFailed:
    return AttemptFailed(f"The destination answered with HTTP {reply.status_code}.")
