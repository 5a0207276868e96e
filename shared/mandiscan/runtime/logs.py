"""Logs as one JSON object a line, with nothing in them that could name a patient."""

import json
import logging
import os
import sys
import traceback
import warnings
from datetime import UTC, datetime
from typing import TextIO

# These libraries log connections and processes. Any other may quote the header or file that it was reading.
TRUSTED_LOGGERS = ("mandiscan", "uvicorn", "celery", "kombu", "multiprocessing")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trusted = record.name.startswith(TRUSTED_LOGGERS)
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage() if trusted else f"{record.module}:{record.lineno}",
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # The type and the place, but not the message: that may quote the data.
            kind, error, trace = record.exc_info
            line["error"] = kind.__name__
            if isinstance(error, OSError) and error.errno:
                line["cause"] = os.strerror(error.errno)
            elif isinstance(error, ImportError):
                line["cause"] = error.msg
            line["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(trace)]
        return json.dumps(line, default=str)


def configure_logging(stream: TextIO | None = None) -> None:
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    silence_parsers()
    for package in ("mandiscan", "mandiscan_api", "mandiscan_worker", "mandiscan_dicom", "mandiscan_cli"):
        logging.getLogger(package).setLevel(logging.INFO)


def silence_parsers() -> None:
    """For our own processes, never a caller's. pydicom quotes values that it dislikes, such as a name."""
    logging.getLogger("pydicom").propagate = False  # its level is reset when it is imported
    warnings.filterwarnings("ignore", module=r"(pydicom|PIL)\b")


def silence_other_output() -> None:
    """Keep the log alone: decoders print what they dislike about a file straight to standard error."""
    configure_logging(os.fdopen(os.dup(2), "w"))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def fields(**values: object) -> dict[str, object]:
    """The `extra` of a log call. Give identifiers and figures of our own, never the user's text."""
    return {"fields": values}
