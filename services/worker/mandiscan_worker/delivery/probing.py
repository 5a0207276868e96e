"""Testing a destination from where deliveries are made. No patient's data is sent or asked for."""

import httpx
from pynetdicom import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from mandiscan.backend.store import Store
from mandiscan.network.attempts import Attempt, AttemptFailed
from mandiscan.pacs import probes
from mandiscan.pacs.destinations import DESTINATIONS, CStore, Destination, Fhir, Hl7, Stow, Webhook
from mandiscan.reports.health_record import fhir
from mandiscan.runtime.settings import Settings
from mandiscan.schemas.connection_tests import ConnectionTest
from mandiscan_worker.delivery.transports import call_webhook, refused, studies_url

# The UID of the nil UUID, which no study has.
_NO_STUDY = "2.25.0"
_ONLY_STORES = (httpx.codes.METHOD_NOT_ALLOWED, httpx.codes.NOT_IMPLEMENTED)


def probe(store: Store, key: str) -> None:
    """The sweeper's task."""
    clinic, name = probes.asked(key)
    destination = DESTINATIONS.get(store, clinic).get(name)
    if not (destination and probes.is_awaited(store, key)):
        return
    settings = store.settings.model_copy(update={"delivery_timeout_s": probes.WITHIN_S})
    try:
        found = ConnectionTest(ok=True, detail=_try(settings, clinic, destination))
    except AttemptFailed as failure:
        found = ConnectionTest(ok=False, detail=str(failure))
    probes.answer(store, key, found)


def _try(settings: Settings, clinic: str, to: Destination) -> str:
    if isinstance(to, Webhook):
        call_webhook(settings, clinic, to, b'{"test":true}')
        return "The destination accepted a signed test message."
    with Attempt(settings, clinic, probes.WITHIN_S) as attempt:
        match to:
            case CStore():
                where = to.host, to.port, to.ae_title, [build_context(Verification)]
                with attempt.associate(*where, tls=to.tls, ca_pem=to.ca_pem) as association:
                    if association.send_c_echo().get("Status") != 0:
                        raise AttemptFailed("The destination did not answer a C-ECHO.")
                return "The destination answered a C-ECHO."
            case Hl7():
                attempt.connect(to.host, to.port, tls=to.tls, ca_pem=to.ca_pem)
                return "The destination's port is open. No message was sent."
            case Stow():
                url = studies_url(to).copy_merge_params({"StudyInstanceUID": _NO_STUDY})
                _get(attempt, to, url, "application/dicom+json", _ONLY_STORES)
                return "The destination answered at its DICOMweb address. Nothing was stored."
            case Fhir():
                url = httpx.URL(str(to.url))
                _get(attempt, to, url.copy_with(path=url.path.rstrip("/") + "/metadata"), fhir.MEDIA_TYPE, ())
                return "The FHIR server answered. The right to write is not tested."


def _get(attempt: Attempt, to: Stow | Fhir, url: httpx.URL, accept: str, also_good: tuple[int, ...]) -> None:
    headers = {"Accept": accept} | to.bearer
    with attempt.http(to.ca_pem).stream("GET", url, headers=headers, auth=to.login) as reply:
        if not reply.is_success and reply.status_code not in also_good:
            raise refused(reply)
