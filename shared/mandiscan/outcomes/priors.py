"""A patient's earlier cases, and whether the cortex has changed since."""

from math import hypot
from statistics import fmean

from mandiscan.backend.store import Store
from mandiscan.cases import patients, records, search, views
from mandiscan.cases.records import Record
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.priors import Change, Prior
from mandiscan.schemas.results.panoramic import PanoramicResult

MAX_CASES = 200  # of one patient ID, the last to arrive


def priors_of(store: Store, principal: Principal, record: Record) -> list[Prior]:
    if not (patient := patients.identity(record.patient)):
        return []
    query = search.Search.model_validate({"patient_id": record.patient.id, "limit": MAX_CASES})
    ids, _ = search.find(store, record.clinic, query, principal.only_sender)
    earlier = [
        other
        for other in records.read_many(store, ids)
        if patients.identity(other.patient) == patient
        and other.case_id != record.case_id
        and _place_in_time(other) < _place_in_time(record)
        and bool(other.sample) == bool(record.sample)
    ]
    shown = views.analyses(store, [record, *sorted(earlier, key=_place_in_time, reverse=True)])
    if not shown or shown[0].id != record.id:
        return []  # it has just been erased
    return [
        Prior.model_construct(**dict(prior), change=change_between(prior, shown[0])) for prior in shown[1:]
    ]


def _place_in_time(record: Record) -> tuple[str, str]:
    return record.day, record.case_id  # ids sort by time


def change_between(earlier: Analysis, later: Analysis) -> Change:
    """A difference is real only if it is larger than the two measurements' errors together."""
    was, now = earlier.result, later.result
    if not (isinstance(was, PanoramicResult) and isinstance(now, PanoramicResult)):
        return _not_comparable("Only the widths of two measured panoramics are compared.")
    if obstacle := _obstacle(earlier, later, was, now):
        return _not_comparable(obstacle)
    # The sides of one jaw differ, so a side that only one image shows would pass for a change.
    sides = [side for side in was.sides.measured() if side in now.sides.measured()]
    if not sides:
        return _not_comparable("They were measured on different sides of the jaw.")
    if any(result.sides.measured()[side].indistinct for result in (was, now) for side in sides):
        return _not_comparable("The cortex's inner margin is indistinct, so its width is in doubt.")
    was_mm, now_mm = (fmean(result.sides.measured()[side].mcw_mm for side in sides) for result in (was, now))
    difference_mm = round(now_mm - was_mm, 2)
    thinner, thicker = (now.mcw, was.mcw) if difference_mm < 0 else (was.mcw, now.mcw)
    error_mm = round(hypot(thinner.interval_mm[1] - thinner.mm, thicker.mm - thicker.interval_mm[0]), 2)

    where = f" on the {sides[0]} side" if len(sides) == 1 else ""
    if abs(difference_mm) <= error_mm:
        return Change(
            verdict="within_error",
            difference_mm=difference_mm,
            error_mm=error_mm,
            statement=f"No real change is shown: the difference of {abs(difference_mm):.2f} mm{where} "
            f"is within the two measurements' error of {error_mm:.2f} mm.",
        )
    change = Change(
        verdict="thinner" if difference_mm < 0 else "thicker",
        difference_mm=difference_mm,
        error_mm=error_mm,
        statement="",
    )
    change.statement = (
        f"The cortex is {abs(difference_mm):.2f} mm {change.verdict}{where}, "
        f"which is more than the two measurements' error of {error_mm:.2f} mm."
    )
    if was.provenance.measured_by != now.provenance.measured_by:
        change.statement += " Different releases measured them: analyse the earlier image again to be sure."
    return change


def _obstacle(earlier: Analysis, later: Analysis, was: PanoramicResult, now: PanoramicResult) -> str | None:
    births = {each.patient.birth_date for each in (earlier, later)} - {None}
    sources = {was.scale.source, now.scale.source}
    same_unit = earlier.study.unit is not None and earlier.study.unit == later.study.unit
    if earlier.rejected or later.rejected:
        return "A reviewer has rejected one of the results."
    if len(births) > 1:
        return "The dates of birth differ: check that this is the same patient."
    if "paper" in (was.method, now.method):
        return "The paper's segmentation is too inexact for it."
    if "anatomy" in sources:
        return "The scales cannot be compared: one is only estimated from the size of the jaw."
    # One unit's unknown magnification is the same both times.
    if "assumed_magnification" in sources and not (same_unit and len(sources) == 1):
        return "The scales cannot be compared: the magnification is only assumed for one of the units."
    return None


def _not_comparable(why: str) -> Change:
    return Change(verdict="not_comparable", statement=f"No change can be told. {why}")
