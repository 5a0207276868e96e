"""Cases and their revisions as Redis keeps them. `views` shows them to clients; `histories` changes them."""

import json
import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from isal import isal_zlib
from pydantic import BaseModel, Field, JsonValue, ValidationError

from mandiscan.backend import keyspace
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.store import Store
from mandiscan.jobs.queues import Job, Queue, lane_of
from mandiscan.schemas.analysis import (
    ENDED,
    ChangedOption,
    Delivery,
    Progress,
    Source,
    Status,
    accepted_options,
)
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.edits import Edits
from mandiscan.schemas.follow_up import FollowUpFacts
from mandiscan.schemas.header import Header, Origin, Patient, SourceSeries, Study
from mandiscan.schemas.options import Kind, Options
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.review import Review
from mandiscan.schemas.saved_units import SavedUnit
from mandiscan.schemas.withdrawal import Withdrawal

UNREADABLE_RESULT = Failure(
    code=ErrorCode.INTERNAL_ERROR,
    detail="This release cannot read the stored result. Analyse the images again, or tell the administrator.",
)


class ArchiveLink(BaseModel, frozen=True):
    """The source that images were fetched from, and what the screening that fetched them asked for."""

    source: str
    screening_id: str
    background: bool = True
    deliver: bool = False
    keep_images: bool = False


class Record(BaseModel):
    """One revision. A field that `Analysis` also has means the same there."""

    version: Literal[2] = 2
    id: str
    case_id: str
    clinic: str
    created_at: datetime

    # What was sent
    source: Source = "rest"
    sender: str  # the id of the principal that sent the images
    author: str | None = None  # the id of the principal that made this revision from another
    reference: str | None = None
    file_name: str | None = None
    file_count: int = 0
    files: list[StoredFile] = []
    images_kept: bool = True
    archive: ArchiveLink | None = None  # with this, kept images may have no files: they are fetched again
    options: Options = Options()
    edits: Edits = Edits()
    keep_referral: bool = False  # it is to be held if it would withdraw one
    # The saved scale that it is measured under, if any. None stands for the clinic's present ones.
    saved_scales: list[SavedUnit] | None = None
    idempotency: str | None = None  # the Redis key that leads a retry here
    sample: Kind | None = None  # the images are the built-in sample, which a worker draws
    incomplete: bool = False  # some slices are known not to have arrived
    skip_on: tuple[str, ...] = ()  # the refusal codes after which it is skipped, and not reported on

    # The job
    status: Status = "queued"
    queue: Queue = "panoramic"
    background: bool = False  # it waits behind all else, and so do its deliveries
    attempts: int = 0
    owner: str | None = None  # the token of the one attempt that may write the outcome
    progress: Progress | None = None

    # The outcome
    ended_at: datetime | None = None
    patient: Patient = Patient()
    study: Study = Study()
    origin: Origin | None = None  # read and written through `subjects`
    image_digest: str | None = None  # of the decoded pixels
    result: Result | None = None
    automatic: Result | None = None
    error: Failure | None = None
    review: Review | None = None
    earlier_reviews: list[Review] = []  # oldest first
    edition: int = 0  # of its reports: each review makes new ones, with new DICOM UIDs
    evidence: str | None = None  # the name of a file in `reports_folder`

    # Its place in the case, which only `revisions` writes
    adopted: bool = False  # it has been the current revision
    current: bool = False  # the last that was adopted, even if it has been withdrawn
    withdrawal: Withdrawal | None = None
    reinstated_at: datetime | None = None  # when it came to stand again
    held: bool = False
    rerun_of: str | None = None
    changed: list[ChangedOption] = []
    supersedes: str | None = None
    superseded_by: str | None = None
    superseded_study_uid: str | None = None  # the study in which the replaced reports were filed

    unreadable: dict[str, JsonValue] = {}  # stored values that this release does not accept, kept whole

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def stands(self) -> bool:
        return self.current and not self.withdrawal

    @property
    def reviews(self) -> list[Review]:
        return [*self.earlier_reviews, self.review] if self.review else []

    def at_edition(self, edition: int) -> "Record":
        """With the reviews that it had then."""
        made = [one for one in self.reviews if one.edition <= edition]
        then = {"edition": edition, "earlier_reviews": made[:-1], "review": made[-1] if made else None}
        return self.model_copy(update=then)

    @property
    def confirmed(self) -> bool:
        return self.review is not None and self.review.decision == "confirmed"

    @property
    def rejected(self) -> bool:
        return self.review is not None and self.review.decision == "rejected"

    @property
    def refers(self) -> bool:
        return self.result is not None and self.result.diagnosis.refer and not self.rejected

    @property
    def day(self) -> str:
        """The study's date, or else the UTC day on which it arrived."""
        return self.study.date or self.created_at.date().isoformat()

    @property
    def job(self) -> Job:
        return Job(self.queue, lane_of(self.clinic, background=self.background), self.id)

    @property
    def is_scan(self) -> bool:
        """With no result, as far as its files showed."""
        return (self.result.kind if self.result else self.queue) == "cbct"

    @property
    def reports_folder(self) -> str:
        return f"reports/{self.id}"


