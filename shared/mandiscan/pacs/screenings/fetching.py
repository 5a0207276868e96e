"""From a study that is worth fetching to its queued analyses, through the same intake as a forwarded one."""

from dataclasses import dataclass

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases.records import ArchiveLink
from mandiscan.cases.uploads import Upload
from mandiscan.network.attempts import AttemptFailed
from mandiscan.pacs import series
from mandiscan.pacs.archives.archive import Archive
from mandiscan.pacs.arrivals import Arrival
from mandiscan.pacs.screenings import choice, state
from mandiscan.pacs.screenings.state import ScreeningRecord, SeriesPlan, StudyPlan
from mandiscan.pacs.triage import FILTER, Filter
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode

MAX_ATTEMPTS = 3
NOTHING_CAME = (
    "The archive sent fewer instances than it lists. "
    "For C-MOVE, check that it is one of this clinic's MANDISCAN_DICOM_CALLERS."
)


@dataclass(frozen=True)
class Taken:
    """A study that one fetcher is working on. After a crash, that fetcher finds it again."""

    key: str
    stored: str

    def release(self, tx: Transaction) -> bool:
        """False if the screening was cancelled, or another worker has finished the study."""
        tx.watch(self.key)
        if tx.store.redis.lindex(self.key, 0) != self.stored:
            return False
        tx.write.delete(self.key)
        return True


def take(store: Store, record: ScreeningRecord, fetcher: int) -> Taken | None:
    key = record.key(state.TAKEN[fetcher])
    stored = store.redis.lindex(key, 0) or store.redis.lmove(record.key("todo"), key, "LEFT", "RIGHT")
    return Taken(key, stored) if stored else None


def fetch(store: Store, record: ScreeningRecord, archive: Archive, taken: Taken) -> None:
    """A series is analysed only if it came whole. One that did not is tried again later, the rest is not."""
    study, request = StudyPlan.model_validate_json(taken.stored), record.request
    chosen = (
        choice.Choice(study.series) if study.series else choice.choose(store, record.clinic, archive, study)
    )
    link = ArchiveLink(
        source=request.source,
        screening_id=record.id,
        background=not record.scheduled,
        deliver=request.deliver,
        keep_images=request.keep_images,
    )
    sender = series.Sender(clinic=record.clinic, name=record.author, source="archive", archive=link)
    with Upload(store) as upload:
        wanted, arrivals, failure = FILTER.get(store, record.clinic), [], None
        for plan in chosen.series:
            try:
                arrivals += _fetch_series(archive, _Instances(upload, wanted, study.uid), study.uid, plan)
            except AttemptFailed as error:
                # A series of one instance may be a slice of a scan that is then not whole.
                if type(error) is not AttemptFailed or len(chosen.series) > choice.MOST_FILMS:
                    raise
                failure = error
        arrivals = [one for one in arrivals if not one.label or request.includes(one.label.header.patient)]
        upload.sync()

        def body(tx: Transaction) -> None:
            if not taken.release(tx):
                return
            queued = series.take(tx, sender, arrivals, whole=True)
            for analysis in queued:
                tx.write.hset(record.key("analysing"), analysis.id, "" if failure else study.uid)
            if failure:
                _put_back(tx, record, study, str(failure))
                return
            is_known = not queued and (chosen.has_analysed or any(one.form for one in arrivals))
            skipped = not (queued or is_known)
            state.count(
                tx, record, handled=1, already_analysed=int(is_known), skipped=int(skipped), fetched=1
            )

        transact(store, body)


def note_failure(store: Store, record: ScreeningRecord, taken: Taken, reason: str) -> None:
    def body(tx: Transaction) -> None:
        if taken.release(tx):
            _put_back(tx, record, StudyPlan.model_validate_json(taken.stored), reason)

    transact(store, body)


def _put_back(tx: Transaction, record: ScreeningRecord, study: StudyPlan, reason: str) -> None:
    again = study.model_copy(update={"series": None, "attempts": study.attempts + 1, "failure": reason})
    if again.attempts < MAX_ATTEMPTS:
        tx.write.rpush(record.key("todo"), again.model_dump_json())
        tx.write.hset(record.key("counts"), "error", reason)
    else:
        tx.write.rpush(record.key("failed"), again.model_dump_json())
        state.count(tx, record, handled=1, not_fetched=1)


def _fetch_series(
    archive: Archive, instances: "_Instances", study_uid: str, plan: SeriesPlan
) -> list[Arrival]:
    if plan.probe:
        archive.retrieve(instances, study_uid, plan.uid, plan.probe)
        if instances.arrivals and _rules_out_series(instances.arrivals[0]):
            return [one for one in instances.arrivals if one.skipped]
        instances.arrivals.clear()
    for uid in plan.only or [None]:  # type: ignore[list-item]
        archive.retrieve(instances, study_uid, plan.uid, uid)
    if any(one.failure for one in instances.arrivals):
        raise AttemptFailed("The archive sent a file that is damaged, or of another study.")
    if len({one.uid for one in instances.arrivals}) < (len(plan.only) or plan.count or 1):
        raise AttemptFailed(NOTHING_CAME)
    return instances.arrivals


def _rules_out_series(probe: Arrival) -> bool:
    """Most of a hospital's CT is of other parts, or in slices too thick to measure."""
    if probe.skipped:
        return probe.skipped.code != ErrorCode.SCOUT
    return bool(probe.label and ErrorCode.VOXELS_TOO_COARSE in probe.label.skip_on)


class _Instances:
    """Receives one series, within the limits of an upload."""

    def __init__(self, upload: Upload, wanted: Filter, study_uid: str) -> None:
        self.arrivals: list[Arrival] = []
        self._upload, self._wanted, self._study_uid = upload, wanted, study_uid.upper()
        self._settings = upload.store.settings
        self._room = self._settings.max_upload_mb * MB

    def begin(self) -> None:
        if len(self.arrivals) >= self._settings.max_files:
            raise AttemptFailed("The series has more instances than an upload may hold.")
        previous = self.arrivals[-1] if self.arrivals else None
        self.arrivals.append(Arrival(self._upload, self._wanted, self._study_uid, previous))

    def write(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room < 0:
            raise AttemptFailed("The series is larger than an upload may be.")
        self.arrivals[-1].write(data)

    def end(self) -> None:
        self.arrivals[-1].end()
