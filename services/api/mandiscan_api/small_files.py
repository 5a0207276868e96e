"""A request's one small file, such as a model or a table, sent as a `file` part or as the whole body."""

from typing import Any

from fastapi import Request

from mandiscan.network.multipart import Multipart
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.bodies import stream_body
from mandiscan_api.problems import Problem


def file_body(description: str) -> dict[str, Any]:
    """For a route's `openapi_extra`. FastAPI would read a body that it knew of before checking the key."""
    file = {"type": "string", "format": "binary", "description": description}
    form = {"type": "object", "required": ["file"], "properties": {"file": file}}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": file}}
    return {"requestBody": {"required": True, "content": content}}


async def read_file(
    request: Request,
    max_bytes: int,
    *,
    too_large: ErrorCode = ErrorCode.BODY_TOO_LARGE,
    invalid: ErrorCode = ErrorCode.INVALID_REQUEST,
) -> bytes:
    data = bytearray()

    def keep(piece: bytes) -> None:
        if len(data) + len(piece) > max_bytes:
            raise Problem(413, too_large, f"This file may hold at most {max_bytes // MB} MB.")
        data.extend(piece)

    def begin_part(headers: dict[str, str]) -> None:
        if data:
            raise Problem(422, invalid, "Send one file, and no other fields.")

    content_type = request.headers.get("content-type", "")
    if content_type.lower().startswith("multipart/"):
        parts = Multipart(content_type, begin_part, keep, lambda: None)
        await stream_body(request, parts.write)
        parts.finish()
    else:
        await stream_body(request, keep)
    return bytes(data)
