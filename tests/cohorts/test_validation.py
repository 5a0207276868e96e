import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import f_oneway, ttest_ind
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from mandiscan.cohorts import fitting, validation
from mandiscan.cohorts.evaluation import Tuning, evaluate
from mandiscan.cohorts.fitting import fit_network, fit_svm
from mandiscan.cohorts.groups import group_statistics, importance
from mandiscan.cohorts.metrics import auc
from mandiscan.cohorts.validation import Recipe, Rows, cross_validate, fit, folds, sensitive_threshold
from tests.support.cohorts import feature_rows, load_rows, trained_model


def two_groups(count, *, apart=1.5, seed=0):
    rng = np.random.default_rng(seed)
    positive = np.arange(count) % 4 == 0
    features = rng.normal(size=(count, 4))
    features[:, 0] -= apart * positive
    return Rows(features, positive, np.arange(count))


def test_shuffled_labels_on_repeated_patients_score_as_chance(tmp_path):
    patients = feature_rows(160)
    t_scores = np.random.default_rng(1).permutation([row["t_score"] for row in patients])
    rows = [row | {"t_score": t} for row, t in zip(patients, t_scores, strict=True)] * 4
    cohort = load_rows(tmp_path, rows)
    for found in evaluate(cohort, Tuning(c=100, gamma=2))[0].models.values():
        assert found.auc == pytest.approx(0.5, abs=0.1)
    # The same SVM learns these rows by heart if a patient's copies fall in several folds.
    by_row = Rows(cohort.features, cohort.positive, np.arange(len(rows)))
    assert auc(cross_validate(by_row, Recipe(c=100, gamma=2))[0], cohort.positive) > 0.95


@given(st.lists(st.tuples(st.integers(0, 60), st.booleans()), max_size=80), st.integers(0, 9))
def test_folds_never_split_a_patient_and_each_has_both_classes(extra, seed):
    patients, positive = map(np.array, zip(*((n, n < 5) for n in range(10)), *extra, strict=True))
    held_out = list(folds(Rows(np.zeros((len(patients), 1)), positive, patients), seed))
    assert (np.sum(held_out, axis=0) == 1).all()
    for rows in held_out:
        assert not set(patients[rows]) & set(patients[~rows])
        assert set(positive[rows]) == {True, False}


@pytest.mark.parametrize(
    "recipe", [Recipe(), Recipe(network=True), Recipe(search=True)], ids=["svm", "network", "search"]
)
def test_a_held_out_patient_changes_nothing_of_its_folds_model(recipe, monkeypatch):
    monkeypatch.setattr(validation, "SEARCH_C", (1, 100))
    monkeypatch.setattr(validation, "SEARCH_GAMMA", (0.125,))
    rows = two_groups(60)
    stray, *others = np.flatnonzero(next(folds(rows, 0)))
    before = cross_validate(rows, recipe)
    rows.features[stray] = 1000
    for was, now in zip(before, cross_validate(rows, recipe), strict=True):
        assert (was[others] == now[others]).all()


@pytest.mark.parametrize(
    "recipe", [Recipe(), Recipe(network=True), Recipe(c=30, gamma=0.5)], ids=["svm", "network", "overfitted"]
)
def test_the_threshold_finds_nine_in_ten_new_positives(recipe):
    new = two_groups(8000, seed=99)
    found = []
    for seed in range(3):
        scorer, threshold = fit(two_groups(300, seed=seed), recipe)
        found.append((scorer.scores(new.features[new.positive]) >= threshold).mean())
    assert np.mean(found) == pytest.approx(0.9, abs=0.04)


def test_the_threshold_lies_in_the_gap_between_classes_that_are_far_apart():
    scores = np.array([0.1, 0.2] * 5 + [0.8, 0.9] * 5)
    assert sensitive_threshold(scores, scores > 0.5) == pytest.approx(0.5)


