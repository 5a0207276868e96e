"""Where a clinic's reports go. Only an admin names these; nothing in an upload does."""

from typing import Annotated, Literal

from pydantic import Field

from mandiscan.cases.records import Record
from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.pacs.peers import Listener, Peer, Secret, Url, WebService
from mandiscan.runtime.settings import AeTitle
from mandiscan.schemas.options import Text

Report = Literal["sr.dcm", "overlay.dcm", "report.dcm"]


class _Destination(Peer):
    only_confirmed: bool = Field(False, description="Send a result only once a reviewer has confirmed it.")
    only_referrals: bool = Field(False, description="Send only the results that refer the patient.")

    def takes(self, record: Record) -> bool:
        return (record.confirmed or not self.only_confirmed) and (record.refers or not self.only_referrals)


class _Archive(_Destination):
    reports: list[Report] = Field(
        ["sr.dcm", "overlay.dcm", "report.dcm"],
        min_length=1,
        max_length=3,
        description="The structured report, the Secondary Capture and the Encapsulated PDF.",
    )
    uploads: bool = Field(False, description="Also file reports on DICOM images that were uploaded by REST.")


class CStore(_Archive, Listener):
    type: Literal["cstore"]
    ae_title: AeTitle


class Stow(_Archive, WebService):
    type: Literal["stow"]
    url: Url = Field(description="The DICOMweb root, to which `/studies` is added.")


class HealthRecord(_Destination):
    uploads: bool = Field(False, description="Also send the results of REST uploads that have a patient ID.")


class Hl7(HealthRecord, Listener):
    type: Literal["hl7"]
    sending_facility: Text | None = Field(None, description="MSH-4.")
    receiving_application: Text | None = Field(None, description="MSH-5.")
    receiving_facility: Text | None = Field(None, description="MSH-6.")
    pdf: bool = Field(False, description="Include the PDF report, as encapsulated data.")


class Fhir(HealthRecord, WebService):
    type: Literal["fhir"]
    url: Url = Field(description="The base of a FHIR R4 server.")
    patient_systems: dict[Text, Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*:[!-~]{1,255}$")]] = Field(
        {},
        max_length=100,
        description="The identifier system of each issuer's patient IDs. The empty name is no issuer.",
    )
    pdf: bool = Field(True, description="Include the PDF report.")


class Webhook(_Destination):
    type: Literal["webhook"]
    url: Url
    secret: Secret = Field(min_length=16, description="The key of the signature.")


Destination = Annotated[CStore | Stow | Webhook | Hl7 | Fhir, Field(discriminator="type")]

DESTINATIONS: ClinicSetting[dict[str, Destination]] = ClinicSetting(
    "destinations", dict[str, Destination], {}
)
