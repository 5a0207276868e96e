"""X-ray units: a panoramic's scale, given once instead of with every upload."""

from typing import Annotated

from fastapi import APIRouter, Query

from mandiscan.backend.store import Store
from mandiscan.cases import seen_units, summaries
from mandiscan.cases.calibration.census import Census
from mandiscan.cases.calibration.saved_scales import latest_unit
from mandiscan.cases.calibration.settling import settle
from mandiscan.clinics import audit, keys, units
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.saved_units import CalibratedUnit, ClinicUnit, SavedUnit, Settlement, UnitNames, Units
from mandiscan_api.access import Caller, Reader, StoreDep, Submitter
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1/units", tags=["Units"])

MAX_NAMES = 100


def _check_may_change(caller: Principal, unit: ClinicUnit) -> None:
    if caller.only_sender not in (None, unit.key_id):
        detail = "A key with the role submit changes only the units that have its own `key_id`."
        raise Problem(403, ErrorCode.FORBIDDEN, detail)


def _saved(store: Store, clinic: str, unit_id: str) -> SavedUnit:
    if unit := next((unit for unit in units.UNITS.get(store, clinic) if unit.id == unit_id), None):
        return unit
    raise Problem(404, ErrorCode.NOT_FOUND, "There is no such unit.")


@router.get("")
def list_units(caller: Caller, store: StoreDep) -> Units:
    """The clinic's units, with and without a saved scale. The role `submit` sees those of its own uploads."""
    return Census(store, caller).listing()


@router.get("/names")
def list_unit_names(caller: Reader, store: StoreDep) -> UnitNames:
    """The 100 units that have made the most cases. Their ids are those that the filter `unit` takes."""
    return UnitNames(items=seen_units.busiest(store, summaries.read_all(store, caller.clinic), MAX_NAMES))


@router.post("", responses=documented(400, 404, 413))
def save_unit(caller: Submitter, store: StoreDep, unit: ClinicUnit) -> CalibratedUnit:
    """Save a unit's scale, replacing one for the same images.

    It fills in what neither the request nor the DICOM header states, from the next analysis on.
    """
    if unit.key_id not in (None, caller.id):
        _check_may_change(caller, unit)
        if not ((owner := keys.find(store, unit.key_id or "")) and owner.clinic == caller.clinic):
            raise Problem(404, ErrorCode.NO_SUCH_KEY, "The clinic has no key with this `key_id`.")
    if not unit.unit:
        unit = unit.model_copy(update={"key_id": unit.key_id or caller.id})
        if latest := latest_unit(store, caller.clinic, unit):
            unit = unit.model_copy(update=units.given_to(store, caller.clinic, unit, latest))
    _check_may_change(caller, unit)
    saved = units.save(store, caller.clinic, unit)
    audit.note(store, caller.clinic, caller.id, "saved unit", saved.id)
    return Census(store, caller).calibrated(saved)


@router.post("/{unit_id}/reanalyses", status_code=202, responses=documented(404, 507))
def settle_unit(
    caller: Submitter,
    store: StoreDep,
    unit_id: str,
    all_estimated: Annotated[
        bool, Query(alias="all", description="Also the results that got a verdict with an estimated scale.")
    ] = False,
) -> Settlement:
    """Analyse a unit's waiting results again with its saved scale. Each gets a new revision."""
    return settle(store, caller, _saved(store, caller.clinic, unit_id), all_estimated=all_estimated)


@router.delete("/{unit_id}", status_code=204, responses=documented(404))
def remove_unit(caller: Submitter, store: StoreDep, unit_id: str) -> None:
    """Remove a saved unit. Results that used it stay as they are."""
    _check_may_change(caller, _saved(store, caller.clinic, unit_id))
    units.remove(store, caller.clinic, unit_id)
    audit.note(store, caller.clinic, caller.id, "removed unit", unit_id)
