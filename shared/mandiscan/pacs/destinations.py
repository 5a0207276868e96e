"""Where a clinic's reports go. Only an admin names these; nothing in an upload does."""

import ssl
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl

from mandiscan.cases.records import Record
from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.runtime.settings import AeTitle
from mandiscan.schemas.options import Text

Report = Literal["sr.dcm", "overlay.dcm", "report.dcm"]
SECRETS = {"password", "token", "secret"}


def _no_credentials(url: HttpUrl) -> HttpUrl:
    if url.username or url.password:
        raise ValueError("must not hold a user name or a password")
    return url


def _certificates(pem: str) -> str:
    try:
        ssl.create_default_context(cadata=pem)
    except (ssl.SSLError, TypeError):
        raise ValueError("is not a certificate in PEM form") from None
    return pem


Url = Annotated[HttpUrl, AfterValidator(_no_credentials)]
_Secret = Annotated[str, Field(max_length=4096, pattern=r"^[ -~]*$")]


class _Destination(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ca_pem: Annotated[str, Field(min_length=1, max_length=65_536), AfterValidator(_certificates)] | None = (
        Field(None, description="For TLS: the certificates to trust in place of the usual authorities.")
    )
    only_confirmed: bool = Field(False, description="Send a result only once a reviewer has confirmed it.")
    only_referrals: bool = Field(False, description="Send only the results that refer the patient.")

    def takes(self, record: Record) -> bool:
        return (record.confirmed or not self.only_confirmed) and (record.refers or not self.only_referrals)


class Listener(_Destination):
    host: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,253}$")
    port: int = Field(ge=1, le=65535)
    tls: bool = False


class WebService(_Destination):
    username: str | None = Field(None, max_length=255)
    password: _Secret | None = None
    token: _Secret | None = Field(None, description="Sent as a bearer token.")

    @property
    def login(self) -> tuple[str, str] | None:
        return (self.username, self.password or "") if self.username else None

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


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
    secret: _Secret = Field(min_length=16, description="The key of the signature.")


Destination = Annotated[CStore | Stow | Webhook | Hl7 | Fhir, Field(discriminator="type")]

DESTINATIONS: ClinicSetting[dict[str, Destination]] = ClinicSetting(
    "destinations", dict[str, Destination], {}
)
