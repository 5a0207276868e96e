"""Multipart bodies, of requests to us and of an archive's answers, parsed as they stream in."""

from collections.abc import Callable

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal


def _malformed() -> Refusal:
    return Refusal(ErrorCode.MALFORMED_MULTIPART, "The body is not multipart data with the stated boundary.")


class Multipart:
    """Any multipart body, as calls for each part's headers (named in lower case), its bytes and its end."""

    def __init__(
        self,
        content_type: str,
        on_begin: Callable[[dict[str, str]], object],
        on_data: Callable[[bytes], object],
        on_end: Callable[[], object],
    ) -> None:
        self._complete = False
        headers: dict[str, str] = {}
        name, value = bytearray(), bytearray()

        def end_header() -> None:
            headers[name.decode("latin-1").strip().lower()] = value.decode("latin-1").strip()
            name.clear()
            value.clear()

        def end_headers() -> None:
            on_begin(dict(headers))
            headers.clear()

        def pass_data(data: bytes, start: int, end: int) -> None:
            on_data(data[start:end])

        def end_part() -> None:
            on_end()

        def end_body() -> None:
            self._complete = True

        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise Refusal(
                ErrorCode.MALFORMED_MULTIPART, "The Content-Type header names no multipart boundary."
            )
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: name.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                    "on_header_end": end_header,
                    "on_headers_finished": end_headers,
                    "on_part_data": pass_data,
                    "on_part_end": end_part,
                    "on_end": end_body,
                },
            )
        except FormParserError:
            raise _malformed() from None

    def write(self, data: bytes) -> None:
        try:
            self._parser.write(data)
        except FormParserError:
            raise _malformed() from None

    def finish(self) -> None:
        """The parser itself says nothing of a body that stops short."""
        if not self._complete:
            raise Refusal(ErrorCode.TRUNCATED_BODY, "The body ended before its last boundary. Send it again.")
