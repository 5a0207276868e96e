"""Links that open one analysis without the clinic's key."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from mandiscan.cases import views
from mandiscan.clinics import links
from mandiscan_api.access import Caller, StoreDep, Visible
from mandiscan_api.problems import documented

router = APIRouter(prefix="/v1/analyses/{id}/links", tags=["Links"])

HOUR_S = 3600
Lifetime = Annotated[int, Query(ge=1, le=links.LONGEST_LIFE_S, description="How long the link works.")]


class Link(BaseModel):
    """The addresses are paths on this server."""

    token: str = Field(description="As `?token=`, opens the analysis and any of its files.")
    expires_at: datetime
    analysis: str
    overlay: str
    report: str
    page: str = Field(description="The result on the clinic page, to look at only.")


@router.post("", status_code=201, responses=documented(404))
def create_link(caller: Caller, record: Visible, store: StoreDep, expires_in_s: Lifetime = HOUR_S) -> Link:
    """Make a link for a browser or an `<img>`. Deleting the analysis or revoking this key ends it early."""
    token, expires_at = links.create(store, caller, record.id, expires_in_s)
    path = f"/v1/analyses/{record.id}"
    return Link(
        token=token,
        expires_at=expires_at,
        analysis=f"{path}?token={token}",
        overlay=f"{path}/overlay.png?token={token}",
        report=f"{path}/report.pdf?token={token}",
        page=f"/#analysis={record.id}&token={token}",
    )


@router.delete("", status_code=204, responses=documented(404))
def end_links(caller: Caller, record: Visible, store: StoreDep) -> None:
    """End every link to this analysis, and to the other revisions of its case."""
    case = views.case_for(store, caller, record.case_id)
    links.end_all(store, caller, [one.id for one in case.revisions] if case else [])
