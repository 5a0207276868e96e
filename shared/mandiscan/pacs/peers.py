"""How another system is reached, be it a destination or a source."""

import ssl
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl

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
Secret = Annotated[str, Field(max_length=4096, pattern=r"^[ -~]*$")]


class Peer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ca_pem: Annotated[str, Field(min_length=1, max_length=65_536), AfterValidator(_certificates)] | None = (
        Field(None, description="For TLS: the certificates to trust in place of the usual authorities.")
    )


class Listener(Peer):
    host: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,253}$")
    port: int = Field(ge=1, le=65535)
    tls: bool = False


class WebService(Peer):
    username: str | None = Field(None, max_length=255)
    password: Secret | None = None
    token: Secret | None = Field(None, description="Sent as a bearer token.")

    @property
    def login(self) -> tuple[str, str] | None:
        return (self.username, self.password or "") if self.username else None

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}
