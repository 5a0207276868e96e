"""The two ways to submit: form data with files and options, or a bare body with options in the query."""

from collections.abc import Iterable
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from python_multipart.multipart import parse_options_header

from mandiscan.cases.uploads import StoredFile, Upload
from mandiscan.network.multipart import Multipart
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.options import Options
from mandiscan_api.bodies import stream_body
from mandiscan_api.problems import Problem, invalid

FILE_FIELDS = {"file", "files", "file[]", "files[]"}
MAX_FIELD_BYTES = 4096
MAX_FIELDS = 100
MAX_FILE_NAME = 255


def parse_options(fields: Iterable[tuple[str, str]]) -> Options:
    values: dict[str, str] = {}
    for name, value in fields:
        if value.strip() and values.setdefault(name, value) != value:
            raise invalid(
                [{"loc": [name], "type": "", "msg": "Given twice, differently"}], ErrorCode.INVALID_OPTIONS
            )
    try:
        return Options.model_validate(values)
    except ValidationError as error:
        raise invalid(error.errors(), ErrorCode.INVALID_OPTIONS) from None


class Form:
    """Sorts a request's parts: files go to storage, options stay here."""

    def __init__(self, upload: Upload, fields: Iterable[tuple[str, str]] = ()) -> None:
        self.upload = upload
        self.fields = list(fields)
        self.files: list[StoredFile] = []
        self.file_name: str | None = None
        self._parts = 0
        self._field: str | None = None
        self._value = bytearray()
        self._sent_name: str | None = None

    def begin(self, headers: dict[str, str]) -> None:
        about = parse_options_header(headers.get("content-disposition"))[1]
        name = about.get(b"name", b"file").decode(errors="replace")
        self._sent_name = about[b"filename"].decode(errors="replace") if b"filename" in about else None
        is_file = name in FILE_FIELDS or (self._sent_name is not None and name not in Options.model_fields)
        self._field = None if is_file else name
        self._value.clear()
        self._parts += 1
        most = self.upload.store.settings.max_files
        if len(self.files) + is_file > most or self._parts - len(self.files) > MAX_FIELDS:
            detail = f"A request may hold at most {most} files and {MAX_FIELDS} other fields."
            raise Problem(413, ErrorCode.TOO_MANY_PARTS, detail)
        if is_file:
            self.upload.begin()

    def write(self, data: bytes) -> None:
        if self._field is None:
            return self.upload.write(data)
        self._value += data
        if len(self._value) > MAX_FIELD_BYTES:
            raise self._bad_field("Too long for an option. Send images as parts named `file`")
        return None

    def end(self) -> None:
        if self._field is not None:
            try:
                return self.fields.append((self._field, self._value.decode()))
            except UnicodeDecodeError:
                raise self._bad_field("Not UTF-8 text") from None
        file = self.upload.end()
        if file.size or self._sent_name:  # a browser sends a nameless, empty part for an unused file input
            self.files.append(file)
            self.file_name = self.file_name or (self._sent_name or "")[-MAX_FILE_NAME:] or None
        return None

    def _bad_field(self, reason: str) -> Problem:
        return invalid([{"loc": [self._field], "type": "", "msg": reason}], ErrorCode.INVALID_OPTIONS)


async def read_form(request: Request, upload: Upload) -> Form:
    form = Form(upload, [item for item in request.query_params.multi_items() if item[0] != "wait"])
    parse_options(form.fields)  # before a gigabyte is sent in vain
    content_type = request.headers.get("content-type", "")
    if content_type.lower().startswith("multipart/"):
        parts = Multipart(content_type, form.begin, form.write, form.end)
        await stream_body(request, parts.write)
        parts.finish()
    else:
        form.begin({})
        await stream_body(request, form.write)
        await run_in_threadpool(form.end)
    if not form.files:
        raise Problem(
            422, ErrorCode.NO_FILE, "Send the image as a form part named `file`, or as the whole body."
        )
    return form


def openapi() -> dict[str, Any]:
    """FastAPI cannot infer this: a body that it knew of would be read whole, before the key is checked."""
    options = {}
    for name, schema in Options.model_json_schema()["properties"].items():
        options[name] = schema.get("anyOf", [schema])[0] | {"description": schema["description"]}
    binary = {"type": "string", "format": "binary", "minLength": 1}
    files = {
        "type": "array",
        "items": binary,
        "minItems": 1,
        "description": "A panoramic, or a scan's files.",
    }
    # The options are listed in the query alone: Swagger UI would fill form fields with made-up values.
    form = {"type": "object", "required": ["file"], "properties": {"file": files}}
    return {
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "description": schema["description"]}
            for name, schema in options.items()
        ],
        "requestBody": {
            "required": True,
            "description": "Every option above is also taken as a form field, which keeps it out of the URL.",
            "content": {
                "multipart/form-data": {"schema": form},
                "application/octet-stream": {"schema": binary},
            },
        },
    }
