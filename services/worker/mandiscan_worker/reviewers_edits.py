"""A reviewer's edits, laid over what an attempt has measured."""

from pathlib import Path

from mandiscan.backend.store import Store
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.classifiers.model import Model
from mandiscan.clinics import models
from mandiscan.judging.edited import by_hand_alone, renumbered, with_edits
from mandiscan.panoramic.by_hand import MEASURABLE_AFTER, unmeasured
from mandiscan.reading import read
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.saved_units import SavedUnit
from mandiscan.schemas.units import closest_match


def apply(record: Record, model: Model | None) -> None:
    """The software's result, which the record holds, becomes its `automatic`."""
    if record.edits and (automatic := record.result):
        record.automatic, record.result = (
            automatic,
            with_edits(automatic, record.edits, record.patient, model),
        )


def apply_after_measuring(store: Store, record: Record, basis: Record | None) -> None:
    if not record.edits:
        return
    if not isinstance(record.result, CbctResult):
        apply(record, _model_of(store, record))
        return
    while basis and not basis.result:  # a try that failed
        basis = records.read(store, basis.rerun_of) if basis.rerun_of else None
    if basis and isinstance(before := basis.automatic or basis.result, CbctResult):
        record.edits = renumbered(record.edits, before, record.result)
    apply(record, None)


def measure_refused(
    store: Store, record: Record, paths: list[Path], offered: list[SavedUnit], refusal: Refusal
) -> Result:
    """The result of the reviewer's marks alone. With none that could be used, the refusal stands."""
    can_be_measured = record.edits.has_marks and refusal.code in MEASURABLE_AFTER
    if not (can_be_measured and isinstance(image := read(paths, record.options), Radiograph)):
        raise refusal
    findings = unmeasured(image, record.options, closest_match(offered, record.study.unit), refusal)
    model = _model_of(store, record)
    return by_hand_alone(findings, record.edits, record.patient, model, image.header.origin.sources)


def _model_of(store: Store, record: Record) -> Model | None:
    return models.choose(store, record.clinic, "panoramic", record.options.model)
