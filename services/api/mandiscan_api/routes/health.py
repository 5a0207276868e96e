"""Probes for an orchestrator. They need no key, and so tell nothing more."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from mandiscan.backend import metrics
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Unavailable
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.access import StoreDep
from mandiscan_api.problems import documented

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def is_alive() -> Health:
    """The API process answers."""
    return Health()


@router.get("/readyz", responses=documented(503, 507))
def is_ready(store: StoreDep) -> Health:
    """Redis, storage and a worker answer."""
    with storage_faults():
        store.storage.check()
    if not metrics.workers_alive(store):
        raise Unavailable(ErrorCode.NO_WORKER, "No worker is running.")
    return Health()
