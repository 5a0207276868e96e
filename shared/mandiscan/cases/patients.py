"""Who is the same patient: an issuer and an ID."""

import hashlib

from mandiscan.cohorts.table import is_no_id, loose_id
from mandiscan.schemas.header import Patient

# What anonymisers and hurried hands write. Such an ID would join strangers.
_PLACEHOLDERS = {"", "anon", "anonymous", "anonymized", "anonymised", "noid", "test"}


def known_id(patient: Patient) -> str | None:
    id = patient.id or ""
    return None if is_no_id(id) or loose_id(id) in _PLACEHOLDERS else id


def identity(patient: Patient) -> tuple[str, str] | None:
    id = known_id(patient)
    return (patient.issuer or "", id) if id else None


def id_digest(id: str | None) -> int:
    """The same for an ID however it was typed, and 0 for none."""
    return digest(loose_id(id)) if id else 0


def digest(text: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(text).encode(), digest_size=8).digest())
