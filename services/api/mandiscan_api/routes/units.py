"""Saved units: a panoramic's scale, given once instead of with every upload."""

from fastapi import APIRouter
from pydantic import BaseModel

from mandiscan.clinics import audit, keys, units
from mandiscan.clinics.principals import Principal
from mandiscan.clinics.units import UNITS, ClinicUnit, SavedUnit
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Caller, StoreDep, Submitter
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1/units", tags=["Units"])


class Units(BaseModel):
    items: list[SavedUnit]


def _check_may_change(key: Principal, unit: ClinicUnit) -> None:
    if key.only_sender not in (None, unit.key_id):
        detail = "A key with the role submit changes only the units that have its own `key_id`."
        raise Problem(403, ErrorCode.FORBIDDEN, detail)


@router.get("")
def list_units(key: Caller, store: StoreDep) -> Units:
    """The clinic's saved units. A key with the role `submit` sees those that can apply to its uploads."""
    own_only = key.only_sender
    return Units(items=units.for_key(store, key.clinic, key.id) if own_only else UNITS.get(store, key.clinic))


@router.post("", responses=documented(400, 404, 413))
def save_unit(key: Submitter, store: StoreDep, unit: ClinicUnit) -> SavedUnit:
    """Save a unit's scale, replacing one with the same manufacturer, model and key.

    It fills in what neither the request nor the DICOM header states, from the next analysis on.
    """
    if not (unit.manufacturer or unit.model or unit.key_id):
        unit = unit.model_copy(update={"key_id": key.id})
    _check_may_change(key, unit)
    if unit.key_id is not None and not (
        (owner := keys.find(store, unit.key_id)) and owner.clinic == key.clinic
    ):
        raise Problem(404, ErrorCode.NO_SUCH_KEY, "The clinic has no key with this `key_id`.")
    saved = units.save(store, key.clinic, unit)
    audit.note(store, key.clinic, key.id, "saved unit", saved.id)
    return saved


@router.delete("/{unit_id}", status_code=204, responses=documented(404))
def remove_unit(key: Submitter, store: StoreDep, unit_id: str) -> None:
    """Remove a saved unit. Results that used it stay as they are."""
    unit = next((unit for unit in UNITS.get(store, key.clinic) if unit.id == unit_id), None)
    if not unit:
        raise Problem(404, ErrorCode.NOT_FOUND, "There is no such unit.")
    _check_may_change(key, unit)
    units.remove(store, key.clinic, unit_id)
    audit.note(store, key.clinic, key.id, "removed unit", unit_id)
