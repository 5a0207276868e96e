"""Archives to fetch from, and the screenings of them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Path, Response

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit
from mandiscan.clinics.principals import Principal
from mandiscan.pacs.screenings import control, state
from mandiscan.pacs.sources import SOURCES, Source
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.screening import SOURCE_NAME, Pace, Screening, ScreeningRequest, Screenings
from mandiscan_api.access import Admin, Reader, StoreDep
from mandiscan_api.hidden_secrets import check_not_hidden, hidden
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1", tags=["Screening"])

MAX_SOURCES = 20
Name = Annotated[str, Path(pattern=SOURCE_NAME)]
Id = Annotated[str, Path(pattern="^[0-9a-f]{32}$", description="The screening's id.")]
Sources = dict[str, Source]


@router.get("/sources")
def list_sources(store: StoreDep, caller: Admin) -> Sources:
    """The sources by name, with asterisks for their secrets."""
    return {name: hidden(one) for name, one in SOURCES.get(store, caller.clinic).items()}


@router.put("/sources/{name}", responses=documented(409))
def set_source(store: StoreDep, caller: Admin, name: Name, source: Annotated[Source, Body()]) -> Source:
    """Add or replace an archive. Screenings that run use it from their next connection."""
    check_not_hidden(source)

    def added(known: Sources) -> Sources:
        if len(known.keys() | {name}) > MAX_SOURCES:
            raise Problem(409, ErrorCode.TOO_MANY_SOURCES, f"A clinic has at most {MAX_SOURCES} sources.")
        return known | {name: source}

    SOURCES.change(store, caller.clinic, added)
    transact(store, partial(_note_change, caller, "set source", name))
    return hidden(source)


@router.delete("/sources/{name}", status_code=204, responses=documented(404))
def remove_source(store: StoreDep, caller: Admin, name: Name) -> None:
    """Remove an archive. Its screenings fail, and images that were not kept can no longer be shown."""

    def removed(known: Sources) -> Sources:
        if known.pop(name, None) is None:
            raise Problem(404, ErrorCode.NOT_FOUND, "The clinic has no source of this name.")
        return known

    SOURCES.change(store, caller.clinic, removed)
    transact(store, partial(_note_change, caller, "removed source", name))


@router.post("/screenings", status_code=202, responses=documented(409))
def start_screening(
    store: StoreDep, caller: Admin, request: ScreeningRequest, response: Response
) -> Screening:
    """Find an archive's panoramics and jaw scans, and analyse them behind all other work."""
    record = control.start(store, caller, request)
    response.headers["Location"] = f"/v1/screenings/{record.id}"
    return state.view(store, record)


@router.get("/screenings")
def list_screenings(store: StoreDep, caller: Reader) -> Screenings:
    """The last 100, and each source's latest scheduled check."""
    return Screenings(items=state.views(store, caller.clinic))


@router.get("/screenings/{id}", responses=documented(404))
def get_screening(store: StoreDep, caller: Reader, id: Id) -> Screening:
    """How far it has got."""
    return state.view(store, control.find(store, caller.clinic, id))


@router.patch("/screenings/{id}", responses=documented(404))
def pace_screening(store: StoreDep, caller: Admin, id: Id, pace: Pace) -> Screening:
    """Change the pace."""
    return _change(store, caller, id, partial(control.set_pace, pace.per_hour), "paced")


@router.post("/screenings/{id}/pause", responses=documented(404, 409))
def pause_screening(store: StoreDep, caller: Admin, id: Id) -> Screening:
    """Fetch no more for now. What is being fetched or analysed ends as usual."""
    return _change(store, caller, id, control.pause, "paused")


@router.post("/screenings/{id}/resume", responses=documented(404, 409))
def resume_screening(store: StoreDep, caller: Admin, id: Id) -> Screening:
    """Go on after a count, a pause or a failure. One that has ended tries the studies not fetched again."""
    return _change(store, caller, id, control.resume, "resumed")


@router.post("/screenings/{id}/cancel", responses=documented(404, 409))
def cancel_screening(store: StoreDep, caller: Admin, id: Id) -> Screening:
    """Stop for good. The results so far are kept."""
    return _change(store, caller, id, control.cancel, "cancelled")


def _change(store: Store, caller: Principal, id: str, apply: control.Change, action: str) -> Screening:
    return state.view(store, control.change(store, caller, id, apply, action))


def _note_change(caller: Principal, action: str, name: str, tx: Transaction) -> None:
    control.schedule_check(tx, caller.clinic, name)
    audit.add(tx, caller.clinic, caller.id, action, name)
