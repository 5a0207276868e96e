"""Keys and the audit trail, as an admin sees them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

Role = Literal["submit", "read", "staff", "admin"]
# pydantic alone would take a bare number, such as 20270131, for a Unix time.
Moment = Annotated[
    AwareDatetime,
    BeforeValidator(lambda time: datetime.fromisoformat(time) if isinstance(time, str) else time),
    Field(strict=True),
]


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=100, description="Who or what will use the key.")
    role: Role
    expires_at: Moment | None = Field(None, description="With its time zone. Null for never.")


class ClinicKey(BaseModel):
    id: str = Field(description="Names the key in the audit trail. It is not a secret.")
    name: str
    role: Role
    created_at: datetime | None
    expires_at: datetime | None


class NewKey(ClinicKey):
    secret: str = Field(description="The key itself. It cannot be shown again.")


class Keys(BaseModel):
    items: list[ClinicKey]


class AuditLine(BaseModel):
    id: str
    time: datetime
    actor: str = Field(
        description="A principal's id, such as a key's or an AE title; `operator` for the command line; "
        "or `unknown`."
    )
    actor_name: str | None = Field(None, description="The name of the key or the person.")
    action: str
    subject: str = Field(description="What was acted on: mostly the ids of analyses, joined by commas.")
    address: str | None = Field(None, description="The IP address that the request came from.")
    reason: str | None = Field(None, description="Why a request was refused.")
    request: str | None = Field(None, description="The method and the route's pattern, of a refusal.")


class AuditPage(BaseModel):
    items: list[AuditLine]
    next: str | None = Field(description="Send as `cursor` for the next page. Null on the last.")


class AuditFilter(BaseModel, extra="forbid"):  # a mistyped filter must not answer with every line
    patient_id: str | None = Field(None, description="Lines about the analyses that have this patient ID.")
    issuer: str | None = Field(None, description="With `patient_id`: only the patient of this issuer.")
    analysis_id: str | None = Field(None, description="Also finds an analysis that has been erased.")
    actor: str | None = Field(None, description="A principal's id, or any part of its name.")
    action: str | None = Field(None, description="Such as `read`, `listed`, `deleted` or `refused`.")
    address: str | None = None
    since: Moment | None = Field(None, description="With its time zone.")
    until: Moment | None = Field(None, description="Exclusive.")


class AuditSearch(AuditFilter):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[1-9][0-9]{0,15}-[0-9]{1,15}$")
