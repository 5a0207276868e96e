"""Starting, pausing, resuming and cancelling a screening, and a source's scheduled checks."""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from mandiscan.backend import keyspace, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases.records import new_id
from mandiscan.cases.search_days import FIRST_DAY, LAST_DAY
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.pacs.screenings import state
from mandiscan.pacs.screenings.state import ScreeningRecord, StudyPlan
from mandiscan.pacs.screenings.windows import Window
from mandiscan.pacs.sources import MAX_AT_ONCE, SOURCES
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.screening import ScreeningRequest

SEARCHER = "search"  # the other jobs are the fetchers' numbers
JOBS = (SEARCHER, *map(str, range(MAX_AT_ONCE)))
MAX_UNFINISHED = 10
MAX_KEPT = 100
SEEN_KEPT_S = 30 * 86_400  # after a study has left a check's window

Change = Callable[[Transaction, ScreeningRecord], None]


def start(store: Store, principal: Principal, request: ScreeningRequest) -> ScreeningRecord:
    if request.source not in SOURCES.get(store, principal.clinic):
        raise Refusal(ErrorCode.INVALID_REQUEST, "source: The clinic has no source of this name.")

    def body(tx: Transaction) -> ScreeningRecord:
        tx.watch(keyspace.screenings(principal.clinic))
        earlier = [one for one in state.of_clinic(store, principal.clinic) if not one.scheduled]
        if sum(not one.ended_at for one in earlier) >= MAX_UNFINISHED:
            detail = f"A clinic has at most {MAX_UNFINISHED} screenings that run or are paused. Cancel one."
            raise Refusal(ErrorCode.TOO_MANY_SCREENINGS, detail)
        for old in earlier[MAX_KEPT - 1 :]:
            if old.ended_at:
                _erase(tx, old)
        record = ScreeningRecord(
            id=new_id(),
            clinic=principal.clinic,
            author=principal.id,
            request=request,
            created_at=datetime.fromtimestamp(tx.now, UTC),
            may_fetch=not request.count_first,
        )
        _begin(tx, record)
        audit.add(tx, record.clinic, principal.id, "started screening", record.id)
        return record

    return transact(store, body)


def find(store: Store, clinic: str, id: str) -> ScreeningRecord:
    record = state.read(store, id) if id.isascii() and id.isalnum() else None
    if not record or record.clinic != clinic:
        raise Refusal(ErrorCode.NOT_FOUND, "There is no such screening.")
    return record


def change(store: Store, principal: Principal, id: str, apply: Change, action: str) -> ScreeningRecord:
    def body(tx: Transaction) -> ScreeningRecord:
        tx.watch(keyspace.screening(id))
        record = find(store, principal.clinic, id)
        apply(tx, record)
        state.save(tx, record)
        audit.add(tx, record.clinic, principal.id, f"{action} screening", id)
        return record

    return transact(store, body)


def pause(tx: Transaction, record: ScreeningRecord) -> None:
    if record.ended_at:
        raise _ended(record)
    record.status = "paused"


def resume(tx: Transaction, record: ScreeningRecord) -> None:
    """Go on from a pause or a failure. One that has ended tries again the studies that were not fetched."""
    if record.status == "cancelled":
        raise _ended(record)
    if record.ended_at:
        _retry_failed(tx, record)
    if record.counted:  # a count that was paused goes on counting
        record.may_fetch = True
    record.status, record.ended_at = "running", None
    state.count(tx, record)
    _wake(tx, record)


def cancel(tx: Transaction, record: ScreeningRecord) -> None:
    if record.status == "finished":
        raise _ended(record)
    tx.write.delete(*map(record.key, (*state.WORK, "seen")))
    state.end(tx, record, "cancelled")


def set_pace(per_hour: int | None, tx: Transaction, record: ScreeningRecord) -> None:
    record.request.per_hour = per_hour
    tx.write.delete(record.key("pace"))


def schedule_check(tx: Transaction, clinic: str, name: str) -> None:
    """Call this whenever a source is saved or removed."""
    schedule.add(tx, "check", f"{clinic}/{name}")


def check(store: Store, key: str) -> float | None:
    """The sweeper's task. All the checks of a source are one screening, which starts again each time."""
    clinic, _, name = key.partition("/")
    id = hashlib.sha256(key.encode()).hexdigest()[:32]
    source = SOURCES.get(store, clinic).get(name)
    wanted = source.check if source else None

    def body(tx: Transaction) -> None:
        last = state.load(tx, id)
        if not wanted:
            if last:
                _erase(tx, last)
            return
        if last and not last.ended_at:
            return
        now = datetime.fromtimestamp(tx.now, UTC)
        # From the last check that finished, so that no time of being down leaves a gap.
        until = last.checked_until if last and last.checked_until else now.date()
        selection = wanted.model_dump(exclude={"every_minutes", "days_back"})
        request = ScreeningRequest(source=name, date_from=until - timedelta(wanted.days_back), **selection)
        record = ScreeningRecord(
            id=id,
            clinic=clinic,
            author=f"source {name}",
            request=request,
            created_at=now,
            scheduled=True,
            checked_until=until,
        )
        forgotten = [*state.WORK, "counts", "failed", "incomplete", "analysing"]
        if not last or not _missed_nothing(store, last, request):
            forgotten.append("seen")
        tx.write.delete(*map(record.key, forgotten))
        tx.write.zremrangebyscore(record.key("seen"), "-inf", tx.now - SEEN_KEPT_S)
        _begin(tx, record)

    transact(store, body)
    return 60 * wanted.every_minutes if wanted else None


def _missed_nothing(store: Store, last: ScreeningRecord, request: ScreeningRequest) -> bool:
    """Whether the studies that the last check saw need no second look."""
    same = last.request.model_dump(exclude={"date_from"}) == request.model_dump(exclude={"date_from"})
    return same and last.status == "finished" and not store.redis.exists(last.key("failed"))


def _begin(tx: Transaction, record: ScreeningRecord) -> None:
    days = record.request.date_from or FIRST_DAY, record.request.date_to or LAST_DAY
    first, last = (min(max(day, FIRST_DAY), LAST_DAY) for day in days)
    tx.write.rpush(record.key("windows"), Window(first=first, last=last).model_dump_json())
    tx.write.zadd(keyspace.screenings(record.clinic), {record.id: tx.now})
    state.save(tx, record)
    _wake(tx, record)


def _wake(tx: Transaction, record: ScreeningRecord) -> None:
    for job in JOBS:
        schedule.add(tx, "screening", f"{record.id}:{job}", lane=f"{record.clinic}/{record.id}")


def _retry_failed(tx: Transaction, record: ScreeningRecord) -> None:
    failed = [
        StudyPlan.model_validate_json(one) for one in tx.store.redis.lrange(record.key("failed"), 0, -1)
    ]
    for study in failed:
        tx.write.rpush(record.key("todo"), study.model_copy(update={"attempts": 0}).model_dump_json())
    tx.write.delete(record.key("failed"))
    state.count(tx, record, handled=-len(failed), not_fetched=-len(failed))


def _erase(tx: Transaction, record: ScreeningRecord) -> None:
    tx.write.delete(*map(record.key, state.PARTS))
    tx.write.zrem(keyspace.screenings(record.clinic), record.id)


def _ended(record: ScreeningRecord) -> Refusal:
    return Refusal(ErrorCode.SCREENING_ENDED, f"The screening has ended: its status is {record.status}.")
