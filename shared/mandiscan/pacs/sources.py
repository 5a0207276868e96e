"""The archives that a clinic may query and retrieve from. Only an admin names these."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.pacs.peers import Listener, Url, WebService
from mandiscan.runtime.settings import AeTitle
from mandiscan.schemas.screening import Selection

MAX_AT_ONCE = 4


class Check(Selection):
    """Look for recent studies that were never forwarded. They are treated as today's."""

    every_minutes: float = Field(60, ge=0.01, le=10_080)
    days_back: int = Field(3, ge=1, le=366, description="Before the last check that finished.")


class _Source(BaseModel):
    at_once: int = Field(2, ge=1, le=MAX_AT_ONCE, description="Studies that a screening fetches at a time.")
    check: Check | None = None


class DicomWeb(_Source, WebService):
    type: Literal["dicomweb"]
    url: Url = Field(description="The DICOMweb root, to which `/studies` is added.")


class Dimse(_Source, Listener):
    type: Literal["dimse"]
    ae_title: AeTitle
    retrieve: Literal["get", "move"] = Field(
        "get", description="C-GET, or C-MOVE to our listener, of which the archive must be a caller."
    )


Source = Annotated[DicomWeb | Dimse, Field(discriminator="type")]

SOURCES: ClinicSetting[dict[str, Source]] = ClinicSetting("sources", dict[str, Source], {})
