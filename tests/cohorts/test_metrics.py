from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from mandiscan.cohorts.metrics import figures

NAMES = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "lr_positive", "f1")


def from_table(tp, fp, tn, fn, rows_each=1):
    predicted = np.repeat([True, True, False, False], [tp, fp, tn, fn]).repeat(rows_each)
    positive = np.repeat([True, False, False, True], [tp, fp, tn, fn]).repeat(rows_each)
    return figures(predicted.astype(float), predicted, positive, np.arange(len(positive)) // rows_each)


# The counts are Table 1 of the panoramic paper and Table 2 of the CBCT paper; the figures follow from them.
@pytest.mark.parametrize(
    ("table", "expected"),
    [
        pytest.param((23, 11, 64, 2), (0.920, 0.853, 0.676, 0.970, 0.870, 6.273, 0.780), id="spine-svm"),
        pytest.param((22, 13, 62, 3), (0.880, 0.827, 0.629, 0.954, 0.840, 5.077, 0.733), id="spine-network"),
        pytest.param((23, 13, 63, 1), (0.958, 0.829, 0.639, 0.984, 0.860, 5.603, 0.767), id="neck-svm"),
        pytest.param((22, 14, 62, 2), (0.917, 0.816, 0.611, 0.969, 0.840, 4.976, 0.733), id="neck-network"),
        pytest.param((827, 100, 803, 86), (0.906, 0.889, 0.892, 0.903, 0.898, 8.179, 0.899), id="cbct-4"),
        pytest.param((846, 35, 913, 22), (0.975, 0.963, 0.960, 0.976, 0.969, 26.399, 0.967), id="cbct-3"),
        pytest.param((945, 0, 870, 1), (0.999, 1, 1, 0.999, 0.999, None, 0.999), id="cbct-8"),
    ],
)
def test_the_papers_confusion_tables(table, expected):
    found = from_table(*table)
    assert (found.tp, found.fp, found.tn, found.fn) == table
    assert tuple(getattr(found, name) for name in NAMES) == pytest.approx(expected, abs=6e-4)


def test_one_row_a_patient_gives_wilsons_interval():
    wilson = binomtest(23, 25).proportion_ci(method="wilson")
    assert from_table(23, 11, 64, 2).intervals["sensitivity"] == pytest.approx(tuple(wilson), abs=1e-4)


def test_repeating_each_patients_row_narrows_no_interval():
    once, often = from_table(23, 11, 64, 2), from_table(23, 11, 64, 2, rows_each=300)
    for name, interval in once.intervals.items():
        assert often.intervals[name] == pytest.approx(interval, abs=1e-3)


def test_ten_patients_with_no_error_prove_little():
    found = from_table(10, 0, 10, 0, rows_each=100)
    assert found.intervals["sensitivity"] == found.intervals["auc"] == pytest.approx((0.7225, 1), abs=1e-4)
    assert found.lr_positive is None
    assert found.intervals["lr_positive"][1] is None


@pytest.mark.parametrize(("patients", "rows_each"), [(20, 1), (100, 1), (20, 50), (60, 50)])
def test_intervals_cover_the_truth_about_95_times_in_100(patients, rows_each):
    rng = np.random.default_rng(0)
    share = NormalDist().cdf(0.75)
    truth = {"sensitivity": share, "accuracy": share, "f1": share, "lr_positive": share / (1 - share)}
    truth["auc"] = NormalDist().cdf(1.5 / 2**0.5)
    who = np.arange(patients).repeat(rows_each)
    positive = who % 2 == 0
    covered = []
    for _ in range(400):
        scores = 1.5 * positive + 0.6 * rng.normal(size=patients)[who] + 0.8 * rng.normal(size=len(who))
        found = figures(scores, scores >= 0.75, positive, who).intervals
        covered.append(
            [found[name][0] <= value <= (found[name][1] or np.inf) for name, value in truth.items()]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.96, abs=0.035)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 8)), max_size=40))
def test_any_rows_give_the_textbook_auc_and_intervals_round_each_figure(rows):
    scores, positive, patients = map(np.array, zip((2, True, 0), (3, False, 1), *rows, strict=True))
    found = figures(scores.astype(float), scores >= 4, positive, patients)
    assert found.auc == pytest.approx(roc_auc_score(positive, scores), abs=1e-4)
    for name, (low, high) in found.intervals.items():
        if (value := getattr(found, name)) is not None:
            assert low <= value <= high
