"""The search: from windows of the archive to the studies that are worth fetching."""

from pydicom import Dataset

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.network.attempts import AttemptFailed, Unreachable
from mandiscan.pacs import triage
from mandiscan.pacs.archives.archive import Answer, Archive, Misconfigured, TooBroad
from mandiscan.pacs.screenings import choice, state, windows
from mandiscan.pacs.screenings.state import ScreeningRecord, StudyPlan
from mandiscan.pacs.screenings.windows import Window
from mandiscan.reading.dicom import tags
from mandiscan.schemas.screening import ScreeningRequest

# A longer answer is cut off and asked for in parts, so that a crash loses little.
MOST_STUDIES, MOST_IN_A_DAY = 1000, 20_000
CHOSEN_AT_ONCE = 8


def step(store: Store, record: ScreeningRecord, archive: Archive) -> bool:
    """Take the search one step further. False once it is over."""
    if listed := store.redis.lrange(record.key("listed"), 0, CHOSEN_AT_ONCE - 1):
        _choose(store, record, archive, listed)
    elif window := store.redis.lindex(record.key("windows"), 0):
        _list(store, record, archive, window)
    else:
        transact(store, lambda tx: _conclude(tx, record.id))
        return False
    return True


def _list(store: Store, record: ScreeningRecord, archive: Archive, stored: str) -> None:
    window = Window.model_validate_json(stored)
    is_one_day = window.first == window.last
    most = MOST_IN_A_DAY if is_one_day else MOST_STUDIES
    try:
        answer = archive.find("STUDY", window.keys, most)
    except TooBroad:
        if is_one_day:
            raise
        answer = Answer({}, is_cut=True)
    # A check looks at a study again once it has grown, or each time if the archive does not say.
    marks = [f"{uid} {_size(record, study)}" for uid, study in answer.matches.items()]
    plans = [_plan(record.request, uid, study) for uid, study in answer.matches.items()]

    def body(tx: Transaction) -> None:
        if not _is_still_first(tx, record, "windows", [stored]):
            return
        seen_at = store.redis.zmscore(record.key("seen"), marks) if marks else []
        new = [plan for plan, at in zip(plans, seen_at, strict=True) if at is None]
        tx.write.lpop(record.key("windows"))
        _ask_again_if_capped(tx, record, window, answer, most, has_news=bool(new))
        if marks:
            tx.write.zadd(record.key("seen"), dict.fromkeys(marks, tx.now))
        if wanted := [plan.model_dump_json() for plan in new if plan]:
            tx.write.rpush(record.key("listed"), *wanted)
        state.count(tx, record, searched=len(new), answers=1)

    transact(store, body)


def _ask_again_if_capped(
    tx: Transaction, record: ScreeningRecord, window: Window, answer: Answer, most: int, *, has_news: bool
) -> None:
    studies = list(answer.matches.values())
    longest, marks_caps, hides_caps = (
        state.read_count(tx.store, record, name) for name in ("longest", "marks_caps", "hides_caps")
    )
    # News in a part of an answer that seemed whole shows a silent cap.
    hides_caps = hides_caps or (window.seemed_whole and has_news)
    marks_caps = marks_caps or (answer.is_cut and 0 < len(studies) < most)
    learnt = {
        "longest": max(longest, len(studies)),
        "marks_caps": int(marks_caps),
        "hides_caps": int(hides_caps),
    }
    tx.write.hset(record.key("counts"), mapping=learnt)
    if not (answer.is_cut or (not marks_caps and len(studies) >= max(longest, 1))):
        return
    is_capped = bool(answer.is_cut or hides_caps)
    if parts := windows.split(window, studies, is_capped=is_capped):
        parts = [part.model_copy(update={"seemed_whole": not answer.is_cut}) for part in reversed(parts)]
        tx.write.lpush(record.key("windows"), *(part.model_dump_json() for part in parts))
    elif is_capped:
        days = window.first if window.first == window.last else f"{window.first} to {window.last}"
        tx.write.sadd(record.key("incomplete"), str(days))


def _size(record: ScreeningRecord, study: Dataset) -> str:
    if not record.scheduled:
        return ""
    return tags.code(study, "NumberOfStudyRelatedInstances") or record.created_at.isoformat()


def _plan(request: ScreeningRequest, uid: str, study: Dataset) -> StudyPlan | None:
    day = windows.day_of(study)
    if day and not (request.date_from or day) <= day <= (request.date_to or day):
        return None
    if not (choice.may_hold_ours(study) and request.includes(tags.header_of(study).patient)):
        return None
    series_count = int(tags.positive(study, "NumberOfStudyRelatedSeries") or 0)
    return StudyPlan(uid=uid, series_count=series_count, said=triage.described_as(study))


def _choose(store: Store, record: ScreeningRecord, archive: Archive, listed: list[str]) -> None:
    todo: list[str] = []
    analysed = 0
    for number, study in enumerate(map(StudyPlan.model_validate_json, listed)):
        try:
            chosen = choice.choose(store, record.clinic, archive, study)
        except (Unreachable, Misconfigured):
            if number:  # so that the study that it failed on is the first
                _pass_on(store, record, listed[:number], todo, analysed)
            raise
        except AttemptFailed:  # its fetcher tries again, and reports it
            todo.append(study.model_dump_json())
            continue
        if chosen.series:
            study.series = chosen.series
            todo.append(study.model_dump_json())
        else:
            analysed += chosen.has_analysed
    _pass_on(store, record, listed, todo, analysed)


def leave_to_fetcher(store: Store, record: ScreeningRecord, listed: str) -> None:
    """A study that no query can be made of must not hold up the search."""
    _pass_on(store, record, [listed], [listed], 0)


def _pass_on(
    store: Store, record: ScreeningRecord, listed: list[str], todo: list[str], analysed: int
) -> None:
    def body(tx: Transaction) -> None:
        if not _is_still_first(tx, record, "listed", listed):
            return
        tx.write.ltrim(record.key("listed"), len(listed), -1)
        if todo:
            tx.write.rpush(record.key("todo"), *todo)
        state.count(tx, record, found=len(todo) + analysed, handled=analysed, already_analysed=analysed)

    transact(store, body)


def _is_still_first(tx: Transaction, record: ScreeningRecord, part: str, items: list[str]) -> bool:
    """Not if the screening was cancelled, or if a worker that was given up for dead has taken the step."""
    tx.watch(record.key(part))
    return bool(tx.store.redis.lrange(record.key(part), 0, len(items) - 1) == items)


def _conclude(tx: Transaction, id: str) -> None:
    if (record := state.load(tx, id)) and record.status == "running":
        record.counted = True
        if not record.may_fetch:
            record.status = "paused"
        state.save(tx, record)
