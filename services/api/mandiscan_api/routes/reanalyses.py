"""A new revision without a new upload: with other options, or with a reviewer's edits."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import corrections, editing, histories, revisions
from mandiscan.cases.records import Record
from mandiscan.cases.uploads import admit
from mandiscan.clinics import audit
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.edits import Edits
from mandiscan.schemas.options import Options
from mandiscan_api.access import Staff, StoreDep, Submitter, Visible
from mandiscan_api.problems import documented, invalid
from mandiscan_api.routes.analyses import SUBMITTED, Wait, answer, loaded, public

router = APIRouter(prefix="/v1/analyses/{id}", tags=["Analyses"])

KeepReferral = Annotated[
    bool,
    Query(description="If the new result would withdraw a referral, it is `held` until it is adopted."),
]
ANSWERS = SUBMITTED | documented(400, 404, 409, 410, 413, 507)


@router.post("/reanalyses", status_code=202, responses=ANSWERS)
async def reanalyse(
    request: Request,
    response: Response,
    caller: Submitter,
    record: Visible,
    store: StoreDep,
    changes: Annotated[Options, Body(examples=[{"magnification": 1.3}])],
    wait: Wait = 0,
    keep_referral: KeepReferral = False,
) -> Analysis:
    """Analyse the same images with some options changed, such as the scale or a site. Null clears one.

    The new analysis names the first in `rerun_of` and lists what `changed`. The first is kept as it was,
    and gets `superseded_by` once the new one has a result. One that has been replaced gets 409 `not_current`.
    """
    # `Options` drops a null, so it is the body as sent that tells one from an absence.
    cleared = (await request.json()).keys() - changes.model_fields_set
    if unknown := cleared - Options.model_fields.keys():
        raise invalid([{"loc": [name], "type": "extra_forbidden"} for name in sorted(unknown)])
    options = corrections.changed_options(record.options, changes, cleared)

    def body(tx: Transaction) -> Record:
        return corrections.reanalyse(tx, *loaded(tx, record), options, caller, keep_referral=keep_referral)

    await run_in_threadpool(admit, store, caller.clinic)
    return await answer(request, response, await run_in_threadpool(transact, store, body), wait)


@router.post("/edits", status_code=202, responses=ANSWERS, tags=["Reviews"])
async def edit(
    request: Request,
    response: Response,
    caller: Staff,
    record: Visible,
    store: StoreDep,
    changes: Annotated[Edits, Body(examples=[{"erosion_grade": "C2"}])],
    wait: Wait = 0,
    keep_referral: KeepReferral = False,
) -> Analysis:
    """Make a revision with a reviewer's margins, calipers or grade, or without a side or a scan's region.

    Earlier edits are kept, and null takes one back. The software's own result is kept in `automatic`.
    """
    edits = editing.changed_edits(record, changes)

    def body(tx: Transaction) -> Record:
        history, basis = loaded(tx, record)
        if basis.current and edits == basis.edits:
            return basis
        audit.add(tx, basis.clinic, caller.id, "edited", basis.id)
        return corrections.reanalyse(
            tx, history, basis, basis.options, caller, edits=edits, keep_referral=keep_referral
        )

    await run_in_threadpool(admit, store, caller.clinic)
    return await answer(request, response, await run_in_threadpool(transact, store, body), wait)


@router.post("/adoption", responses=documented(404, 409))
async def adopt(request: Request, caller: Submitter, record: Visible, store: StoreDep) -> Analysis:
    """Let a `held` revision stand, and so withdraw the referral of the one before."""

    def body(tx: Transaction) -> Record:
        history, held = loaded(tx, record)
        revisions.adopt(history, held)
        audit.add(tx, held.clinic, caller.id, "adopted", held.id)
        histories.save(tx, history, on_change)
        return held

    return await public(request, await run_in_threadpool(transact, store, body))
