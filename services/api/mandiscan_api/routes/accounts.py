"""The caller, and the clinic's audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from mandiscan.clinics import audit
from mandiscan.clinics.audit import AuditLine
from mandiscan.clinics.principals import Principal
from mandiscan_api.access import Admin, Caller, StoreDep

router = APIRouter(prefix="/v1", tags=["Access"])


class AuditPage(BaseModel):
    items: list[AuditLine]
    next: str | None = Field(description="Send as `cursor` for the next page. Null on the last.")


@router.get("/me")
async def get_own_key(caller: Caller) -> Principal:
    """The caller's id, clinic and role."""
    return caller


@router.get("/audit")
def get_audit_trail(
    caller: Admin,
    store: StoreDep,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[1-9][0-9]{0,15}-[0-9]{1,15}$")] = None,
) -> AuditPage:
    """Who sent, read or deleted what, newest first. A read that is repeated within a minute has one line."""
    lines = audit.lines(store, caller.clinic, limit + 1, cursor)
    return AuditPage(items=lines[:limit], next=lines[limit - 1].id if len(lines) > limit else None)
