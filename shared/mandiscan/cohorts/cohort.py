"""A measured cohort: rows of features, each with its group and its patient."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts import classes
from mandiscan.cohorts.table import some_rows
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Kind

MIN_PATIENTS = 5  # in each class: one for each of five folds
FEW_PATIENTS = 10  # in a class; under this, a single patient moves a figure by more than a tenth
SMALL = "A class has fewer than ten patients, so the figures and the threshold are rough. Mind the intervals."
FLATTERED = "The same images stood in training and in testing, so the figures are too good."
_ILL = (classes.POSITIVE, classes.SCLEROTIC, classes.NECROTIC)
_WELL = (classes.NEGATIVE, classes.HEALTHY)


class Unmeasured(BaseModel):
    """A row of the table that is left out: it has no outcome, or gave no features."""

    row: int
    file: str
    code: str
    detail: str


@dataclass(frozen=True)
class Cohort:
    """A row is a radiograph, or a line across the jaw in a scan."""

    kind: Kind
    positive_class: str
    feature_names: tuple[str, ...]
    features: Floats  # (rows, features)
    groups: NDArray[np.str_]  # (rows,): a name from `classes`
    patients: NDArray[np.intp]  # (rows,): a number for each patient
    patient_ids: dict[int, str]  # for each of those numbers, as the table first writes it
    together: NDArray[np.intp]  # (rows,): as `patients`, but sharers of a file are one. Folds follow this
    unmeasured: list[Unmeasured] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unfit_to_serve: str | None = None  # why a model trained on these features would misjudge real uploads

    @cached_property
    def positive(self) -> Flags:
        return np.isin(self.groups, _ILL)

    @property
    def patient_count(self) -> int:
        return len(np.unique(self.patients))

    def columns(self, names: Sequence[str]) -> Floats:
        return self.features[:, [self.feature_names.index(name) for name in names]]

    def classified(self) -> "Cohort":
        """Without the normal-appearing bone of patients, which the paper counts in neither class."""
        rows = self.groups != classes.NORMAL_APPEARING
        return replace(
            self,
            features=self.features[rows],
            groups=self.groups[rows],
            patients=self.patients[rows],
            together=self.together[rows],
        )


def patients_by_class(groups: NDArray[np.str_], patients: NDArray[Any]) -> tuple[int, int]:
    """How many patients have a positive row, and how many a negative one."""
    ill, well = (len(np.unique(patients[np.isin(groups, names)])) for names in (_ILL, _WELL))
    return ill, well


def check_size(
    groups: NDArray[np.str_],
    patients: NDArray[Any],
    positive_class: str,
    unmeasured: Collection[Unmeasured] = (),
) -> None:
    ill, well = patients_by_class(groups, patients)
    if min(ill, well) >= MIN_PATIENTS:
        return
    if ill and well:
        code, cause = ErrorCode.COHORT_TOO_SMALL, "Too few patients"
    elif ill or well:
        code, cause = ErrorCode.COHORT_ONE_CLASS, "The cohort has only one class"
    else:
        code, cause = ErrorCode.COHORT_TOO_SMALL, "The cohort has no rows to learn from"
    lines = [
        f"{cause}: {ill} positive ({positive_class}) and {well} negative. "
        f"Each class needs at least {MIN_PATIENTS} patients.",
        *unmeasured_lines(unmeasured),
    ]
    raise Refusal(code, "\n".join(lines))


def unmeasured_lines(unmeasured: Collection[Unmeasured]) -> list[str]:
    lines = []
    if unknown := [each.row for each in unmeasured if each.code == ErrorCode.OUTCOME_MISSING]:
        lines.append(
            f"Rows with no T-score or label, which are left out: {len(unknown)} ({some_rows(unknown)})"
        )
    if failed := [each for each in unmeasured if each.code != ErrorCode.OUTCOME_MISSING]:
        lines.append(f"Rows that could not be measured, and are left out: {len(failed)}")
    return lines + [f"  Row {each.row}, {each.file!r}: {each.detail}" for each in failed]
