"""One attempt at one analysis."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial

from celery.exceptions import SoftTimeLimitExceeded
from redis import RedisError

from mandiscan.analysis import examine
from mandiscan.backend import metrics
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import attempts, report_files
from mandiscan.cases.calibration import saved_scales
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.clinics import models
from mandiscan.pacs.hooks import on_change
from mandiscan.runtime.logs import fields
from mandiscan.schemas.analysis import Progress
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.results.findings import Failure
from mandiscan_worker import samples

log = logging.getLogger(__name__)

# How often progress is shown and the lease renewed. A panoramic ends before the first time.
BEAT_S = 0.4
STORAGE_PAUSE_S = 1
OPENCV_OUT_OF_MEMORY = "(-4:Insufficient memory)"
TOO_SLOW = Failure(
    code=ErrorCode.TIME_LIMIT,
    detail="The file took longer to analyse than this server allows. It may be damaged: export it again.",
)
TOO_BIG = Failure(
    code=ErrorCode.MEMORY_LIMIT,
    detail="The file needs more memory than this server allows. Export a smaller field or coarser voxels.",
)
OUR_FAULT = Failure(
    code=ErrorCode.INTERNAL_ERROR,
    detail="The analysis failed through a fault of ours. Tell the administrator.",
)


class Abandoned(BaseException):
    """The analysis was deleted or given to another worker. Not an Exception: a reader would swallow that."""


class WrongQueue(BaseException):
    """A small single file turned out to be a scan, and must not keep panoramics waiting."""


class Attempt:
    """Fills in its own copy of the record, and passes what it learns to the stored one while it owns that."""

    def __init__(self, store: Store, record: Record) -> None:
        self.store, self.record = store, record
        self.stage_starts = {"reading": time.perf_counter()}
        self.lost = False
        self.done = threading.Event()

    def run(self) -> None:
        beat = threading.Thread(target=self._beat, daemon=True)
        beat.start()
        try:
            self._settle(self._outcome())
        except Abandoned:
            log.info("attempt abandoned", extra=fields(analysis=self.record.id))
        except ValueError:  # from pydantic: what was found cannot be stored
            log.exception("outcome not stored", extra=fields(analysis=self.record.id))
            attempts.while_owned(self.store, self.record, _end_as_our_fault)
        finally:
            self.done.set()
            beat.join()

    def _outcome(self) -> attempts.Action:
        try:
            self._examine()
        except WrongQueue:
            self.record.queue = "cbct"
            return self._give_back
        except Exception as error:
            if isinstance(error, RedisError | Unavailable) and not _caused_by(error, FileNotFoundError):
                log.warning("attempt put off", exc_info=True, extra=fields(analysis=self.record.id))
                time.sleep(STORAGE_PAUSE_S)
                return self._give_back
            self.record.result, self.record.error = None, failure_of(error)
        return self._end

    def _examine(self) -> None:
        store, record = self.store, self.record
        samples.supply_file(store, record)
        offered = saved_scales.offered_to(store, record)
        with ExitStack() as stack:
            with storage_faults():
                paths = stack.enter_context(store.storage.local_paths([file.name for file in record.files]))
            found = examine(
                paths,
                record.options,
                units=offered,
                models=partial(models.choose, store, record.clinic),
                on_header=self._on_header,
                on_progress=self._on_progress,
            )
        record.result, record.patient, record.study = found.result, found.header.patient, found.header.study
        saved_scales.conclude(store, record, offered)
        if found.evidence:
            record.evidence = f"evidence-{record.owner}"
            report_files.keep(store, record.id, record.evidence, found.evidence)

    def _on_header(self, header: Header) -> None:
        self.record.patient, self.record.study = header.patient, header.study
        if header.study.modality == "CT" and self.record.queue != "cbct":
            raise WrongQueue

    def _on_progress(self, stage: str, share: float) -> None:
        if self.lost:
            raise Abandoned
        self.stage_starts.setdefault(stage, time.perf_counter())
        self.record.progress = Progress(stage=stage, share=round(share, 3))

    def _beat(self) -> None:
        def renew(tx: Transaction, history: History, stored: Record) -> None:
            self._copy(stored, "patient", "study", "progress")
            attempts.renew(tx, history, stored)

        while not self.lost and not self.done.wait(BEAT_S):
            with suppress(RedisError, Unavailable):
                self.lost = not attempts.while_owned(self.store, self.record, renew)

    def _end(self, tx: Transaction, history: History, stored: Record) -> None:
        self._copy(stored, "patient", "study", "result", "error", "evidence", "saved_scales")
        ends = [*self.stage_starts.values(), time.perf_counter()][1:]
        for (stage, start), end in zip(self.stage_starts.items(), ends, strict=True):
            metrics.observe(tx, stored.queue, stage, end - start)
        attempts.end(tx, history, stored, on_change)

    def _give_back(self, tx: Transaction, history: History, stored: Record) -> None:
        self._copy(stored, "patient", "study", "queue")
        stored.attempts -= 1  # the file is not to blame
        attempts.requeue(tx, history, stored)

    def _copy(self, stored: Record, *names: str) -> None:
        for name in names:
            setattr(stored, name, getattr(self.record, name))

    def _settle(self, action: attempts.Action) -> None:
        """Wait for Redis if need be. Nothing is written twice, since the first time clears the token."""
        while True:
            with suppress(RedisError, Unavailable, SoftTimeLimitExceeded):
                if not attempts.while_owned(self.store, self.record, action):
                    raise Abandoned
                return
            time.sleep(BEAT_S)


def _end_as_our_fault(tx: Transaction, history: History, stored: Record) -> None:
    stored.error = OUR_FAULT
    attempts.end(tx, history, stored, on_change)


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__context__)] if error else []


def _caused_by(error: BaseException, kind: type[BaseException]) -> bool:
    return any(isinstance(cause, kind) for cause in _causes(error))


def failure_of(error: Exception) -> Failure:
    # A reader takes any error from a decoder for a damaged file, so look behind its refusal.
    if _caused_by(error, SoftTimeLimitExceeded):
        return TOO_SLOW
    if _caused_by(error, MemoryError) or any(OPENCV_OUT_OF_MEMORY in str(cause) for cause in _causes(error)):
        return TOO_BIG
    if isinstance(error, Refusal):
        return Failure(code=error.code, detail=error.detail)
    log.error("task failed", exc_info=error)
    return OUR_FAULT


def analyse(store: Store, queue: str) -> None:
    if record := attempts.claim_next(store, queue):
        Attempt(store, record).run()