class CaseDelivery(Delivery):
    analysis_id: str
    edition: int = 0  # of the reports that `state` and `sent` are about
    # Each edition and report that may be at the destination, and has not been taken back
    filed: list[tuple[int, str]] = Field(default_factory=list)


class ReportCopy(BaseModel):
    """A report of ours that a PACS has filed under another patient or study."""

    analysis_id: str
    header: Header

    @property
    def reports(self) -> list[SourceSeries]:
        return self.header.origin.sources


class Recall(BaseModel):
    """A deleted revision that a health record may still show. It is kept only until that is put right."""

    destination: str
    record: Record
    deleted_at: datetime


class FollowUpRecord(FollowUpFacts):
    patient_id_digest: int  # of the patient that the case had when this was recorded
    issuer_digest: int = 0  # and of who gave that ID


class CaseRecord(BaseModel):
    """What belongs to a radiograph or scan, whichever of its revisions stands."""

    version: Literal[1] = 1
    id: str
    clinic: str
    revision_ids: list[str] = []  # oldest first
    pacs_group: str | None = None  # the series or film whose later instances revise this case
    conflicts: list[str] = []
    holder_of: tuple[str, int] | None = None  # the image and the patient under which it is compared
    copies: list[ReportCopy] = []
    deliveries: list[CaseDelivery] = []
    recalls: list[Recall] = []
    follow_up: FollowUpRecord | None = None
    from_archive: bool = False  # a screening fetched it
    has_later_image: bool = False  # of an archive's referral: the patient has a later verdict


def new_id() -> str:
    """Ids sort by time, so the index needs no other order."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def encode(text: str) -> bytes:
    """A record's JSON, for Redis."""
    return isal_zlib.compress(text.encode(), 1)  # results live in Redis's memory, and are mostly digits


def decode(stored: bytes) -> Record:
    text = isal_zlib.decompress(stored)
    try:
        return Record.model_validate_json(text)
    except ValidationError:
        return from_fields(json.loads(text))


def from_fields(fields: dict[str, Any]) -> Record:
    """A record whose options or result are not valid today can still be listed and deleted."""
    try:
        return Record.model_validate(fields)
    except ValidationError as error:
        refused = {str(fault["loc"][0]) for fault in error.errors()} & {"options", "result", "automatic"}
    mended = fields | {"unreadable": fields.get("unreadable", {}) | {name: fields[name] for name in refused}}
    if "options" in refused:
        mended["options"] = accepted_options(fields["options"])
    if refused & {"result", "automatic"}:
        mended |= {"result": None, "automatic": None, "error": UNREADABLE_RESULT, "status": "failed"}
    return Record.model_validate(mended)


def read_stored(store: Store, keys: Sequence[str]) -> list[bytes]:
    """The values of those keys that exist."""
    found = store.redis_bytes.mget(keys) if keys else []
    return [stored for stored in found if stored]


def read_many(store: Store, ids: Sequence[str]) -> list[Record]:
    return [decode(stored) for stored in read_stored(store, [keyspace.analysis(id) for id in ids])]


def read(store: Store, id: str) -> Record | None:
    return next(iter(read_many(store, [id])), None)


def read_cases(store: Store, ids: Sequence[str]) -> list[CaseRecord]:
    found = read_stored(store, [keyspace.case(id) for id in ids])
    return [CaseRecord.model_validate_json(stored) for stored in found]


def read_case(store: Store, id: str) -> CaseRecord | None:
    return next(iter(read_cases(store, [id])), None)
