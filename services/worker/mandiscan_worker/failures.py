"""What a client is told when an analysis or a report raises an error."""

import logging

from celery.exceptions import SoftTimeLimitExceeded

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Failure

log = logging.getLogger(__name__)

# Only the message is an error's own: OpenCV sets `code` on the class, where the next error overwrites it.
OPENCV_OUT_OF_MEMORY = "(-4:Insufficient memory)"
TOO_SLOW = Failure(
    code=ErrorCode.TIME_LIMIT,
    detail="The file took longer to analyse than this server allows. It may be damaged: export it again.",
)
TOO_BIG = Failure(
    code=ErrorCode.MEMORY_LIMIT,
    detail="The file needs more memory than this server allows. Export a smaller field or coarser voxels.",
)
OUR_FAULT = Failure(
    code=ErrorCode.INTERNAL_ERROR,
    detail="The analysis failed through a fault of ours. Tell the administrator.",
)


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__context__)] if error else []


def caused_by(error: BaseException, kind: type[BaseException]) -> bool:
    return any(isinstance(cause, kind) for cause in _causes(error))


def failure_of(error: Exception) -> Failure:
    # A reader takes any error from a decoder for a damaged file, so look behind its refusal.
    if caused_by(error, SoftTimeLimitExceeded):
        return TOO_SLOW
    if caused_by(error, MemoryError) or any(OPENCV_OUT_OF_MEMORY in str(cause) for cause in _causes(error)):
        return TOO_BIG
    if isinstance(error, Refusal):
        return Failure(code=error.code, detail=error.detail)
    log.error("task failed", exc_info=error)
    return OUR_FAULT
