"""One instance from a PACS, by either protocol: read its header as it streams in, then store or drop it."""

import copy
import hashlib
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from isal import isal_zlib
from pydicom import Dataset
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.uid import DeflatedExplicitVRLittleEndian

from mandiscan.backend.refcounts import StoredFile
from mandiscan.cases import patients
from mandiscan.cases.records import ReportCopy
from mandiscan.cases.uploads import Upload
from mandiscan.pacs import moves, rejections
from mandiscan.pacs.members import Label, Member
from mandiscan.pacs.triage import Filter, Form, grounds_to_skip, triage
from mandiscan.reading import limits
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import UNDEFINED_LENGTH, Instance, read_instances
from mandiscan.reading.dicom.origin import header_with_origin
from mandiscan.reading.dicom.roles import PATIENT_KEYWORDS, Role
from mandiscan.reading.files.formats import SIGNATURE_BYTES, format_of
from mandiscan.reading.files.sources import File, damaged, refusing_damage
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

# Statuses of C-STORE (PS3.4 B.2.3), which STOW-RS uses as failure reasons (PS3.18 I.2.2).
OUT_OF_RESOURCES = 0xA700
DOES_NOT_MATCH = 0xA900
CANNOT_UNDERSTAND = 0xC000

_USUAL_HEADER_BYTES = 4 * MB
_MAX_UID_LENGTH = 64
_LABELLED_BY = (*PATIENT_KEYWORDS, "IssuerOfPatientID", "StudyInstanceUID", "SeriesInstanceUID")
_SEQUENCES = frozenset(tag for tag, entry in DicomDictionary.items() if entry[0] == "SQ")


