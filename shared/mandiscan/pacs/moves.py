"""A PACS's correction that gives the images new UIDs, as Orthanc's modification and merge do.

Such a PACS carries our reports along. A report of ours that comes back under another patient or study, with
the same image beside it, shows that the PACS has moved the image: the first case is withdrawn.
"""

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import histories
from mandiscan.cases.histories import History, Hook
from mandiscan.cases.records import Record, ReportCopy
from mandiscan.cases.subjects import header_of
from mandiscan.pacs import conflicts
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.origin import header_with_origin
from mandiscan.reports.dicom.filing import analysis_named_in
from mandiscan.schemas.header import Header

MAX_COPIES = 30  # of one case's reports


def copy_in(report: Instance) -> ReportCopy | None:
    """Where a report of ours is filed now. An anonymised copy is no correction."""
    id = analysis_named_in(report.dataset)
    if not id or tags.code(report.dataset, "PatientIdentityRemoved") == "YES":
        return None
    return ReportCopy(analysis_id=id, header=header_with_origin(report, [report]))


def note_copy(tx: Transaction, clinic: str, copy: ReportCopy, on_change: Hook) -> None:
    if not (found := histories.load_revision(tx, copy.analysis_id)) or found[1].clinic != clinic:
        return
    history, record = found
    case = history.case
    if not (record.study.uid and not _is_filed_with(record, copy.header)) or copy in case.copies:
        return
    case.copies = [*case.copies, copy][-MAX_COPIES:]
    digest = history.current.image_digest
    for id in list(conflicts.holders(tx, clinic, digest).cases) if digest else []:
        if id != case.id and (target := histories.load(tx, id)):
            _follow_if_moved(tx, history, target, on_change)
    histories.save(tx, history, on_change)


def follow(tx: Transaction, history: History, on_change: Hook) -> None:
    """The copies may have come before the image."""
    case = history.case
    if not (case.pacs_group and case.holder_of and history.current in history.ended):
        return
    for id in list(conflicts.holders(tx, case.clinic, case.holder_of[0]).cases):
        if id != case.id and (source := histories.load(tx, id)):
            _follow_if_moved(tx, source, history, on_change)


def _follow_if_moved(tx: Transaction, source: History, target: History, on_change: Hook) -> None:
    copies = (copy for copy in source.case.copies if not _is_filed_with(source.current, copy.header))
    if target.case.pacs_group and any(_is_filed_with(target.current, copy.header) for copy in copies):
        if not target.current.patient.is_other_than(source.current.patient):
            target.case.follow_up = target.case.follow_up or source.case.follow_up
            histories.save(tx, target, None)
        conflicts.withdraw(tx, source, "corrected_in_pacs", target.current.sender, on_change)


def _is_filed_with(record: Record, header: Header) -> bool:
    own = header_of(record).as_in_files()
    return own.study.uid == header.study.uid and not own.patient.is_other_than(header.patient)
