"""Each patient's cross-validated scores, so that a cohort's errors can be looked up."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts.cohort import Cohort
from mandiscan.schemas.spreadsheets import inert


class PatientScores(BaseModel):
    patient_id: str
    positive: bool = Field(description="By the table: one of the patient's rows is positive.")
    rows: int
    scores: dict[str, float] = Field(
        description="For each classifier, the highest of the rows. The cut-offs' is the width in mm, negated."
    )
    suspect_rows: dict[str, int] = Field(
        description="For each classifier, the rows that reach its threshold."
    )


def by_patient(cohort: Cohort, verdicts: Mapping[str, tuple[Floats, Flags]]) -> list[PatientScores]:
    """The most suspect patient first. `verdicts` has each classifier's score and verdict for each row."""
    order = np.argsort(cohort.patients, kind="stable")
    patients, starts, rows = np.unique(cohort.patients[order], return_index=True, return_counts=True)
    positive = np.logical_or.reduceat(cohort.positive[order], starts)
    highest = {name: np.maximum.reduceat(each[0][order], starts).round(4) for name, each in verdicts.items()}
    suspect = {name: np.add.reduceat(each[1][order].astype(int), starts) for name, each in verdicts.items()}
    return [
        PatientScores(
            patient_id=cohort.patient_ids[patients[index]],
            positive=bool(positive[index]),
            rows=rows[index],
            scores={name: scores[index] for name, scores in highest.items()},
            suspect_rows={name: counts[index] for name, counts in suspect.items()},
        )
        for index in np.argsort(-highest["svm"], kind="stable")
    ]


def write_scores(patients: Sequence[PatientScores], path: Path) -> Path:
    names = list(patients[0].scores)
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["patient_id", "positive", "rows", *names, *(f"{name}_suspect_rows" for name in names)]
        )
        writer.writerows(
            [inert(p.patient_id), int(p.positive), p.rows, *p.scores.values(), *p.suspect_rows.values()]
            for p in patients
        )
    return path
