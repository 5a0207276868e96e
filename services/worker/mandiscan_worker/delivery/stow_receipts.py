"""A STOW-RS destination's own list of what it took (PS3.18 annex I). The HTTP status alone proves nothing."""

import json
from typing import Any
from xml.etree import ElementTree

from mandiscan.network.attempts import AttemptFailed

# Duplicate SOP Instance (PS3.7 C.5.9), and Azure's own reason for it. A report's UID is that of its content.
ALREADY_STORED = (0x0111, 45070)

_INSTANCE, _REASON = "00081155", "00081197"
_FAILED, _REFERENCED, _OTHER_FAILURES = "00081198", "00081199", "0008119A"


def check_receipt(status: int, receipt: bytes, uid: str) -> None:
    """Raise unless the answer to a request with this one instance says that the destination has it."""
    try:
        answer = _from_xml(ElementTree.fromstring(receipt)) if _is_xml(receipt) else json.loads(receipt)
        answer = answer[0] if isinstance(answer, list) else answer  # as some servers wrap it
        failures = _values(answer, _FAILED) + _values(answer, _OTHER_FAILURES)
        reasons = [int(next(iter(_values(item, _REASON)), 0)) for item in failures]
        taken = [str(one) for item in _values(answer, _REFERENCED) for one in _values(item, _INSTANCE)]
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, SyntaxError, RecursionError):
        raise AttemptFailed(
            f"The destination answered with HTTP {status}, but with no list of what it stored. "
            "Check that the URL is its DICOMweb root."
        ) from None
    if refusals := [reason for reason in reasons if reason not in ALREADY_STORED]:
        raise AttemptFailed(
            f"The destination listed the report as failed, with reason 0x{refusals[0] & 0xFFFF:04X}."
        )
    if not reasons and uid not in (one.strip("\0 \n") for one in taken):
        raise AttemptFailed(
            f"The destination answered with HTTP {status}, but did not list the report as stored."
        )


def _is_xml(receipt: bytes) -> bool:
    return b"<" in receipt.lstrip()[:4]  # there may be a byte order mark


def _values(attributes: dict[str, Any], tag: str) -> list[Any]:
    return list((attributes.get(tag) or attributes.get(tag.lower()) or {}).get("Value") or [])


def _from_xml(parent: ElementTree.Element) -> dict[str, Any]:
    """DICOM's XML model (PS3.19 A.1) as its JSON model."""
    return {
        attribute.attrib["tag"]: {
            "Value": [_from_xml(item) for item in attribute.iterfind("{*}Item")]
            + [value.text for value in attribute.iterfind("{*}Value")]
        }
        for attribute in parent.iterfind("{*}DicomAttribute")
    }
