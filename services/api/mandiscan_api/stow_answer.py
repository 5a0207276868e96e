"""The Store Instances Response (PS3.18 annex I). Orthanc accepts nothing in it but DICOM attributes."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import Response
from fastapi.responses import JSONResponse

from mandiscan.pacs.arrivals import Arrival

JSON, XML = "application/dicom+json", "application/dicom+xml"

_CLASS, _INSTANCE, _RETRIEVE_URL, _REASON = "00081150", "00081155", "00081190", "00081197"
_FAILED, _REFERENCED, _OTHER_FAILURES = "00081198", "00081199", "0008119A"
_NO_URL = {_RETRIEVE_URL: {"vr": "UR"}}  # type 2: nothing can be retrieved from here


def answer(arrivals: Sequence[Arrival], accept: str) -> Response:
    attributes: dict[str, Any] = dict(_NO_URL)
    for arrival in arrivals:
        named = arrival.uid and arrival.sop_class.isprintable() and arrival.sop_class
        item: dict[str, Any] = {}
        if named:
            item[_CLASS] = {"vr": "UI", "Value": [arrival.sop_class]}
            item[_INSTANCE] = {"vr": "UI", "Value": [arrival.uid]}
        item |= {_REASON: {"vr": "US", "Value": [arrival.failure]}} if arrival.failure else _NO_URL
        sequence = _REFERENCED if not arrival.failure else _FAILED if named else _OTHER_FAILURES
        attributes.setdefault(sequence, {"vr": "SQ", "Value": []})["Value"].append(item)
    attributes = dict(sorted(attributes.items()))
    failures = sum(1 for arrival in arrivals if arrival.failure)
    status = 200 if not failures else 202 if failures < len(arrivals) else 409
    if XML in accept and "json" not in accept:
        root = Element("NativeDicomModel", xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM")
        return Response(
            tostring(_filled(root, attributes), "utf-8", xml_declaration=True), status, media_type=XML
        )
    return JSONResponse(attributes, status, media_type=JSON)


def _filled(parent: Element, attributes: dict[str, Any]) -> Element:
    """DICOM's JSON model as its XML model (PS3.19 A.1)."""
    for tag, attribute in attributes.items():
        element = SubElement(parent, "DicomAttribute", {"tag": tag, "vr": attribute["vr"]})
        for number, value in enumerate(attribute.get("Value", []), 1):
            if attribute["vr"] == "SQ":
                _filled(SubElement(element, "Item", number=str(number)), value)
            else:
                SubElement(element, "Value", number=str(number)).text = str(value)
    return parent
