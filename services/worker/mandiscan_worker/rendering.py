"""Which function makes which report, and from what."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from mandiscan.backend.store import Store, Unavailable
from mandiscan.cases import records, report_files
from mandiscan.cases.attempts import WORKER_LOST
from mandiscan.cases.records import Record
from mandiscan.jobs import queues
from mandiscan.pacs.archives.originals import local_paths
from mandiscan.reading import read
from mandiscan.reading.images import Radiograph, Volume
from mandiscan.reports import cbct_lines, cbct_mask, cbct_overlay, cbct_viewer, panoramic_overlay
from mandiscan.reports.cbct_dismissal import without_regions
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.panoramic import PanoramicResult
from mandiscan_worker import documents
from mandiscan_worker.failures import OUR_FAULT, TOO_BIG, TOO_SLOW, failure_of

# Files that harmed an analysis are not opened again for a picture.
HARMFUL = (WORKER_LOST.code, TOO_SLOW.code, TOO_BIG.code)


class Material:
    """What reports are made from. Each part is fetched when it is first needed."""

    def __init__(self, store: Store, record: Record, stack: ExitStack) -> None:
        self.store, self.record, self._stack = store, record, stack

    @cached_property
    def paths(self) -> list[Path]:
        self._check_kept()
        return self._stack.enter_context(local_paths(self.store, self.record))

    @cached_property
    def image(self) -> Radiograph | Volume:
        if self.record.error and self.record.error.code in HARMFUL:
            raise report_files.no_such_report()
        return read(self.paths, self.record.options)

    @cached_property
    def evidence(self) -> bytes:
        self._check_kept()
        evidence = self.record.evidence and report_files.stored(
            self.store, self.record.id, self.record.evidence
        )
        if not evidence:
            raise report_files.no_such_report()
        dismissed = self.record.edits.dismissed_regions
        return without_regions(evidence, dismissed) if dismissed else evidence

    def report(self, name: str) -> bytes:
        stored_as = report_files.stored_name(self.record, name)
        if kept := report_files.stored(self.store, self.record.id, stored_as):
            return kept
        for pattern, renderer in RENDERERS.items():
            if match := re.fullmatch(pattern, name):
                data = renderer(self, *match.groups())
                report_files.keep(self.store, self.record, stored_as, data)
                return data
        raise report_files.no_such_report()

    def _check_kept(self) -> None:
        if not self.record.images_kept:
            raise Refusal(
                ErrorCode.IMAGES_EXPIRED, "The images were erased when their retention time passed."
            )


def _of_scan(draw: Callable[[bytes, CbctResult], bytes]) -> Callable[[Material], bytes]:
    def render(material: Material) -> bytes:
        if not isinstance(material.record.result, CbctResult):
            raise report_files.no_such_report()
        return draw(material.evidence, material.record.result)

    return render


def _radiograph(material: Material) -> Radiograph:
    if isinstance(material.record.result, CbctResult) or not isinstance(material.image, Radiograph):
        raise report_files.no_such_report()
    return material.image


def _overlay(material: Material) -> bytes:
    if isinstance(material.record.result, PanoramicResult):
        return panoramic_overlay.draw_overlay(_radiograph(material), material.record.result)
    return _of_scan(cbct_overlay.draw_overlay)(material)


RENDERERS: dict[str, Callable[..., bytes]] = {
    r"overlay\.png": _overlay,
    r"preview\.jpg": lambda material: panoramic_overlay.draw_preview(_radiograph(material)),
    r"report\.pdf": documents.pdf,
    r"sr\.dcm": documents.structured_report,
    r"overlay\.dcm": documents.secondary_capture,
    r"report\.dcm": documents.encapsulated_pdf,
    r"lines\.csv": _of_scan(cbct_lines.write_lines),
    r"slices\.jpg": _of_scan(cbct_viewer.draw_slices),
    r"arch\.jpg": _of_scan(cbct_viewer.draw_arches),
    r"viewer\.json": _of_scan(cbct_viewer.describe_viewer),
    r"sections\.jpg": _of_scan(cbct_viewer.draw_sections),
    r"panorama\.jpg": _of_scan(cbct_viewer.draw_panorama),
    r"sections\.json": _of_scan(cbct_viewer.write_sections),
    r"mask\.nii\.gz": _of_scan(cbct_mask.write_mask),
    r"seg\.dcm": documents.segmentation,
}


def render(store: Store, queue: str) -> None:
    if job := queues.take(store, queue):
        _render(store, *job.id.split("/"))


def _render(store: Store, id: str, name: str) -> None:
    """Put a report in storage, and tell those who wait for it how that went."""
    problem: Refusal | Unavailable | None = None
    try:
        record = records.read(store, id)
        if record is None or not record.ended:
            raise report_files.no_such_report()
        record, wanted = report_files.asked_for(record, name)
        with ExitStack() as stack:
            Material(store, record, stack).report(wanted)
    except Unavailable as error:
        problem = error
    except Exception as error:
        failure = failure_of(error)
        problem = (Unavailable if failure is OUR_FAULT else Refusal)(ErrorCode(failure.code), failure.detail)
    report_files.announce(store, id, name, problem)
