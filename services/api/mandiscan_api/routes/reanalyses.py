"""Analyse again without a new upload."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records, revisions
from mandiscan.cases.records import Analysis, Record
from mandiscan.cases.uploads import admit
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.options import Options
from mandiscan_api.access import StoreDep, Submitter, Visible, not_found
from mandiscan_api.problems import Problem, documented, invalid
from mandiscan_api.routes.analyses import SUBMITTED, Wait, answer

router = APIRouter(prefix="/v1/analyses/{id}/reanalyses", tags=["Analyses"])


@router.post("", status_code=202, responses=SUBMITTED | documented(400, 404, 409, 410, 413, 507))
async def reanalyse(
    request: Request,
    response: Response,
    key: Submitter,
    record: Visible,
    store: StoreDep,
    changes: Annotated[Options, Body(examples=[{"magnification": 1.3}])],
    wait: Wait = 0,
) -> Analysis:
    """Analyse the same images with some options changed, such as the scale or a site. Null clears one.

    The new analysis names the first in `rerun_of` and lists what `changed`. The first is kept as it was,
    and gets `superseded_by` once the new one has a result.
    """
    # `Options` drops a null, so it is the body as sent that tells one from an absence.
    cleared = (await request.json()).keys() - changes.model_fields_set
    if unknown := cleared - Options.model_fields.keys():
        raise invalid([{"loc": [name], "type": "extra_forbidden"} for name in sorted(unknown)])
    options = revisions.changed_options(record.options, changes, cleared)

    def body(tx: Transaction) -> Record:
        first = records.load(tx, record.id)
        if not first:
            raise not_found()
        if not first.ended:
            raise Problem(
                409, ErrorCode.NOT_ENDED, "The analysis has not ended yet. Wait for it, then ask again."
            )
        if not first.images_kept:
            detail = "The images were erased when their retention time passed. Upload them again."
            raise Problem(410, ErrorCode.IMAGES_EXPIRED, detail)
        return revisions.start(tx, first, options, key.id)

    await run_in_threadpool(admit, store)
    return await answer(request, response, await run_in_threadpool(transact, store, body), wait)
