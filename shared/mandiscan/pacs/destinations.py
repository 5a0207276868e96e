"""Where a clinic's reports go. Only an admin names these; nothing in an upload does."""

import ssl
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl

from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.runtime.settings import AeTitle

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


class _Archive(_Destination):
    reports: list[Report] = Field(
        ["sr.dcm", "overlay.dcm", "report.dcm"],
        min_length=1,
        max_length=3,
        description="The structured report, the Secondary Capture and the Encapsulated PDF.",
    )
    uploads: bool = Field(False, description="Also file reports on DICOM images that were uploaded by REST.")


class CStore(_Archive):
    type: Literal["cstore"]
    host: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,253}$")
    port: int = Field(ge=1, le=65535)
    ae_title: AeTitle
    tls: bool = False


class Stow(_Archive):
    type: Literal["stow"]
    url: Url = Field(description="The DICOMweb root, to which `/studies` is added.")
    username: str | None = Field(None, max_length=255)
    password: _Secret | None = None
    token: _Secret | None = Field(None, description="Sent as a bearer token.")


class Webhook(_Destination):
    type: Literal["webhook"]
    url: Url
    secret: _Secret = Field(min_length=16, description="The key of the signature.")


Destination = Annotated[CStore | Stow | Webhook, Field(discriminator="type")]

DESTINATIONS: ClinicSetting[dict[str, Destination]] = ClinicSetting(
    "destinations", dict[str, Destination], {}
)
