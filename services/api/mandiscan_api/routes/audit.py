"""The clinic's audit trail."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from mandiscan.cases import audit_search
from mandiscan.clinics import audit
from mandiscan.schemas.access import AuditFilter, AuditPage, AuditSearch
from mandiscan_api.access import Admin, StoreDep

router = APIRouter(prefix="/v1", tags=["Access"])


@router.get("/audit")
def get_audit_trail(caller: Admin, store: StoreDep, query: Annotated[AuditSearch, Query()]) -> AuditPage:
    """Who did what, and what was refused, newest first. What is repeated within a minute has one line."""
    lines = list(islice(audit_search.find(store, caller.clinic, query, query.cursor), query.limit + 1))
    items = lines[: query.limit]
    return AuditPage(items=items, next=items[-1].id if len(lines) > query.limit else None)


@router.get("/audit.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def export_audit_trail(
    caller: Admin, store: StoreDep, wanted: Annotated[AuditFilter, Query()]
) -> StreamingResponse:
    """Every line that matches, newest first."""
    audit.note(store, caller.clinic, caller.id, "exported audit trail")
    saved_as = {"Content-Disposition": 'attachment; filename="audit.csv"'}
    rows = audit_search.as_csv(audit_search.find(store, caller.clinic, wanted))
    return StreamingResponse(rows, media_type="text/csv", headers=saved_as)
