"""What an operator can set. Each field is the environment variable MANDISCAN_<NAME>."""

import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mandiscan.schemas.access import Role

MB = 1024 * 1024
# sun_path holds 104 bytes on macOS and 108 on Linux.
MAX_SOCKET_PATH = 100
MIN_KEY_LENGTH = 8
PLACEHOLDER_KEYS = {"changeme", "change-me", "changethis", "password", "your-key", "your-api-key"}

# PS3.5 6.2: up to 16 characters, with no backslash. Spaces round it do not count.
AeTitle = Annotated[str, Field(pattern=r"^[!-\[\]-~]([ -\[\]-~]{0,14}[!-\[\]-~])?$")]
ClinicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
DEFAULT_CLINIC = "default"


def _is_secure(url: str) -> str:
    parsed = HttpUrl(url)
    if parsed.scheme != "https" and parsed.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("must begin with https://")
    return url


# Kept as it was written, since an issuer is compared letter by letter.
SecureUrl = Annotated[str, AfterValidator(_is_secure)]


class RoleRule(BaseModel):
    """The role of people whose roles claim holds this value. With no clinic, it is in their own."""

    value: str
    role: Role
    clinic: ClinicName | None = None


class DicomCaller(BaseModel):
    """A PACS or a unit that may call the DICOM listener."""

    ae_title: AeTitle
    network: IPvAnyNetwork
    clinic: ClinicName


class AllowedAddress(BaseModel):
    """Where clinics other than the operator's own may send. None stands for any port, or every clinic."""

    network: Literal["public"] | IPvAnyNetwork
    port: int | None = Field(None, ge=1, le=65535)
    clinic: ClinicName | None = None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MANDISCAN_", env_ignore_empty=True, hide_input_in_errors=True, allow_inf_nan=False
    )

    api_key: SecretStr | None = None
    data_dir: Path = Field(Path("mandiscan-data"), validate_default=True)
    redis_url: str | None = Field(None, pattern=r"^(rediss?|unix)://")
    storage_url: str | None = Field(None, pattern=r"^(s3://.|file:///|/)")
    s3_proxy_url: str | None = Field(None, pattern=r"^https?://")

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    cors_origins: Annotated[list[str], NoDecode] = []
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode] = []
    requests_per_s: PositiveFloat = 500
    max_upload_mb: PositiveInt = 4096
    max_files: PositiveInt = 10_000
    max_queue: PositiveInt = 10_000
    min_free_mb: int = Field(256, ge=0)
    upload_idle_s: PositiveFloat = 60

    public_url: SecureUrl | None = None
    oidc_issuer: SecureUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_name: str = "your staff account"
    oidc_scopes: str = "openid profile"
    oidc_audience: str | None = None
    oidc_roles_claim: str = "roles"
    oidc_roles: Annotated[list[RoleRule], NoDecode] = []
    oidc_clinic_claim: str | None = None
    oidc_max_age_s: int = Field(0, ge=0)
    oidc_ca: FilePath | None = None
    oidc_proxy_url: str | None = Field(None, pattern=r"^https?://")
    session_hours: float = Field(8, gt=0, le=24 * 7)

    workers: PositiveInt | None = None
    panoramic_time_limit_s: PositiveInt = 60
    cbct_time_limit_s: PositiveInt = 600
    job_memory_mb: PositiveInt = 8192
    lease_s: float = Field(8, ge=2)

    retention_days: PositiveFloat | None = None
    audit_retention_days: PositiveFloat | None = None
    scrub_after_s: PositiveFloat = 300

    dicom_port: int | None = Field(None, ge=1, le=65535)
    dicom_host: str = "127.0.0.1"
    dicom_ae_title: AeTitle = "MANDISCAN"
    dicom_callers: Annotated[list[DicomCaller], NoDecode] = []
    dicom_tls_cert: Path | None = None
    dicom_tls_key: Path | None = None
    dicom_tls_ca: Path | None = None
    series_quiet_s: PositiveFloat = 5
    delivery_backoff_s: PositiveFloat = 2
    delivery_timeout_s: PositiveFloat = 30
    allowed_addresses: Annotated[list[AllowedAddress], NoDecode] = []

    @field_validator("api_key")
    @classmethod
    def _is_a_secret(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if len(text) < MIN_KEY_LENGTH or text.lower() in PLACEHOLDER_KEYS:
            raise ValueError("is too easy to guess; make one with `openssl rand -hex 24`")
        return SecretStr(text)

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("cors_origins", "trusted_proxies", mode="before")
    @classmethod
    def _split_list(cls, items: Any) -> Any:
        if not isinstance(items, str):
            return items
        return [item.rstrip("/") for item in items.replace(",", " ").split()]

    @field_validator("dicom_callers", mode="before")
    @classmethod
    def _split_callers(cls, callers: Any) -> Any:
        """AE_TITLE@ADDRESS[/PREFIX][=CLINIC], with commas between."""
        if not isinstance(callers, str):
            return callers
        parsed = []
        for caller in filter(str.strip, callers.split(",")):
            title, _, rest = caller.rpartition("@")
            network, _, clinic = (part.strip() for part in rest.partition("="))
            parsed.append({"ae_title": title.strip(), "network": network, "clinic": clinic or DEFAULT_CLINIC})
        return parsed

    @field_validator("allowed_addresses", mode="before")
    @classmethod
    def _split_addresses(cls, rules: Any) -> Any:
        """NETWORK[:PORT][=CLINIC], with commas between. With a port, an IPv6 network stands in brackets."""
        if not isinstance(rules, str):
            return rules
        parsed = []
        for rule in filter(str.strip, rules.split(",")):
            place, named, clinic = (part.strip() for part in rule.partition("="))
            with_port = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", place)
            network, port = with_port.groups() if with_port else (place, None)
            parsed.append({"network": network.strip("[]"), "port": port, "clinic": clinic if named else None})
        return parsed

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _split_roles(cls, rules: Any) -> Any:
        """VALUE=ROLE[@CLINIC], with commas between. A value may be an LDAP name, with commas of its own."""
        if not isinstance(rules, str):
            return rules
        # Only what begins as an LDAP name may hold commas, or a mistyped role would join the next value.
        value = r"(?i:cn|ou)=.*?|[^,=\s][^,=]*?"
        rule = rf"\s*({value})\s*=\s*({'|'.join(get_args(Role))})(?:@([^,\s]+))?\s*(?:,|$)"
        if re.sub(rule, "", rules).strip():
            raise ValueError("must be like dentists=staff,it=admin@north")
        found = re.findall(rule, rules)
        return [{"value": held, "role": role, "clinic": clinic or None} for held, role, clinic in found]

    @model_validator(mode="after")
    def _sign_in_is_whole(self) -> Self:
        needed = ("oidc_client_id", "oidc_roles", "public_url")
        if self.oidc_issuer and (lacking := [name for name in needed if not getattr(self, name)]):
            names = ", ".join(f"MANDISCAN_{name.upper()}" for name in lacking)
            raise ValueError(f"MANDISCAN_OIDC_ISSUER also needs {names}")
        return self

    @property
    def redis_socket(self) -> Path:
        """Where the Redis that `serve` starts for this data folder listens."""
        beside_data = self.data_dir / "redis" / "socket"
        if len(bytes(beside_data)) <= MAX_SOCKET_PATH and str(beside_data).isascii():
            return beside_data
        digest = hashlib.sha256(bytes(self.data_dir)).hexdigest()[:16]
        return Path("/tmp", f"mandiscan-{os.getuid()}-{digest}", "socket")