def test_the_search_finds_the_narrow_kernel_that_a_chequerboard_needs():
    features = np.random.default_rng(0).uniform(0, 3, (200, 2))
    rows = Rows(features, np.floor(features).sum(axis=1) % 2 == 0, np.arange(200))
    chosen = fit(rows, Recipe(search=True))[0].classifier
    assert (chosen.c, chosen.gamma) == (100, 0.5)


def test_the_stored_svm_scores_as_scikit_learn_does():
    features, positive, _ = two_groups(200)
    scorer = fit_svm(features, positive)
    scaled = scorer.scaling.apply(features)
    expected = SVC(gamma=0.125, class_weight="balanced").fit(scaled, positive).decision_function(scaled)
    assert scorer.scores(features) == pytest.approx(1 / (1 + np.exp(-expected)), abs=1e-4)


def test_the_stored_network_scores_as_scikit_learn_does(monkeypatch):
    made = []
    monkeypatch.setattr(
        fitting, "MLPClassifier", lambda *a, **k: made.append(MLPClassifier(*a, **k)) or made[0]
    )
    features, positive, _ = two_groups(200)
    scorer = fit_network(features, positive)
    expected = made[0].predict_proba(scorer.scaling.apply(features))[:, 1]
    assert scorer.scores(features) == pytest.approx(expected, abs=1e-4)
    assert auc(expected, positive) > 0.8


def test_a_value_far_outside_the_cohort_scores_as_its_edge():
    scorer, threshold = fit(two_groups(200), Recipe())
    thinner, thicker = scorer.scores([[-50, 0, 0, 0], [50, 0, 0, 0]])
    assert thicker < threshold < thinner


@pytest.mark.parametrize("seed", range(4))
def test_a_very_thick_cortex_scores_no_higher_than_a_normal_one(tmp_path, seed):
    model = trained_model(tmp_path, patients=100, seed=seed, thin_mm=3.1, sd_mm=0.8)
    widths_mm = np.arange(1, 8, 0.25)
    shapes = [(row["variance"], row["skewness"], row["kurtosis"]) for row in feature_rows(100, seed=seed)]
    scores = np.array([model.scores([(width, *shape) for shape in shapes]).mean() for width in widths_mm])
    assert scores[0] == pytest.approx(scores.max(), abs=0.01)
    assert scores[-1] == pytest.approx(scores.min(), abs=0.01)


def test_a_large_cohort_is_sampled_without_losing_its_rare_class():
    features = np.random.default_rng(0).normal(size=(100_000, 2))
    positive = np.arange(len(features)) < 30
    features[positive] += 6
    scorer = fit_svm(features, positive, max_rows=200)
    assert len(scorer.classifier.vectors) <= 200
    assert (scorer.scores(features[positive]) > 0.5).all()


def test_importance_is_minus_log_p_of_an_anova(tmp_path):
    cohort = load_rows(tmp_path, feature_rows(40))
    expected = -np.log(f_oneway(cohort.features[cohort.positive], cohort.features[~cohort.positive]).pvalue)
    found = importance(cohort)
    assert next(iter(found)) == "mean"
    assert [found[name] for name in cohort.feature_names] == pytest.approx(expected, rel=0.01, abs=0.01)


def test_importance_still_ranks_where_p_underflows(tmp_path):
    rows = [row | {"kurtosis": row["mean"] + row["skewness"]} for row in feature_rows(6000)]
    found = importance(load_rows(tmp_path, rows))
    assert 800 < found["kurtosis"] < found["mean"] < 10_000


def test_groups_are_compared_by_patient_not_by_row(tmp_path):
    once = load_rows(tmp_path, feature_rows(30))
    ill, well = (once.columns(["skewness"])[rows, 0] for rows in (once.positive, ~once.positive))
    group = group_statistics(load_rows(tmp_path, feature_rows(30) * 20))["positive"]
    assert (group.rows, group.patients) == (300, 15)
    assert group.mean["skewness"] == pytest.approx(ill.mean(), rel=1e-3)
    assert group.p["skewness"] == pytest.approx(ttest_ind(ill, well, equal_var=False).pvalue, rel=1e-3)
