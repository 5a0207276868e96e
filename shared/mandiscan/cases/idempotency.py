"""A retried request makes no second job, and a reused key never returns another patient's result."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from mandiscan.backend import keyspace
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records
from mandiscan.cases.records import Record
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options

REMEMBER_S = 86_400


@dataclass(frozen=True)
class KeyedRequest:
    """A request that has an Idempotency-Key."""

    redis_key: str
    content: str  # a digest of its files and options


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def keyed_request(
    caller: Principal, text: str | None, files: Sequence[StoredFile], options: Options
) -> KeyedRequest | None:
    if not text:
        return None
    content = _digest(sorted(file.sha256 or "" for file in files), options.model_dump(exclude_defaults=True))
    return KeyedRequest(keyspace.idempotency(caller.clinic, _digest(caller.id, text)), content)


def earlier(tx: Transaction, request: KeyedRequest) -> Record | None:
    tx.watch(request.redis_key)
    first = tx.store.redis.hgetall(request.redis_key)
    if first and first["content"] != request.content:
        raise Refusal(
            ErrorCode.IDEMPOTENCY_KEY_REUSED,
            "This Idempotency-Key was used for other files or options. Use a new one.",
        )
    return records.read(tx.store, first["id"]) if first else None


def remember(tx: Transaction, request: KeyedRequest, record: Record) -> None:
    tx.write.hset(request.redis_key, mapping={"id": record.id, "content": request.content})
    tx.write.expire(request.redis_key, REMEMBER_S)
