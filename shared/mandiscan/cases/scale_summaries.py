"""How each panoramic case got its scale, by unit. It names no patient, and is rebuilt with the summaries."""

from collections.abc import Iterator

from pydantic import BaseModel

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.options import Calibration
from mandiscan.schemas.results.findings import ScaleSource
from mandiscan.schemas.units import XrayUnit

LATEST_OF_A_UNIT = 50  # whose jaws judge its scale; more would hide a unit that has been changed
_READ_AT_ONCE = 5000


class ScaleSummary(BaseModel):
    """Of a case's current revision. After any change to these, raise `indexing.VERSION`."""

    case_id: str
    analysis_id: str
    sender: str
    unit: XrayUnit
    images_kept: bool
    inconclusive: bool
    rejected: bool
    mm_per_px: float
    source: ScaleSource
    estimated: bool
    from_saved: bool
    offered: Calibration | None = None  # the saved scale that it was measured under, used or not
    header_spacing_mm: float | None = None
    jaw_size: float | None = None  # only of an adult's jaw that is whole in the picture, and not rejected

    @property
    def from_header(self) -> bool:
        """The header states the whole scale, so a saved one would not be used."""
        return self.source == "dicom" and not self.from_saved


def summarise(record: Record) -> ScaleSummary | None:
    result, unit = record.result, record.study.unit
    if not (result and result.kind == "panoramic" and unit) or record.sample:
        return None
    scale, label = result.scale, result.diagnosis.label
    is_cut = any(warning.code == WarningCode.JAW_CUT_AT_THE_SIDES for warning in result.warnings)
    return ScaleSummary(
        case_id=record.case_id,
        analysis_id=record.id,
        sender=record.sender,
        unit=unit,
        images_kept=record.images_kept,
        inconclusive=label == "inconclusive",
        rejected=record.rejected,
        mm_per_px=scale.mm_per_px,
        source=scale.source,
        estimated=scale.estimated,
        from_saved=scale.unit is not None,
        offered=record.saved_scales[0].calibration if record.saved_scales else None,
        header_spacing_mm=scale.header_spacing_mm,
        jaw_size=None if is_cut or record.rejected or label == "not_applicable" else scale.jaw_size,
    )


def write(tx: Transaction, case: CaseRecord, current: Record) -> None:
    if current.ended or current.supersedes:  # another revision may have been of another unit, or had a result
        erase(tx, case)
    add(tx, case, current)


def add(tx: Transaction, case: CaseRecord, current: Record) -> None:
    if summary := summarise(current):
        latest = keyspace.latest_of_unit(case.clinic, summary.unit.id)
        tx.write.hset(
            keyspace.scale_summaries(case.clinic), case.id, summary.model_dump_json(exclude_none=True)
        )
        tx.write.zadd(latest, {case.id: 0})  # ids sort by time
        tx.write.zremrangebyrank(latest, 0, -LATEST_OF_A_UNIT - 1)


def erase(tx: Transaction, case: CaseRecord) -> None:
    if text := tx.store.redis.hget(keyspace.scale_summaries(case.clinic), case.id):
        tx.write.hdel(keyspace.scale_summaries(case.clinic), case.id)
        unit = ScaleSummary.model_validate_json(text).unit
        tx.write.zrem(keyspace.latest_of_unit(case.clinic, unit.id), case.id)


def read_all(store: Store, clinic: str) -> Iterator[ScaleSummary]:
    """Each of a clinic's measured panoramics once, in no order."""
    texts = dict(store.redis.hscan_iter(keyspace.scale_summaries(clinic), count=_READ_AT_ONCE))
    return map(ScaleSummary.model_validate_json, texts.values())


def latest_of(store: Store, clinic: str, unit_id: str) -> list[ScaleSummary]:
    ids = store.redis.zrange(keyspace.latest_of_unit(clinic, unit_id), 0, -1)
    texts = store.redis.hmget(keyspace.scale_summaries(clinic), ids) if ids else []
    return [ScaleSummary.model_validate_json(text) for text in texts if text]
