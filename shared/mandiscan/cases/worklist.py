"""A clinic's cases by what they wait for. Pages and counts both come from the search index."""

import csv
import io
from collections.abc import Iterator
from datetime import timedelta
from typing import get_args

from pydantic import Field

from mandiscan.backend.store import Store
from mandiscan.cases import records, search, views
from mandiscan.cases.search import Browsing, Search
from mandiscan.cases.search_days import FIRST_DAY, periods_between
from mandiscan.reports.identity import spoken_name
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.follow_up import today
from mandiscan.schemas.options import Kind
from mandiscan.schemas.review import Stage
from mandiscan.schemas.spreadsheets import inert_row
from mandiscan.schemas.worklist import StageCounts, Worklist

STAGES: tuple[Stage, ...] = get_args(Stage)
COLUMNS = (
    *("stage", "overdue", "patient_id", "issuer", "patient_name", "birth_date", "age", "sex"),
    *("study_date", "accession_number", "unit", "kind", "verdict", "refer", "mcw_mm", "mci", "by_hand"),
    *("error", "decision", "reviewer", "reviewed_at", "review_note"),
    *("follow_up", "due_on", "t_score", "dxa_date", "case_id", "analysis_id"),
)


class WorklistQuery(Browsing):
    stage: Stage | None = Field(None, description="By default, all five.")
    kind: Kind | None = None
    overdue: bool = Field(False, description="Only the referrals that have waited past their `due_on`.")


def read(store: Store, clinic: str, query: WorklistQuery) -> Worklist:
    groups = {stage: _terms_of(query, stage) for stage in STAGES} | {"overdue": _overdue_terms(query)}
    counts = dict(zip(groups, search.count(store, clinic, list(groups.values())), strict=True))
    items, cursor = _page(store, clinic, query)
    return Worklist(items=items, next=cursor, counts=StageCounts.model_validate(counts))


def as_csv(store: Store, clinic: str, query: WorklistQuery) -> Iterator[str]:
    """Every row, a page at a time."""
    yield f"\N{BYTE ORDER MARK}{','.join(COLUMNS)}\r\n"  # without the mark, Excel garbles names
    query = query.model_copy(update={"limit": search.MAX_PAGE})
    while True:
        items, query.cursor = _page(store, clinic, query)
        csv.DictWriter(table := io.StringIO(), COLUMNS).writerows(map(_row, items))
        yield table.getvalue()
        if not query.cursor:
            return


def _terms_of(query: WorklistQuery, *stages: Stage) -> list[search.Fact]:
    return [("stage", (stage, query.kind, query.unit or None)) for stage in stages]


def _overdue_terms(query: WorklistQuery) -> list[search.Fact]:
    periods = periods_between(FIRST_DAY, today() - timedelta(days=1))
    return [("due", (period, query.kind, query.unit or None)) for period in periods]


def _page(store: Store, clinic: str, query: WorklistQuery) -> tuple[list[Analysis], str | None]:
    wanted = _terms_of(query, query.stage) if query.stage else _terms_of(query, *STAGES)
    if query.overdue:
        wanted = _overdue_terms(query) if query.stage in (None, "referred") else []
    browsing = {name: getattr(query, name) for name in Browsing.model_fields.keys() - {"unit"}}
    ids, cursor = search.find(store, clinic, Search(**browsing, current="all"), any_of=wanted)
    return views.analyses(store, records.read_many(store, ids)), cursor


def _row(analysis: Analysis) -> dict[str, object]:
    patient, study, result, review = analysis.patient, analysis.study, analysis.result, analysis.review
    cells: dict[str, object] = {
        "stage": analysis.stage,
        "patient_id": patient.id,
        "issuer": patient.issuer,
        "patient_name": spoken_name(patient.name or ""),
        "birth_date": patient.birth_date,
        "age": patient.age,
        "sex": patient.sex,
        "study_date": study.date,
        "accession_number": study.accession_number,
        "unit": study.unit and study.unit.name,
        "error": analysis.error and analysis.error.code,
        "case_id": analysis.case_id,
        "analysis_id": analysis.id,
    }
    if result:
        cells |= {
            "kind": result.kind,
            "verdict": result.diagnosis.label,
            "refer": result.diagnosis.refer and not analysis.rejected,
            "mcw_mm": result.mcw and result.mcw.mm,
            "mci": result.mci.grade if result.kind == "panoramic" and result.mci else None,
            "by_hand": result.wordings.by_hand,
        }
    if review:
        cells |= {
            "decision": review.decision,
            "reviewer": review.reviewer,
            "reviewed_at": review.reviewed_at.isoformat(timespec="seconds"),
            "review_note": review.note,
        }
    if (follow_up := analysis.follow_up) and not follow_up.other_patient:
        cells |= follow_up.model_dump(include={"overdue", "due_on", "t_score", "dxa_date"})
        cells["follow_up"] = follow_up.state
    return inert_row(cells)
