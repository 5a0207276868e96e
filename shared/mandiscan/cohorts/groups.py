"""The CBCT paper's statistics of a cohort's features: their ANOVA ranking, and how the groups differ."""

import math
import warnings

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import log_ndtr
from scipy.stats import ttest_ind

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts import classes
from mandiscan.cohorts.cohort import Cohort


class Group(BaseModel):
    rows: int
    patients: int
    mean: dict[str, float]
    sd: dict[str, float]
    p: dict[str, float | None] = Field(
        description="Welch's t-test against the healthy or negative group, on each patient's mean."
    )


def importance(cohort: Cohort) -> dict[str, float]:
    """Each feature's -ln p in an ANOVA of the two classes, highest first.

    Rows count as independent, as in the paper, so this ranks the features and tests nothing.
    """
    x, positive, freedom = cohort.features, cohort.positive, len(cohort.positive) - 2
    within = sum(x[rows].var(axis=0) * rows.sum() for rows in (positive, ~positive))
    log_ratio = np.log(np.maximum((x.var(axis=0) * len(x) + 1e-12) / (within + 1e-12), 1))
    # On thousands of lines p underflows to 0. Wallace's normal form of Student's t keeps its logarithm.
    z = np.sqrt(freedom * log_ratio) * (8 * freedom + 1) / (8 * freedom + 3)
    scores = np.abs(log_ndtr(-z) + math.log(2)).round(2).tolist()
    return dict(sorted(zip(cohort.feature_names, scores, strict=True), key=lambda pair: -pair[1]))


def group_statistics(cohort: Cohort) -> dict[str, Group]:
    """For each group that has rows, the reference first. In a scan, `diseased` joins the positive groups."""
    names = classes.BONE_GROUPS if cohort.kind == "cbct" else (classes.NEGATIVE, classes.POSITIVE)
    members = {name: cohort.groups == name for name in names}
    if cohort.kind == "cbct":
        members["diseased"] = cohort.positive
    reference = _patient_means(cohort, members[names[0]])

    def by_feature(values: Floats) -> dict[str, float]:
        return {name: float(f"{value:.5g}") for name, value in zip(cohort.feature_names, values, strict=True)}

    def describe(name: str, rows: Flags) -> Group:
        means = _patient_means(cohort, rows)
        with warnings.catch_warnings(action="ignore"):  # one patient, or no spread, gives NaN: shown as null
            p = by_feature(ttest_ind(means, reference, equal_var=False).pvalue) if name != names[0] else {}
        return Group(
            rows=int(rows.sum()),
            patients=len(means),
            mean=by_feature(cohort.features[rows].mean(axis=0)),
            sd=by_feature(cohort.features[rows].std(axis=0)),
            p={feature: None if math.isnan(value) else value for feature, value in p.items()},
        )

    return {name: describe(name, rows) for name, rows in members.items() if rows.any()}


def _patient_means(cohort: Cohort, rows: Flags) -> Floats:
    patients = np.unique(cohort.patients[rows], return_inverse=True)[1]
    sums = [np.bincount(patients, column) for column in cohort.features[rows].T]
    return np.column_stack(sums) / np.bincount(patients)[:, None]
