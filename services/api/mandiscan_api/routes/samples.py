"""The built-in sample, for trying the service with no file at hand."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases.records import Record
from mandiscan.cases.submission import submit
from mandiscan.cases.uploads import admit
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.options import Kind, Options
from mandiscan_api.access import StoreDep, Submitter
from mandiscan_api.problems import documented
from mandiscan_api.routes.analyses import SUBMITTED, Wait, answer

router = APIRouter(prefix="/v1/samples", tags=["Analyses"])


@router.post("/{kind}", status_code=202, responses=SUBMITTED | documented(404, 507))
async def analyse_sample(
    request: Request, response: Response, caller: Submitter, store: StoreDep, kind: Kind, wait: Wait = 0
) -> Analysis:
    """Analyse a synthetic jaw, which a worker draws. It is listed with the clinic's other analyses."""

    def body(tx: Transaction) -> Record:
        return submit(tx, caller, [], Options(kind=kind), sample=kind)

    await run_in_threadpool(admit, store, caller.clinic)
    return await answer(request, response, await run_in_threadpool(transact, store, body), wait)
