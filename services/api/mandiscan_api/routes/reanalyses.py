"""Analyse again without a new upload."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import corrections, histories
from mandiscan.cases.records import Record
from mandiscan.cases.uploads import admit
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.options import Options
from mandiscan_api.access import StoreDep, Submitter, Visible, not_found
from mandiscan_api.problems import documented, invalid
from mandiscan_api.routes.analyses import SUBMITTED, Wait, answer

router = APIRouter(prefix="/v1/analyses/{id}/reanalyses", tags=["Analyses"])


@router.post("", status_code=202, responses=SUBMITTED | documented(400, 404, 409, 410, 413, 507))
async def reanalyse(
    request: Request,
    response: Response,
    caller: Submitter,
    record: Visible,
    store: StoreDep,
    changes: Annotated[Options, Body(examples=[{"magnification": 1.3}])],
    wait: Wait = 0,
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
        if not (found := histories.load_revision(tx, record.id)):
            raise not_found()
        return corrections.reanalyse(tx, *found, options, caller)

    await run_in_threadpool(admit, store, caller.clinic)
    return await answer(request, response, await run_in_threadpool(transact, store, body), wait)
