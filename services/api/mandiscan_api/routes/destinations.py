"""Where a clinic's reports are delivered."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Body, Path
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.store import Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, views
from mandiscan.clinics import audit
from mandiscan.pacs import deliveries, probes
from mandiscan.pacs.destinations import DESTINATIONS, Destination
from mandiscan.schemas.analysis import Delivery
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.connection_tests import ConnectionTest
from mandiscan_api.access import Admin, StoreDep, Visible
from mandiscan_api.hidden_secrets import check_not_hidden, hidden
from mandiscan_api.problems import Problem, documented

router = APIRouter(prefix="/v1", tags=["PACS"])

MAX_DESTINATIONS = 20
PROBE_POLL_S = 0.1
Name = Annotated[str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Destinations = dict[str, Destination]


@router.get("/destinations")
def list_destinations(store: StoreDep, caller: Admin) -> Destinations:
    """The destinations by name, with asterisks for their secrets."""
    return {name: hidden(one) for name, one in DESTINATIONS.get(store, caller.clinic).items()}


@router.put("/destinations/{name}", responses=documented(409))
def set_destination(
    store: StoreDep, caller: Admin, name: Name, destination: Annotated[Destination, Body()]
) -> Destination:
    """Add or replace a destination. Deliveries that are pending use it from their next attempt."""
    check_not_hidden(destination)

    def added(known: Destinations) -> Destinations:
        if len(known.keys() | {name}) > MAX_DESTINATIONS:
            raise Problem(
                409, ErrorCode.TOO_MANY_DESTINATIONS, f"A clinic has at most {MAX_DESTINATIONS} destinations."
            )
        return known | {name: destination}

    DESTINATIONS.change(store, caller.clinic, added)
    audit.note(store, caller.clinic, caller.id, "set destination", name)
    return hidden(destination)


@router.delete("/destinations/{name}", status_code=204, responses=documented(404))
def remove_destination(store: StoreDep, caller: Admin, name: Name) -> None:
    """Remove a destination. Its pending deliveries are cancelled."""

    def removed(known: Destinations) -> Destinations:
        if known.pop(name, None) is None:
            raise _no_such_destination()
        return known

    DESTINATIONS.change(store, caller.clinic, removed)
    audit.note(store, caller.clinic, caller.id, "removed destination", name)


@router.post("/destinations/{name}/tests", responses=documented(404))
async def try_destination(store: StoreDep, caller: Admin, name: Name) -> ConnectionTest:
    """Have a worker try to reach the destination. No patient's data is sent."""
    if name not in await run_in_threadpool(DESTINATIONS.get, store, caller.clinic):
        raise _no_such_destination()
    key = await run_in_threadpool(probes.ask, store, caller, name)
    deadline = time.monotonic() + probes.AWAITED_S
    while not (found := await run_in_threadpool(probes.outcome, store, key)):
        if time.monotonic() > deadline:
            raise Unavailable(ErrorCode.NO_WORKER, "No worker made the test. Check that one is running.")
        await asyncio.sleep(PROBE_POLL_S)
    return found


@router.post("/analyses/{id}/deliveries", status_code=202, responses=documented(404))
def deliver_now(store: StoreDep, caller: Admin, record: Visible) -> list[Delivery]:
    """Try now at every destination that lacks this analysis's reports, also one that was added since."""

    def body(tx: Transaction) -> list[Delivery]:
        if not (found := histories.load_revision(tx, record.id)) or not found[1].ended:
            return []
        history, revision = found
        deliveries.start(tx, history.case, revision)
        histories.save(tx, history, None)
        audit.add(tx, caller.clinic, caller.id, "asked for delivery", record.id)
        return views.analysis_of(revision, history.case).deliveries

    return transact(store, body)


def _no_such_destination() -> Problem:
    return Problem(404, ErrorCode.NOT_FOUND, "The clinic has no destination of this name.")
