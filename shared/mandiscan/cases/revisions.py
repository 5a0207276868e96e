"""Which revision of a case is current. No other module decides that, or writes the links between revisions.

The current revision is the last that was adopted. New images are adopted as they arrive. A correction is
adopted when it ends, if it is fit to replace what stands.
"""

from datetime import UTC, datetime

from mandiscan.cases import cautions, changes
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import header_of
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.withdrawal import Withdrawal


class NotCurrent(Refusal):
    def __init__(self, detail: str, current_id: str) -> None:
        super().__init__(ErrorCode.NOT_CURRENT, detail)
        self.current_id = current_id


def check_ended(record: Record) -> None:
    if not record.ended:
        raise Refusal(ErrorCode.NOT_ENDED, "The analysis has not ended yet. Wait for it, then ask again.")


def check_current(history: History, record: Record) -> None:
    """Raise unless a change made from this revision would lose no other change.

    A try that failed may be corrected further, until something else is adopted.
    """
    current = history.current
    check_ended(record)
    if _adopted_after(history, record):
        raise NotCurrent(f"A newer result replaces this one. Correct analysis {current.id}.", current.id)
    if current.withdrawal:
        raise NotCurrent(f"This result has been withdrawn. {current.withdrawal.detail}", current.id)
    if pending := next((one for one in _after(history, current) if not one.ended), None):
        detail = f"Another correction is being analysed. Wait for analysis {pending.id}, and correct that."
        raise NotCurrent(detail, current.id)


def check_stands(history: History, record: Record) -> None:
    """Raise unless this is the current revision, and no correction of it is on its way."""
    check_current(history, record)
    if not record.current:
        current = history.current
        raise NotCurrent(f"This analysis does not stand. Analysis {current.id} does.", current.id)


def add_images(history: History, record: Record) -> None:
    """Add the first revision, or one of images that were sent again. It is current at once."""
    if history.revisions:
        record.superseded_study_uid = history.current.study.uid
    record.adopted = True
    history.revisions.append(record)
    link(history)


def add_correction(history: History, record: Record, basis: Record) -> None:
    """Add a revision that was made from another. It replaces nothing until it is concluded."""
    check_current(history, basis)
    _derive(record, basis)
    history.revisions.append(record)


def conclude(history: History, record: Record) -> None:
    """Take note that a revision has its outcome."""
    if not (record.adopted or _adopted_after(history, record)):
        may_replace = history.current.stands and _may_replace(record, history.current)
        record.held = may_replace and record.keep_referral and history.current.refers and not record.refers
        record.adopted = may_replace and not record.held
    if basis := history.find(record.rerun_of):
        _derive(record, basis)
    if not record.held:
        history.ended.append(record)
    link(history)


def adopt(history: History, record: Record) -> None:
    """Let a revision stand that was held because it withdraws a referral."""
    check_current(history, record)
    if record.held:
        record.keep_referral = False
        conclude(history, record)
    check_stands(history, record)


def withdraw(history: History, withdrawal: Withdrawal) -> None:
    history.current.withdrawal = withdrawal


def reinstate(history: History, now_s: float) -> None:
    history.current.withdrawal, history.current.reinstated_at = None, datetime.fromtimestamp(now_s, UTC)


def describe(history: History, record: Record, *, are_new_pixels: bool = False) -> None:
    """Say how a revision of images that were sent again differs from the one that it replaces."""
    earlier = history.find(record.supersedes)
    record.changed = changes.of_images(earlier, record, are_new_pixels) if earlier else []


def remove(history: History, record: Record, now_s: float) -> None:
    """Take a revision out. If it was current, the one before stands again, but no wrong patient unseen."""
    history.revisions.remove(record)
    history.removed.append(record)
    history.ended = [one for one in history.ended if one is not record]
    link(history)
    for later in history.revisions:
        if later.rerun_of == record.id:
            _derive(later, history.find(record.rerun_of))
        elif later.id == record.superseded_by and later.source != "rerun":
            describe(history, later)
    if not (record.current and history.revisions):
        return
    revived = history.current
    revived.reinstated_at = datetime.fromtimestamp(now_s, UTC)
    was, now = (header_of(one).as_in_files().patient for one in (revived, record))
    if record.withdrawal:
        revived.withdrawal = record.withdrawal
    elif history.case.pacs_group and was.is_other_than(now):
        revived.withdrawal = Withdrawal.of("correction_deleted", now_s)
    elif revived.patient.is_other_than(record.patient):
        cautions.warn_of_deleted_correction(revived)


def link(history: History) -> None:
    """Set `current`, `supersedes` and `superseded_by` from the order of the revisions that were adopted."""
    revisions = history.revisions
    if revisions and not any(record.adopted for record in revisions):
        max(reversed(revisions), key=lambda record: record.result is not None).adopted = True
    later: Record | None = None
    for record in reversed(revisions):
        record.current, record.supersedes = record.adopted and later is None, None
        record.superseded_by = later.id if later and (record.adopted or record.result) else None
        record.held = record.held and not (record.adopted or later)
        if record.adopted:
            if later:
                later.supersedes = record.id
            later = record


def _may_replace(correction: Record, current: Record) -> bool:
    """What gives no verdict must not hide one."""
    if correction.result is None:
        return current.result is None and correction.patient != current.patient
    return correction.options.method != "paper" or current.options.method == "paper" or not current.result


def _derive(record: Record, basis: Record | None) -> None:
    record.rerun_of = basis.id if basis else None
    record.changed = changes.of_correction(basis, record) if basis else []


def _after(history: History, record: Record) -> list[Record]:
    return history.revisions[history.revisions.index(record) + 1 :]


def _adopted_after(history: History, record: Record) -> bool:
    return any(later.adopted for later in _after(history, record))
