"""A clinic's classifiers: upload, list, activate and delete."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from mandiscan.classifiers.model import MAX_MODEL_BYTES, parse_model
from mandiscan.clinics import models
from mandiscan.clinics.models import ModelInfo
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan_api.access import Admin, Caller, StoreDep
from mandiscan_api.problems import Problem, documented
from mandiscan_api.small_files import file_body, read_file

router = APIRouter(prefix="/v1/models", tags=["Models"])

ModelName = Annotated[str, Path(description="The model's name.", examples=["hac-svm-simulated"])]
_STATUSES = {
    ErrorCode.MODEL_NOT_FOUND: 404,
    **dict.fromkeys(
        [
            ErrorCode.MODEL_NAME_TAKEN,
            ErrorCode.TOO_MANY_MODELS,
            ErrorCode.MODEL_ACTIVE,
            ErrorCode.MODEL_BUILT_IN,
        ],
        409,
    ),
}


class Models(BaseModel):
    items: list[ModelInfo]


@contextmanager
def _refusals_as_problems() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Problem(_STATUSES.get(refusal.code, 422), refusal.code, refusal.detail) from None


@router.get("")
def list_models(caller: Caller, store: StoreDep) -> Models:
    """The built-in models and the clinic's own, with their cards. An upload's `model` option names one."""
    return Models(items=models.available(store, caller.clinic))


@router.post(
    "",
    status_code=201,
    responses={200: {"model": ModelInfo, "description": "The clinic has this very model already."}}
    | documented(400, 408, 409, 413),
    openapi_extra=file_body("A file from `mandiscan train`."),
)
async def upload_model(request: Request, response: Response, caller: Admin, store: StoreDep) -> ModelInfo:
    """Add a model from `mandiscan train`, as a `file` part or the whole body. Activate it to use it."""
    file = await read_file(
        request, MAX_MODEL_BYTES, too_large=ErrorCode.MODEL_TOO_LARGE, invalid=ErrorCode.MODEL_INVALID
    )
    with _refusals_as_problems():
        model = await run_in_threadpool(parse_model, file)
        is_new = await run_in_threadpool(models.add, store, caller.clinic, caller.id, model)
        response.status_code = 201 if is_new else 200
        response.headers["Location"] = f"{router.prefix}/{model.name}"
        return await run_in_threadpool(models.describe, store, caller.clinic, model.name)


@router.get("/{name}", responses=documented(404))
def get_model(caller: Caller, store: StoreDep, name: ModelName) -> ModelInfo:
    """One model's card."""
    with _refusals_as_problems():
        return models.describe(store, caller.clinic, name)


@router.post("/{name}/activate", responses=documented(404))
def activate_model(caller: Admin, store: StoreDep, name: ModelName) -> ModelInfo:
    """Make it the clinic's default for its kind of image, from the next analysis on.

    To go back, activate `cutoffs` or `cbct-svm-simulated`.
    """
    with _refusals_as_problems():
        models.activate(store, caller.clinic, caller.id, name)
        return models.describe(store, caller.clinic, name)


@router.delete("/{name}", status_code=204, responses=documented(404, 409))
def delete_model(caller: Admin, store: StoreDep, name: ModelName) -> None:
    """Delete one of the clinic's own models, unless it is the default. Its results stay as they are."""
    with _refusals_as_problems():
        models.remove(store, caller.clinic, caller.id, name)
