"""C-FIND, C-GET and C-MOVE, with the Study Root model and hierarchical queries (PS3.4 annex C)."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property

from pydicom import Dataset, uid
from pynetdicom import _config, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from mandiscan.backend.store import Store
from mandiscan.network.attempts import Attempt, AttemptFailed, Unreachable
from mandiscan.network.pdus import bound_instances
from mandiscan.pacs.archives import c_move
from mandiscan.pacs.archives.archive import KEYS, Answer, Level, Misconfigured, Receiver, TooBroad, uid_of
from mandiscan.pacs.arrivals import OUT_OF_RESOURCES
from mandiscan.pacs.sources import Dimse
from mandiscan.runtime.settings import MB

# pynetdicom would format each identifier for its log, names included.
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

FIND, MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))
SUCCESS, CANCEL, MOVE_DESTINATION_UNKNOWN = 0x0000, 0xFE00, 0xA801
PENDING = (0xFF00, 0xFF01)
LOW_PRIORITY = 2

# An association has 128 contexts: each class with each group of syntaxes, so that nothing is transcoded.
_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.DigitalIntraOralXRayImageStorageForPresentation,
    uid.DigitalIntraOralXRayImageStorageForProcessing,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.XRay3DAngiographicImageStorage,
    uid.XRay3DCraniofacialImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
_UNCOMPRESSED: list[str | uid.UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_COMPRESSED = (
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.RLELossless,
    uid.JPEG2000,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)


class DimseArchive:
    """Its associations are opened when they are first needed, and end with `opened`."""

    def __init__(self, store: Store, clinic: str, attempt: Attempt, source: Dimse, opened: ExitStack) -> None:
        self._store, self._clinic, self._attempt, self._source = store, clinic, attempt, source
        self._opened = opened
        self._receiver: Receiver | None = None
        self._fault: Exception | None = None

    def find(self, level: Level, keys: dict[str, str], most: int) -> Answer:
        association, cancelled = _alive(self._finding), False
        matches: dict[str, Dataset] = {}
        query = _identifier(level, dict.fromkeys(KEYS[level], "") | keys)
        for status, match in association.send_c_find(query, FIND, priority=LOW_PRIORITY):
            if (code := _code(status)) not in PENDING:
                break
            if match and len(matches) < most and (found := uid_of(match, level)):
                matches[found] = match
            elif len(matches) >= most and not cancelled:
                association.send_c_cancel(1, query_model=FIND)
                cancelled = True
        if code not in (SUCCESS, CANCEL) and not matches:
            raise TooBroad(f"The archive refused a query with status 0x{code:04X}.")
        # Archives end a capped list in many ways: Orthanc with Cancel, others with Out of Resources.
        return Answer(matches, is_cut=cancelled or code != SUCCESS)

    def retrieve(self, receiver: Receiver, study_uid: str, series_uid: str, uid: str | None = None) -> None:
        keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
        wanted = _identifier("IMAGE", keys | {"SOPInstanceUID": uid}) if uid else _identifier("SERIES", keys)
        if self._source.retrieve == "get":
            self._receiver, self._fault = receiver, None
            try:
                _check_sent(_alive(self._getting).send_c_get(wanted, GET, priority=LOW_PRIORITY))
            finally:
                if self._fault:
                    raise self._fault
            return
        our_title = self._store.settings.dicom_ae_title
        with c_move.expecting(self._store, self._clinic, series_uid, receiver):
            _check_sent(_alive(self._moving).send_c_move(wanted, our_title, MOVE, priority=LOW_PRIORITY))

    @cached_property
    def _finding(self) -> Association:
        return self._associate(FIND, "C-FIND")

    @cached_property
    def _moving(self) -> Association:
        return self._associate(MOVE, "C-MOVE")

    @cached_property
    def _getting(self) -> Association:
        storage = [build_context(one, _UNCOMPRESSED) for one in _CLASSES]
        storage += [build_context(one, syntax) for syntax in _COMPRESSED for one in _CLASSES]
        return self._associate(GET, 'C-GET. Set the source\'s `retrieve` to "move"', *storage)

    def _associate(self, model: uid.UID, name: str, *storage: PresentationContext) -> Association:
        source, most_bytes = self._source, self._store.settings.max_upload_mb * MB
        association = self._opened.enter_context(
            self._attempt.associate(
                source.host,
                source.port,
                source.ae_title,
                [build_context(model, _UNCOMPRESSED), *storage],
                tls=source.tls,
                ca_pem=source.ca_pem,
                ext_neg=[build_role(one, scp_role=True) for one in _CLASSES if storage],
                evt_handlers=[
                    (evt.EVT_CONN_OPEN, _send_at_once),
                    (evt.EVT_PDU_RECV, bound_instances, [most_bytes]),
                    (evt.EVT_C_STORE, self._on_store),
                ],
            )
        )
        _keep_responses(association)
        if not any(context.abstract_syntax == model for context in association.accepted_contexts):
            raise Misconfigured(f"The archive does not offer Study Root {name}.")
        return association

    def _on_store(self, event: evt.Event) -> int:
        """pynetdicom would swallow what this raises."""
        if self._receiver and not self._fault:
            try:
                c_move.pass_file(event.encoded_dataset(), self._receiver)
                return SUCCESS
            except Exception as fault:
                self._fault = fault
        return OUT_OF_RESOURCES


def _identifier(level: Level, keys: dict[str, str]) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(identifier, keyword, value or None)
    return identifier


def _send_at_once(event: evt.Event) -> None:
    """A request is two small packets, and the second would wait 40 ms for the first's acknowledgement."""
    assert event.assoc.dul.socket
    assert event.assoc.dul.socket.socket
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _keep_responses(association: Association) -> None:
    """Stop pynetdicom's own thread from reading messages, which only it does without blocking.

    It is paused during a request. But when one request follows another at once, it can wake late, and take
    the first response and drop it: a study would be missed unseen.
    """
    get_msg = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: get_msg(block) if block else (None, None)  # type: ignore[method-assign]


def _alive(association: Association) -> Association:
    if not association.is_established:
        raise Unreachable("The archive ended the association.")
    return association


def _code(status: Dataset) -> int:
    if "Status" not in status:
        raise Unreachable("The archive did not answer. Check that it lets our AE title query and retrieve.")
    return int(status.Status)


def _check_sent(responses: Iterator[tuple[Dataset, Dataset | None]]) -> None:
    *_, (last, _) = responses
    code = _code(last)
    if code == MOVE_DESTINATION_UNKNOWN:
        raise Misconfigured("The archive does not know our AE title as a destination of C-MOVE.")
    if code != SUCCESS:
        raise AttemptFailed(f"The archive did not send every instance (status 0x{code:04X}).")
