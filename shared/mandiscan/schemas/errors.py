"""The one exception that bad input raises."""

from mandiscan.schemas.codes import ErrorCode


class Refusal(Exception):
    """Input that gets no result.

    `code` is stable, for programs. `detail` tells a dentist the cause and what to do,
    and never holds patient data or a file name.
    """

    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail
