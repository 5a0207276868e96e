"""Questions to the audit trail. It names no patient, so a patient is found by the ids of their analyses."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from mandiscan.backend.store import Store
from mandiscan.cases import records, search
from mandiscan.cases.search import Search
from mandiscan.clinics import audit, keys
from mandiscan.schemas.access import AuditFilter, AuditLine
from mandiscan.schemas.spreadsheets import inert

COLUMNS = ("time", "actor", "actor_name", "action", "subject", "address", "reason", "request", "id")
ROWS_AT_ONCE = 1000


def find(store: Store, clinic: str, wanted: AuditFilter, before: str | None = None) -> Iterator[AuditLine]:
    """Newest first. Every given filter must match."""
    names = {one.id: one.name for one in keys.every_principal(store) if one.clinic == clinic}
    choices: dict[str, set[str]] = {}
    first_seen = None
    if wanted.patient_id:
        found = list(_analyses_of(store, clinic, wanted.patient_id.strip(), wanted.issuer))
        choices["subject"] = {id for record in found for id in (record.id, record.case_id, audit.ANY_CASE)}
        first_seen = min((record.created_at for record in found), default=None)
    if wanted.analysis_id:
        choices["subject"] = choices.get("subject", {wanted.analysis_id}) & {wanted.analysis_id}
    if wanted.actor:
        part = wanted.actor.strip().casefold()
        choices["actor"] = {wanted.actor, *(id for id, name in names.items() if part in name.casefold())}
    if wanted.action:  # to ask who read must not miss those who came by a link
        choices["action"] = {wanted.action, f"{wanted.action} by link"}
    if wanted.address:
        choices["address"] = {wanted.address}
    for line in audit.lines(store, clinic, choices, wanted.since, wanted.until, before):
        if line.subject == audit.ANY_CASE and first_seen and line.time < first_seen:
            continue
        line.actor_name = names.get(line.actor) or None
        yield line


def _analyses_of(store: Store, clinic: str, patient_id: str, issuer: str | None) -> Iterator[records.Record]:
    query = Search(patient_id=patient_id, current="all", limit=200)
    while patient_id:
        ids, query.cursor = search.find(store, clinic, query)
        for record in records.read_many(store, ids):
            if not issuer or record.patient.issuer == issuer:
                yield record
        if not query.cursor:
            return


def as_csv(lines: Iterator[AuditLine]) -> Iterator[str]:
    """In pieces. The byte order mark is what makes Excel read names as UTF-8."""
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"
    while piece := [line.model_dump(mode="json") for line in islice(lines, ROWS_AT_ONCE)]:
        text = io.StringIO()
        csv.writer(text).writerows([inert(line[name] or "") for name in COLUMNS] for line in piece)
        yield text.getvalue()
