"""What a PACS may have analysed, and why an instance was not."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel

from mandiscan.clinics import audit
from mandiscan.pacs import skipped
from mandiscan.pacs.skipped import Skipped, SkippedInstance
from mandiscan.pacs.triage import FILTER, Filter
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import Admin, Reader, StoreDep
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1", tags=["PACS"])


class SkippedInstances(BaseModel):
    items: list[SkippedInstance]


@router.get("/filter")
def get_filter(store: StoreDep, caller: Reader) -> Filter:
    """The clinic's limits on what a PACS may have analysed."""
    return FILTER.get(store, caller.clinic)


@router.put("/filter")
def set_filter(store: StoreDep, caller: Admin, wanted: Filter) -> Filter:
    """Limit what is analysed of all that arrives by STOW-RS and C-STORE."""
    FILTER.set(store, caller.clinic, wanted)
    audit.note(store, caller.clinic, caller.id, "set filter")
    return wanted


@router.get("/skipped")
def list_skipped(
    store: StoreDep, caller: Reader, limit: Annotated[int, Query(ge=1, le=skipped.LISTED)] = 100
) -> SkippedInstances:
    """The latest instances that were accepted but not analysed, newest first."""
    return SkippedInstances(items=skipped.latest(store, caller.clinic, limit))


@router.get("/skipped/{instance_uid}", responses=documented(404))
def get_skipped(
    store: StoreDep, caller: Reader, instance_uid: Annotated[str, Path(max_length=64)]
) -> Skipped:
    """Why the instance with this SOP Instance UID was accepted but not analysed."""
    if reason := skipped.find(store, caller.clinic, instance_uid):
        return reason
    raise Problem(
        404,
        ErrorCode.NOT_FOUND,
        f"No instance with this UID was skipped in the last {skipped.KEPT_DAYS} days.",
    )
