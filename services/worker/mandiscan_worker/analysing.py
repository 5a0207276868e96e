"""One attempt at one analysis."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial

from celery.exceptions import SoftTimeLimitExceeded
from redis import RedisError

from mandiscan.analysis import examine
from mandiscan.backend import metrics
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import attempts, corrections, records, report_files, subjects
from mandiscan.cases.calibration import saved_scales
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.classifiers.model import Model
from mandiscan.clinics import models
from mandiscan.judging.edited import by_hand_alone
from mandiscan.judging.judge import judge_again
from mandiscan.pacs.archives.originals import local_paths
from mandiscan.pacs.hooks import on_change
from mandiscan.reading import read_header
from mandiscan.reading.images import Radiograph, Volume, digest_of
from mandiscan.runtime.logs import fields
from mandiscan.schemas.analysis import Progress
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan_worker import reviewers_edits, samples
from mandiscan_worker.failures import OUR_FAULT, caused_by, failure_of

log = logging.getLogger(__name__)

# How often progress is shown and the lease renewed. A panoramic ends before the first time.
BEAT_S = 0.4
STORAGE_PAUSE_S = 1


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
            self._prepare_viewer()
        except Abandoned:
            log.info("attempt abandoned", extra=fields(analysis=self.record.id))
        except ValueError:  # from pydantic: what was found cannot be stored
            log.exception("outcome not stored", extra=fields(analysis=self.record.id))
            attempts.while_owned(self.store, self.record, _end_as_our_fault)
        finally:
            self.done.set()
            beat.join()

    def _prepare_viewer(self) -> None:
        """So that the first click on a scan's row does not wait for its axial slices to be drawn."""
        if self.record.evidence and self.record.result:
            # They are then drawn when they are asked for, unless the analysis has been deleted.
            with suppress(RedisError, Unavailable, Refusal):
                for name in ("viewer.json", "slices.jpg"):
                    report_files.stored_or_request(self.store, self.record, name, background=True)

    def _outcome(self) -> attempts.Action:
        try:
            basis = records.read(self.store, self.record.rerun_of) if self.record.rerun_of else None
            if basis and corrections.needs_only_judging(self.record, basis):
                self._judge_again(basis)
            else:
                self._examine(basis)
        except WrongQueue:
            self.record.queue = "cbct"
            return self._give_back
        except Exception as error:
            if isinstance(error, RedisError | Unavailable) and not caused_by(error, FileNotFoundError):
                log.warning("attempt put off", exc_info=True, extra=fields(analysis=self.record.id))
                time.sleep(STORAGE_PAUSE_S)
                return self._give_back
            self.record.result, self.record.error = None, failure_of(error)
        return self._end

    def _examine(self, basis: Record | None) -> None:
        store, record = self.store, self.record
        corrections.check_images_kept(record)
        samples.supply_file(store, record)
        offered = saved_scales.offered_to(store, record)
        with local_paths(self.store, self.record) as paths:
            try:
                found = examine(
                    paths,
                    record.options,
                    units=offered,
                    models=partial(models.choose, store, record.clinic),
                    on_header=self._on_header,
                    on_image=self._on_image,
                    on_progress=self._on_progress,
                )
            except Refusal as refusal:
                record.result = reviewers_edits.measure_refused(store, record, paths, offered, refusal)
                saved_scales.conclude(store, record, offered)
                return
        record.result, record.patient, record.study = found.result, found.header.patient, found.header.study
        saved_scales.conclude(store, record, offered)
        reviewers_edits.apply_after_measuring(store, record, basis)
        self._keep_evidence(found.evidence)

    def _judge_again(self, basis: Record) -> None:
        store, record = self.store, self.record
        assert basis.result
        if record.origin is None and record.images_kept:  # 0.1.0 stored none
            with local_paths(self.store, self.record) as paths:
                header = read_header(paths, record.options).overridden_by(record.options)
            record.patient, record.origin = header.patient, header.origin
        found, record.saved_scales = basis.automatic or basis.result, basis.saved_scales
        model = self._model_after(basis, found) if found.kind == "panoramic" else None
        if found.kind == "panoramic" and basis.edits and not basis.automatic:
            record.result = by_hand_alone(found, record.edits, record.patient, model)
        else:
            record.result = judge_again(found, record.patient, model)
            reviewers_edits.apply(record, model)
        if basis.evidence and record.images_kept:
            self._keep_evidence(report_files.stored(store, basis.id, basis.evidence))

    def _model_after(self, basis: Record, result: Result) -> Model | None:
        """A corrected name must not bring in the model that the clinic has activated since."""
        store, record = self.store, self.record
        name, before = record.options.model, result.diagnosis.model.name
        if not (name or basis.options.model) and models.exists(store, record.clinic, before):
            name = before
        return models.choose(store, record.clinic, result.kind, name)

    def _keep_evidence(self, evidence: bytes | None) -> None:
        if evidence:
            self.record.evidence = f"evidence-{self.record.owner}"
            report_files.keep(self.store, self.record, self.record.evidence, evidence)

    def _on_header(self, header: Header) -> None:
        self.record.patient, self.record.study = header.patient, header.study
        self.record.origin = header.origin

    def _on_image(self, image: Radiograph | Volume) -> None:
        self.record.image_digest = digest_of(image)

    def _on_progress(self, stage: str, share: float) -> None:
        if self.lost:
            raise Abandoned
        if stage == "reading" and self.record.queue != "cbct":  # only a scan has this stage
            raise WrongQueue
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
        self._copy(stored, "patient", "study", "image_digest", "saved_scales", "edits")
        self._copy(stored, "result", "automatic", "error", "evidence")
        if self.record.origin:
            subjects.keep_origin(stored, self.record.origin)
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


def analyse(store: Store, queue: str) -> None:
    if record := attempts.claim_next(store, queue):
        Attempt(store, record).run()
