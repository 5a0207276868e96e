"""A clinic's cases with DXA results, as the table that `mandiscan evaluate` and `train` read."""

import csv
import io

import numpy as np

from mandiscan.backend.store import Store
from mandiscan.cases import patients, records, summaries, views
from mandiscan.outcomes.selection import CaseSelection, select
from mandiscan.schemas.analysis import Analysis
from mandiscan.schemas.features import MCI_SCORE, MOMENTS
from mandiscan.schemas.spreadsheets import inert_row

COLUMNS = (
    *("patient_id", "issuer", "t_score", *MOMENTS, MCI_SCORE, "age", "sex"),
    *("case_id", "study_date", "dxa_date", "unit", "scale_source", "verdict"),
)
_READ_AT_ONCE = 500


def cohort_csv(store: Store, clinic: str, selection: CaseSelection) -> str:
    """A refused or rejected case has no width to learn from, and is left out."""
    rows, _ = select(store, clinic, selection)
    rows = rows[~(np.isnan(rows["t_score"]) | rows["scan"] | rows["rejected"])]
    ids = sorted(summaries.analysis_ids(rows))
    writer = csv.DictWriter(table := io.StringIO(), COLUMNS)
    writer.writeheader()
    for start in range(0, len(ids), _READ_AT_ONCE):
        found = views.analyses(store, records.read_many(store, ids[start : start + _READ_AT_ONCE]))
        writer.writerows(filter(None, map(_row, found)))
    return table.getvalue()


def _row(analysis: Analysis) -> dict[str, object] | None:
    result, patient, follow_up = analysis.result, analysis.patient, analysis.follow_up
    if not (follow_up and result and result.kind == "panoramic" and result.method == "edges"):
        return None
    if not result.sides.traced():  # calipers give none of the widths' moments
        return None
    cells = {
        "patient_id": patients.known_id(patient) or analysis.case_id,
        "issuer": patient.issuer,
        "t_score": follow_up.t_score,
        **result.feature_values(),
        "age": patient.age,
        "sex": patient.sex,
        "case_id": analysis.case_id,
        "study_date": analysis.study.date,
        "dxa_date": follow_up.dxa_date,
        "unit": analysis.study.unit and analysis.study.unit.name,
        "scale_source": result.scale.source,
        "verdict": result.diagnosis.label,
    }
    return inert_row(cells)
