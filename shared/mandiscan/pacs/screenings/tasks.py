"""The sweeper's tasks for a running screening: one searches, and each of the others fetches.

Each works for a short turn, on one connection, and says when it wants the next.
"""

import logging
import math
import time

from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases.uploads import admit
from mandiscan.jobs import queues
from mandiscan.network.attempts import AttemptFailed, Unreachable
from mandiscan.pacs.archives.archive import Misconfigured
from mandiscan.pacs.archives.connecting import connected
from mandiscan.pacs.screenings import fetching, listing, state
from mandiscan.pacs.screenings.control import SEARCHER
from mandiscan.pacs.screenings.state import ScreeningRecord, StudyPlan
from mandiscan.pacs.sources import SOURCES
from mandiscan.runtime.logs import fields

log = logging.getLogger(__name__)

TURN_S = 5
SEARCH_WITHIN_S = 180
FETCH_WITHIN_S = 900  # a scan of 1 GB, at 10 Mbit/s
IDLE_S = 0.2
NO_ROOM_S = 10
# Analyses that may wait: enough to keep the workers busy, and few enough that a pause soon takes effect.
BACKLOG = 16
# A screening stops well before today's studies would be refused: at this many times the disk's reserve,
# and at this share of Redis's memory.
DISK_RESERVES, MEMORY_SHARE = 4, 0.8
LONGEST_WAIT_S = 60
# Failures in a row that end a screening: soon if the archive has never answered, or else after a day or two.
SETBACKS_AT_FIRST, SETBACKS_LATER = 3, 4000


def run(store: Store, key: str) -> float | None:
    id, _, job = key.partition(":")
    if not (record := _running(store, id)):
        return None
    try:
        return _search(store, record) if job == SEARCHER else _fetch(store, record, int(job))
    except AttemptFailed as failure:
        log.warning("archive failed", extra=fields(screening=id, reason=str(failure)))
        return _note_setback(store, record, failure)
    except Unavailable as problem:
        store.redis.hset(record.key("counts"), "error", problem.detail)
        return NO_ROOM_S


def _running(store: Store, id: str) -> ScreeningRecord | None:
    record = state.read(store, id)
    return record if record and record.status == "running" else None


def _search(store: Store, record: ScreeningRecord) -> float | None:
    store.check_memory(MEMORY_SHARE)
    until = time.monotonic() + TURN_S
    try:
        with connected(store, record.clinic, record.request.source, SEARCH_WITHIN_S) as archive:
            while time.monotonic() < until and _running(store, record.id):
                if not listing.step(store, record, archive):
                    return None
    except Unreachable:
        listed = store.redis.lindex(record.key("listed"), 0)
        if not (listed and state.read_count(store, record, "setbacks")):  # the first time may be chance
            raise
        _check_archive_answers(store, record, listed)
        listing.leave_to_fetcher(store, record, listed)
    return 0


def _fetch(store: Store, record: ScreeningRecord, fetcher: int) -> float | None:
    source = SOURCES.get(store, record.clinic).get(record.request.source)
    is_spare = source is not None and fetcher >= source.at_once
    if not record.may_fetch or (is_spare and not store.redis.exists(record.key(state.TAKEN[fetcher]))):
        return None
    admit(store, record.clinic, background=not record.scheduled)
    store.check_room(reserve_share=DISK_RESERVES)
    store.check_memory(MEMORY_SHARE)
    until, taken = time.monotonic() + TURN_S, None
    try:
        with connected(store, record.clinic, record.request.source, FETCH_WITHIN_S) as archive:
            while time.monotonic() < until:
                if not (current := _running(store, record.id)) or _finish_if_done(store, current):
                    return None
                if (wait_s := _wait_s(store, current, fetcher)) > TURN_S:
                    return min(wait_s, TURN_S)  # the pace may be changed meanwhile
                if wait_s:
                    time.sleep(wait_s)
                elif taken := fetching.take(store, current, fetcher):
                    fetching.fetch(store, current, archive, taken)
                    taken = None
                    if is_spare:
                        break
    except AttemptFailed as failure:
        if not taken or isinstance(failure, Misconfigured):
            raise
        _check_archive_answers(store, record, taken.stored)
        fetching.note_failure(store, record, taken, str(failure))
    return 0


def _wait_s(store: Store, record: ScreeningRecord, fetcher: int) -> float:
    """How long until this fetcher may fetch. With a pace, 0 uses up the present slot."""
    ask = store.redis.pipeline(transaction=False)
    ask.exists(record.key("todo"), record.key(state.TAKEN[fetcher])).hlen(record.key("analysing"))
    has_work, analysing = ask.execute()
    if not has_work or analysing >= BACKLOG or queues.depth(store, lane=queues.lane_of(record.clinic)):
        return IDLE_S
    if not (per_hour := record.request.per_hour):
        return 0
    if store.redis.set(record.key("pace"), 1, nx=True, px=math.ceil(3_600_000 / per_hour)):
        return 0
    return float(max(store.redis.pttl(record.key("pace")), 1) / 1000)


def _check_archive_answers(store: Store, record: ScreeningRecord, study: str) -> None:
    """An archive that is down must not use up the attempts of every study."""
    uid = StudyPlan.model_validate_json(study).uid
    with connected(store, record.clinic, record.request.source, SEARCH_WITHIN_S) as archive:
        archive.find("STUDY", {"StudyInstanceUID": uid}, 1)


def _note_setback(store: Store, record: ScreeningRecord, failure: AttemptFailed) -> float | None:
    def body(tx: Transaction) -> float | None:
        if not (current := state.load(tx, record.id)) or current.status != "running":
            return None
        setbacks = state.read_count(store, record, "setbacks") + 1
        most = SETBACKS_LATER if state.read_count(store, record, "answers") else SETBACKS_AT_FIRST
        if isinstance(failure, Misconfigured) or setbacks >= most:
            state.end(tx, current, "failed", str(failure))
            return None
        tx.write.hset(record.key("counts"), mapping={"setbacks": setbacks, "error": str(failure)})
        return float(min(store.settings.delivery_backoff_s * 1.3 ** min(setbacks - 1, 50), LONGEST_WAIT_S))

    return transact(store, body)


def _finish_if_done(store: Store, record: ScreeningRecord) -> bool:
    left = [record.key(part) for part in ("todo", *state.TAKEN, "analysing")]
    if not record.counted or store.redis.exists(*left):
        return False

    def body(tx: Transaction) -> None:
        current = state.load(tx, record.id)
        if not (current and current.status == "running" and current.counted) or store.redis.exists(*left):
            return
        failure = store.redis.lindex(record.key("failed"), 0)
        if failure and not state.read_count(store, record, "fetched"):
            state.end(tx, current, "failed", StudyPlan.model_validate_json(failure).failure)
            return
        if current.scheduled:
            current.checked_until = current.created_at.date()
        else:
            tx.write.delete(record.key("seen"))
        state.end(tx, current, "finished")

    transact(store, body)
    return True