class Arrival:
    """Call `write` with the bytes of a DICOM file, then `end`. It ends with a failure, skipped, or stored."""

    def __init__(
        self, upload: Upload, wanted: Filter, only_study: str | None = None, previous: "Arrival | None" = None
    ) -> None:
        self.sop_class = self.uid = self.series_uid = ""
        self.size = 0
        self.failure: int | None = None
        self.skipped: Refusal | None = None
        self.form: Form | None = None  # set if the instance is wanted
        self.file: StoredFile | None = None
        self.label: Label | None = None
        self.rejection: rejections.Rejection | None = None
        self.copy: ReportCopy | None = None  # set if it is a report of ours
        self._role: Role | None = None
        self._is_guessed = False
        self._labelled_by: tuple[str, ...] = ()
        self._upload, self._wanted, self._only_study = upload, wanted, only_study
        # A series needs only one label, and making one is slow.
        self._known = {previous._labelled_by: previous.label} if previous and previous.form == "slice" else {}
        self._head: io.BytesIO | None = io.BytesIO()  # None once the header has been read
        self._look_at = _USUAL_HEADER_BYTES
        self._header_hash = ""
        # A CRC is far quicker than SHA-256, and only has to tell two sendings of one instance apart.
        self._pixel_crc = 0
        self._pixels = (0, 0)

    @property
    def fingerprint(self) -> str:
        """Equal for the same content, whatever file meta, VR encoding or private tags a PACS has given it."""
        return f"{self._header_hash}-{self._pixel_crc:x}"

    def member(self, sender_id: str, sent_at: float) -> Member:
        return Member(
            fingerprint=self.fingerprint if self.file else "",
            file=self.file,
            sender=sender_id,
            role=self._role,
            first_sent=sent_at,
            last_sent=sent_at,
            guessed=self._is_guessed,
        )

    def lost(self) -> "Arrival":
        """This instance, as one that does not count. If it was cut off, its header may still be read."""
        if self._head is not None:
            with suppress(Refusal), refusing_damage():
                self._judge(_parse(self._head.getvalue()))
        lost = copy.copy(self)
        lost.file = lost.skipped = lost.rejection = lost.copy = None
        return lost

    def followed_by(self, uid: str) -> "Arrival":
        """A lost instance of which only the UID is known, taken for the next slice of this series."""
        lost = self.lost()
        lost.uid, lost._is_guessed = uid, True
        return lost

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self._head is not None:
            self._head.write(data)
            if self.size >= self._look_at:
                self._look(self._head.getvalue(), is_last_chance=self.size >= limits.MAX_HEADER_BYTES)
        elif self.form:
            self._keep(data)

    def end(self) -> None:
        if self._head is not None:
            self._look(self._head.getvalue(), is_last_chance=True)
        if self.form and self.size < self._pixels[1]:
            self.failure = CANNOT_UNDERSTAND
        elif self.form:
            self.file = self._upload.end()

    def _look(self, head: bytes, is_last_chance: bool) -> None:
        try:
            with refusing_damage():
                self._judge(_parse(head))
        except Refusal:
            if not is_last_chance:
                self._look_at = limits.MAX_HEADER_BYTES
                return
            self.failure = CANNOT_UNDERSTAND
        self._head = None
        if self.form:
            self._upload.begin()
            self._keep(head)

    def _judge(self, instance: Instance) -> None:
        dataset = instance.dataset
        # First, since reading a value converts it.
        self._header_hash = hashlib.sha256(b"\0".join(_contents(dataset))).hexdigest()[:32]
        self._labelled_by = tuple(tags.raw(dataset, keyword) for keyword in _LABELLED_BY)
        uid = tags.text(dataset, "SOPInstanceUID") or ""
        self.uid = uid if len(uid) <= _MAX_UID_LENGTH else ""
        self.sop_class, self.series_uid, study_uid = (
            tags.code(dataset, keyword)
            for keyword in ("SOPClassUID", "SeriesInstanceUID", "StudyInstanceUID")
        )
        if not (self.sop_class and self.uid) or self._only_study not in (None, study_uid):
            self.failure = DOES_NOT_MATCH
        elif isinstance(verdict := triage(instance, self._wanted), Refusal):
            if verdict.code == ErrorCode.OWN_REPORT:
                self.copy = moves.copy_in(instance)
            else:
                self.rejection = rejections.rejection_in(instance)
            self.skipped = rejections.FOLLOWED if self.rejection else verdict
        elif not (self.series_uid and study_uid):  # there would be nowhere to file a report
            self.failure = DOES_NOT_MATCH
        else:
            # What may be either waits for the rest of its series.
            form: Form = "film" if verdict.form == "film" else "slice"
            if form == "slice":
                # A digest will do for sorting, and may be kept when the rest has been erased.
                series = f"{patients.digest(verdict.series_uid):x}"
                self._role = replace(
                    verdict,
                    uid="",
                    series_uid=series,
                    study_uid="",
                    places=frozenset(map(str, verdict.places)),
                )
            known = self._known.get(self._labelled_by) if form == "slice" else None
            self.label = known or Label(
                header=header_with_origin(instance, []), skip_on=grounds_to_skip(instance, form)
            )
            self._pixels, self.form = _pixel_span(instance), form

    def _keep(self, data: bytes) -> None:
        self._upload.write(data)
        at = self.size - len(data)
        start, end = self._pixels
        pixels = memoryview(data)[max(start - at, 0) : max(end - at, 0) if end else None]
        self._pixel_crc = isal_zlib.crc32(pixels, self._pixel_crc)


def _parse(head: bytes) -> Instance:
    file = File(partial(io.BytesIO, head), len(head), format_of(head[:SIGNATURE_BYTES]))
    if file.format not in ("dicom", "bare_dicom") or not (instances := read_instances([file])):
        raise damaged()
    return instances[0]


def _pixel_span(instance: Instance) -> tuple[int, int]:
    """Where in the file the pixels start and end. The end is 0 if they are compressed."""
    if instance.syntax == DeflatedExplicitVRLittleEndian:
        return instance.start, 0
    start = instance.start + instance.pixel_offset
    return start, 0 if instance.pixel_length == UNDEFINED_LENGTH else start + instance.pixel_length


def _contents(dataset: Dataset) -> Iterator[bytes]:
    """The tags and values of the standard attributes, as every little-endian encoding writes them."""
    for tag, element in list(dataset.items()):
        number = int(tag)
        if number & 0x10000 or not number & 0xFFFF:  # private, or a group's length
            continue
        yield number.to_bytes(4)
        if number in _SEQUENCES:
            with suppress(Exception):  # a broken sequence is for the reader to judge
                for item in dataset[tag].value:
                    yield from _contents(item)
        else:
            value = element.value or b""
            yield value.rstrip(b" \0") if isinstance(value, bytes) else str(value).encode()
