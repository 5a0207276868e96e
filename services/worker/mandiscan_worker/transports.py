"""The three ways out: C-STORE, STOW-RS and a signed webhook."""

import hmac
import io
import json
import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import httpx
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, build_context
from pynetdicom.status import code_to_category

from mandiscan.pacs.destinations import CStore, Stow, Webhook
from mandiscan.runtime.settings import MB, Settings
from mandiscan.schemas.analysis import Analysis

# Each failed attempt is logged once, by whoever made it.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)

CONNECT_S = 5
ANSWER_S = 30
MAX_ANSWER_BYTES = MB
_FAILED_SOP_SEQUENCE = "00081198"


class Undelivered(Exception):
    """Why an attempt failed, in words for the clinic's admin. It never quotes the destination's answer."""


class Unreachable(Undelivered):
    """No report would have got through."""


def store_by_dimse(destination: CStore, settings: Settings, file: bytes) -> None:
    dataset = dcmread(io.BytesIO(file))
    entity = AE(settings.dicom_ae_title)
    entity.connection_timeout = CONNECT_S
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = ANSWER_S
    tls = None
    if destination.tls:
        tls = ssl.create_default_context(cadata=destination.ca_pem)
        if settings.dicom_tls_cert:
            tls.load_cert_chain(settings.dicom_tls_cert, settings.dicom_tls_key)
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            [build_context(dataset.SOPClassUID, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])],
            destination.ae_title,
            tls_args=(tls, destination.host) if tls else None,
        )
    except (OSError, UnicodeError):
        raise Unreachable("The destination's host name is not known.") from None
    if association.rejected_contexts:
        raise Undelivered(f"The destination does not take {dataset.SOPClassUID.name}.")
    if association.is_rejected:
        raise Unreachable("The destination rejected the association. Check both AE titles.")
    if not association.is_established:
        raise Unreachable("The destination could not be reached.")
    try:
        status = association.send_c_store(dataset).get("Status")
    finally:
        association.release()
    if status is None:
        raise Unreachable("The destination did not answer.")
    if code_to_category(status) not in ("Success", "Warning"):
        raise Undelivered(f"The destination answered with status 0x{status:04X}.")


def store_by_stow(destination: Stow, file: bytes) -> None:
    boundary = uuid4().hex
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": "application/dicom+json",
    }
    if destination.token:
        headers["Authorization"] = f"Bearer {destination.token}"
    opening, closing = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
    url = httpx.URL(str(destination.url))
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/studies") + "/studies")
    login = (destination.username, destination.password or "") if destination.username else None
    with _post(destination, url, headers, opening.encode() + file + closing.encode(), login) as response:
        # A 202 stands for warnings and for failures alike (PS3.18 10.5.3.1).
        answer = next(response.iter_bytes(MAX_ANSWER_BYTES), b"")
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(answer)[_FAILED_SOP_SEQUENCE]["Value"]:
            raise Undelivered("The destination listed the report as failed.")


def call_webhook(destination: Webhook, analysis: Analysis) -> None:
    body = analysis.model_dump_json(exclude={"deliveries"}).encode()
    timestamp = str(int(time.time()))
    signature = hmac.new(destination.secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
    headers = {
        "Content-Type": "application/json",
        "Mandiscan-Timestamp": timestamp,
        "Mandiscan-Signature": f"sha256={signature}",
    }
    with _post(destination, httpx.URL(str(destination.url)), headers, body):
        pass


@contextmanager
def _post(
    destination: Stow | Webhook,
    url: httpx.URL,
    headers: dict[str, str],
    body: bytes,
    login: tuple[str, str] | None = None,
) -> Iterator[httpx.Response]:
    """A redirect is not followed: patient data goes only where the admin has said."""
    try:
        with httpx.stream(
            "POST",
            url,
            headers=headers,
            content=body,
            auth=login,
            verify=ssl.create_default_context(cadata=destination.ca_pem) if destination.ca_pem else True,
            timeout=httpx.Timeout(ANSWER_S, connect=CONNECT_S),
        ) as response:
            if not response.is_success:
                raise Undelivered(f"The destination answered with HTTP {response.status_code}.")
            yield response
    except httpx.HTTPError as error:
        raise Unreachable(f"The destination could not be reached ({type(error).__name__}).") from None
