"""Giving each row of a table of DXA results to its patient's case. A doubtful row is left out, and named."""

from collections import defaultdict
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import histories, patients, records, summaries, views
from mandiscan.clinics.principals import Principal
from mandiscan.cohorts.table import loose_id
from mandiscan.outcomes import follow_ups
from mandiscan.outcomes.dxa_table import DateOrder, DxaRow, read_dxa_table
from mandiscan.schemas.follow_up import FollowUpChange, Imported, LeftOutCode, LeftOutRow
from mandiscan.schemas.header import Patient

_CASES_AT_ONCE = 100
_REASONS: dict[LeftOutCode, str] = {
    "incomplete": "It has no patient ID or no T-score.",
    "no_case": "No panoramic of this patient is stored.",
    "several_patients": "Several patients have this ID. Give the issuer, or the date of birth.",
    "other_birth_date": "The stored patient with this ID has another date of birth.",
    "date_needed": "The patient has several panoramics. Give the DXA's date.",
    "too_far_apart": "The DXA is too long before or after the patient's nearest panoramic.",
    "other_row": "Another row gives this panoramic another result, from a date at least as near.",
    "has_t_score": "The case has another DXA result already. Import with `replace` to overwrite it.",
}


class ImportOptions(BaseModel, extra="forbid"):
    dry_run: bool = Field(False, description="Only say what would happen.")
    replace: bool = Field(False, description="Overwrite a case's T-score if the table gives another.")
    within_days: int = Field(730, ge=0, description="How far apart a DXA and its panoramic may be.")
    issuer: str | None = Field(None, description="Of the patient IDs, for rows that name none.")
    date_order: DateOrder | None = Field(None, description="Needed if all dates are such as 03/04/2026.")


class _Case(NamedTuple):
    id: str
    patient: Patient
    day: date
    usable: bool  # measured, and not rejected

    def days_from(self, row: DxaRow) -> int:
        return abs((self.day - row.dxa_date).days) if row.dxa_date else 10**6


def import_t_scores(store: Store, by: Principal, data: bytes, options: ImportOptions) -> Imported:
    """Importing a table twice changes nothing the second time, so one that was cut short can be repeated."""
    columns, rows = read_dxa_table(data, options.date_order)
    cases = _cases_by_patient_id(store, by.clinic, rows)
    outcomes: dict[int, LeftOutCode | bool] = {}  # True if imported, False if unchanged
    claims: dict[str, list[tuple[int, DxaRow]]] = defaultdict(list)
    for row in rows:
        match = _match(row, cases[patients.id_digest(row.patient_id)], options)
        if isinstance(match, _Case):
            claims[match.id].append((match.days_from(row), row))
        outcomes[row.row] = "other_row" if isinstance(match, _Case) else match

    chosen = []
    for case_id, rivals in claims.items():
        fewest_days = min(days for days, _ in rivals)
        nearest = [row for days, row in rivals if days == fewest_days]
        if len({row.t_score for row in nearest}) == 1:
            chosen.append((case_id, nearest[0]))
            outcomes |= {repeated.row: False for repeated in nearest[1:]}
    for start in range(0, len(chosen), _CASES_AT_ONCE):
        outcomes |= transact(store, partial(_record, by, chosen[start : start + _CASES_AT_ONCE], options))
    return Imported(
        imported=sum(outcome is True for outcome in outcomes.values()),
        unchanged=sum(outcome is False for outcome in outcomes.values()),
        columns=columns,
        left_out=[
            LeftOutRow(row=row.row, patient_id=row.patient_id, code=code, reason=_REASONS[code])
            for row in rows
            if isinstance(code := outcomes[row.row], str)
        ],
    )


def _cases_by_patient_id(store: Store, clinic: str, rows: list[DxaRow]) -> dict[int, list[_Case]]:
    stored = summaries.read_all(store, clinic)
    wanted = np.array([patients.id_digest(row.patient_id) for row in rows if row.patient_id], np.uint64)
    stored = stored[
        np.isin(stored["patient_id"], wanted) & stored["ended"] & ~(stored["scan"] | stored["sample"])
    ]
    ids = summaries.analysis_ids(stored)
    unusable = set(summaries.analysis_ids(stored[stored["refused"] | stored["rejected"]]))
    cases = defaultdict(list)
    for start in range(0, len(ids), _CASES_AT_ONCE):
        for record in records.read_many(store, ids[start : start + _CASES_AT_ONCE]):
            case = _Case(
                record.case_id, record.patient, date.fromisoformat(record.day), record.id not in unusable
            )
            cases[patients.id_digest(record.patient.id)].append(case)
    return cases


def _match(row: DxaRow, cases: list[_Case], options: ImportOptions) -> _Case | LeftOutCode:
    if row.patient_id is None or row.t_score is None:
        return "incomplete"
    if issuer := row.issuer or options.issuer:
        cases = [case for case in cases if loose_id(case.patient.issuer or "") == loose_id(issuer)]
    if not (cases := [case for case in cases if row.case_id in (None, case.id)]):
        return "no_case"
    if not (cases := [case for case in cases if _may_be_born(case.patient, row.birth_date)]):
        return "other_birth_date"
    # A spreadsheet drops leading zeros, so 42 may be 0042 even where a patient 42 exists.
    births = {case.patient.birth_date for case in cases} - {None}
    if len({patients.identity(case.patient) for case in cases}) > 1 or len(births) > 1:
        return "several_patients"
    if row.dxa_date and not (cases := [case for case in cases if case.days_from(row) <= options.within_days]):
        return "too_far_apart"
    cases = [case for case in cases if case.usable] or cases
    if not row.dxa_date and len({case.day for case in cases}) > 1:
        return "date_needed"
    return max(cases, key=lambda case: (-case.days_from(row), case.id))  # of one day's, the last retake


def _may_be_born(patient: Patient, day: date | None) -> bool:
    """The century is not compared: a table may have two-digit years."""
    return not (day and patient.birth_date) or patient.birth_date[2:] == day.isoformat()[2:]


def _record(
    by: Principal, chosen: list[tuple[str, DxaRow]], options: ImportOptions, tx: Transaction
) -> dict[int, LeftOutCode | bool]:
    outcomes: dict[int, LeftOutCode | bool] = {}
    for case_id, row in chosen:
        history = histories.load(tx, case_id)
        if not history or loose_id(history.current.patient.id or "") != loose_id(row.patient_id or ""):
            outcomes[row.row] = "no_case"  # erased or corrected meanwhile
            continue
        before = views.own_follow_up(history.current, history.case)
        same_score = before is not None and before.t_score == row.t_score
        if before and same_score and row.dxa_date in (None, before.dxa_date):
            outcomes[row.row] = False
        elif (
            before
            and before.t_score is not None
            and not options.replace
            and (before.dxa_date or not same_score)
        ):
            outcomes[row.row] = "has_t_score"
        else:
            outcomes[row.row] = True
            if not options.dry_run:
                change = FollowUpChange(
                    state="examined", t_score=row.t_score, dxa_date=row.dxa_date, note=before and before.note
                )
                follow_ups.write(tx, by, history, change)
    return outcomes
