"""Every error as an RFC 9457 problem document with a stable `code`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mandiscan.backend.store import Unavailable
from mandiscan.cases.revisions import NotCurrent
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_S = 5
MAX_FAULTS_NAMED = 10
MEANINGS = {
    400: "The body is malformed or was cut short.",
    401: "The key or token is missing, unknown, expired or revoked.",
    403: "The key's role does not allow this.",
    404: "There is no such thing, or this key may not see it.",
    408: "The upload stalled.",
    409: "This cannot be done in the present state.",
    410: "The images were erased when their retention time passed.",
    413: "The request is past a stated limit.",
    422: "A parameter, option or file is not valid.",
    429: "Too many requests for this key. See `Retry-After`.",
    503: "Redis, storage or the queue cannot take this now. See `Retry-After`.",
    507: "Storage is full. See `Retry-After`.",
}


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and what to do, for people.")
    current_id: str | None = Field(None, description="With `not_current`: the analysis that stands.")


class Problem(HTTPException):
    def __init__(
        self, status: int, code: ErrorCode, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.code = code
        self.members: dict[str, str] = {}  # RFC 9457's extension members

    def response(self) -> JSONResponse:
        status = HTTPStatus(self.status_code)
        document = ProblemDocument(title=status.phrase, status=status, code=self.code, detail=self.detail)
        return JSONResponse(
            document.model_dump(exclude_none=True) | self.members, status, self.headers, MEDIA_TYPE
        )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can answer with these problems."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    return {
        status: {"description": MEANINGS.get(status, HTTPStatus(status).phrase), "content": content}
        for status in statuses
    }


def invalid(faults: Sequence[Mapping[str, Any]], code: ErrorCode = ErrorCode.INVALID_REQUEST) -> Problem:
    """Name each field that pydantic refused, and why."""
    named = [
        f"{'.'.join(str(part) for part in fault['loc'])[:100] or 'request'}: "
        + (
            "There is no such name"
            if fault["type"] == "extra_forbidden"
            else fault["msg"].removeprefix("Value error, ")
        )
        for fault in faults[:MAX_FAULTS_NAMED]
    ]
    return Problem(422, code, "; ".join(named).encode(errors="replace").decode() + ".")


def as_problem(error: Exception) -> Problem:
    retry = {"Retry-After": str(RETRY_AFTER_S)}
    match error:
        case Problem():
            return error
        case HTTPException():
            code = ErrorCode[HTTPStatus(error.status_code).name]
            return Problem(error.status_code, code, error.detail, error.headers)
        case RequestValidationError():
            return invalid(error.errors())
        case NotCurrent():
            problem = Problem(409, error.code, error.detail)
            problem.members["current_id"] = error.current_id
            return problem
        case Refusal():
            status = {
                ErrorCode.MALFORMED_MULTIPART: 400,
                ErrorCode.TRUNCATED_BODY: 400,
                ErrorCode.NO_SUCH_REPORT: 404,
                ErrorCode.NOT_FOUND: 404,
                ErrorCode.NOT_ENDED: 409,
                ErrorCode.IMAGES_EXPIRED: 410,
                ErrorCode.SCREENING_ENDED: 409,
                ErrorCode.TOO_MANY_SCREENINGS: 409,
                ErrorCode.SOURCE_UNAVAILABLE: 503,
            }.get(error.code, 422)
            return Problem(status, error.code, error.detail)
        case ClientDisconnect():
            return Problem(
                400, ErrorCode.TRUNCATED_BODY, "The connection closed before the body had arrived."
            )
        case Unavailable():
            log.warning(error.code, exc_info=error.__cause__)
            return Problem(
                507 if error.code == ErrorCode.STORAGE_FULL else 503, error.code, error.detail, retry
            )
        case _:
            log.warning("redis_unavailable: %s", type(error).__name__)
            return Problem(503, ErrorCode.REDIS_UNAVAILABLE, "The server cannot reach its database.", retry)


def install(app: FastAPI, note_refusal: Callable[[Request, Problem], None]) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        problem = as_problem(error)
        note_refusal(request, problem)
        response = problem.response()
        # Starlette names the methods of the first route on the path; RFC 9110 wants those of all.
        path = getattr(request.scope.get("route"), "path", None)
        if response.status_code == 405 and (methods := app.openapi()["paths"].get(path)):
            response.headers["Allow"] = ", ".join(methods).upper()
        return response

    for kind in (HTTPException, RequestValidationError, Refusal, ClientDisconnect, Unavailable, RedisError):
        app.add_exception_handler(kind, handle)
