"""From what release 0.1.0 stored.

A record of version 1 named those that it repeated or replaced: each such chain becomes a case. All clinics'
jobs waited in one list: each moves to its clinic's lane.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from isal import isal_zlib
from pydantic import BaseModel
from pydantic_core import from_json

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records, revisions
from mandiscan.cases.calibration.migrations import USED_A_SAVED_SCALE
from mandiscan.cases.histories import History
from mandiscan.cases.records import CaseDelivery, CaseRecord, Record
from mandiscan.jobs import queues
from mandiscan.judging.upgrade import upgrade_result
from mandiscan.schemas.header import Patient
from mandiscan.schemas.units import unit_of

Fields = dict[str, Any]


class _Links(BaseModel):
    """Reading only these is much quicker than reading the record."""

    version: int
    id: str
    rerun_of: str | None
    supersedes: str | None
    superseded_by: str | None


def chains_to_cases(store: Store) -> Iterator[None]:
    """A chain is converted whole or not at all, so the chains that are left after a kill are complete."""
    ids: set[str] = set()
    linked: dict[str, set[str]] = defaultdict(set)  # also through records that have been deleted
    for keys in migrations.keys_like(store, keyspace.analysis("*")):
        for stored in records.read_stored(store, keys):
            old = _Links.model_validate_json(isal_zlib.decompress(stored))
            if old.version == 1:
                ids.add(old.id)
                for other in filter(None, (old.rerun_of, old.supersedes, old.superseded_by)):
                    linked[old.id].add(other)
                    linked[other].add(old.id)
        yield
    yield from migrations.transact_each(store, _convert, list(migrations.batches(_chains(ids, linked))))


def _chains(ids: set[str], linked: dict[str, set[str]]) -> Iterator[set[str]]:
    left = set(ids)
    while left:
        reached: set[str] = set()
        new = {left.pop()}
        while new:
            reached |= new
            new = {other for id in new for other in linked.get(id, ())} - reached
        left -= reached
        yield reached & ids


def _convert(chains: list[set[str]], tx: Transaction) -> None:
    keys = [keyspace.analysis(id) for chain in chains for id in chain]
    tx.watch(*keys)
    if len(found := records.read_stored(tx.store, keys)) < len(keys):
        return  # another process has finished, and one has been deleted since
    stored = dict(zip(keys, found, strict=True))
    for ids in chains:
        # One chain at a time: a batch of parsed results would keep the garbage collector busy.
        chain = {id: from_json(isal_zlib.decompress(stored[keyspace.analysis(id)])) for id in ids}
        if all(old["version"] == 1 for old in chain.values()):  # or another process has converted it
            history = _history(chain)
            tx.write.set(keyspace.case(history.case.id), history.case.model_dump_json())
            for record in history.revisions:
                tx.write.set(keyspace.analysis(record.id), records.encode(record.model_dump_json()))


def _history(chain: dict[str, Fields]) -> History:
    ordered = sorted(chain.values(), key=lambda old: _place(old, chain))
    first = min(chain)
    case = CaseRecord(
        id=first[:14] + hashlib.sha256(first.encode()).hexdigest()[:18],  # its time, as in `new_id`
        clinic=ordered[0]["clinic"],
        revision_ids=[old["id"] for old in ordered],
        pacs_group=next((old["notes"]["group"] for old in ordered if "group" in old["notes"]), None),
        deliveries=[
            CaseDelivery(analysis_id=old["id"], filed=_filed(one), **one)
            for old in ordered
            for one in old["deliveries"]
        ],
    )
    history = History(case, [_record(old, case.id, chain) for old in ordered])
    revisions.link(history)
    return history


def _filed(delivery: Fields) -> list[tuple[int, str]]:
    return [(0, name) for name in delivery["sent"] or ["json"] * (delivery["state"] == "delivered")]


def _was_adopted(old: Fields, chain: dict[str, Fields]) -> bool:
    return old["source"] != "rerun" or (old["result"] is not None and not _overtaken_by(old, chain))


def _overtaken_by(old: Fields, chain: dict[str, Fields]) -> Fields | None:
    """The newer images that kept a re-analysis from ever standing."""
    later = chain.get(old["superseded_by"])
    if old["source"] == "rerun" and not old["supersedes"] and later and later["supersedes"] != old["id"]:
        return later if later["source"] != "rerun" else None
    return None


def _place(old: Fields, chain: dict[str, Fields]) -> tuple[datetime, bool, str]:
    """Images took their place as they arrived, and a re-analysis when it ended with a result.

    One with no result follows what it was made from, so that it cannot come to undo a later change.
    """
    id = old["id"]
    while not old["result"] and old["rerun_of"] in chain:
        old = chain[old["rerun_of"]]
    if later := _overtaken_by(old, chain):
        return datetime.fromisoformat(later["created_at"]), False, id
    took_over = old["source"] == "rerun" and old["result"]
    return datetime.fromisoformat(old["ended_at" if took_over else "created_at"]), True, id


def _record(old: Fields, case_id: str, chain: dict[str, Fields]) -> Record:
    notes = old["notes"]
    fields = old | {
        "version": 2,
        "case_id": case_id,
        "adopted": _was_adopted(old, chain),
        "rerun_of": old["rerun_of"] if old["rerun_of"] in chain else None,
        "sample": notes.get("sample"),
        "incomplete": "incomplete" in notes,
        "skip_on": notes.get("skip_on", "").split(),
        "superseded_study_uid": notes.get("superseded_study"),
    }
    if old["result"]:
        with suppress(ValueError, KeyError):  # it is then kept as unreadable, and must not stop the upgrade
            fields["result"] = upgrade_result(old["result"], Patient.model_validate(old["patient"]))
    record = records.from_fields(fields)
    size_px = record.result.size_px if record.result and record.result.kind == "panoramic" else None
    record.study.unit = unit_of(record.study.manufacturer, record.study.model, size_px=size_px)
    if record.result and USED_A_SAVED_SCALE not in record.result.scale.detail:
        record.saved_scales = []
    return record


def jobs_to_lanes(store: Store) -> Iterator[None]:
    for key in map(keyspace.waiting_before_lanes, queues.QUEUES):
        while jobs := store.redis.zrange(key, 0, migrations.BATCH - 1, withscores=True):
            transact(store, partial(_move, key, dict(jobs)))
            yield


def _move(key: str, since: dict[str, float], tx: Transaction) -> None:
    for record in records.read_many(tx.store, list(since)):
        queues.add(tx, record.job, since[record.id])
    tx.write.zrem(key, *since)
