"""An evaluation and a model's card as text, in the papers' tables."""

from collections.abc import Mapping, Sequence

from mandiscan.classifiers.card import Figures
from mandiscan.classifiers.model import Model
from mandiscan.cohorts.cohort import Cohort, unmeasured_lines
from mandiscan.cohorts.evaluation import Evaluation
from mandiscan.cohorts.table import quoted

_COUNTS = {"tp": "True positive", "fn": "False negative", "fp": "False positive", "tn": "True negative"}
_FIGURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "accuracy": "Accuracy",
    "lr_positive": "LR+",
    "f1": "F1",
    "auc": "AUC",
}
_ROWS = {"panoramic": "radiographs", "cbct": "lines across the jaw"}
_PATIENTS_SHOWN = 40  # more would bury the figures; scores.csv has them all
_METHOD = "Cross-validated in five folds, split by patient. In brackets, 95% intervals by patient."


def describe_evaluation(evaluation: Evaluation) -> str:
    groups = evaluation.groups
    by_group = [
        ["Feature", "-ln p", *groups],
        ["(patients)", "", *(str(group.patients) for group in groups.values())],
    ]
    for name, score in evaluation.importance.items():
        means = (f"{g.mean[name]:.3f}" + _p_value(g.p.get(name)) for g in groups.values())
        by_group.append([name, f"{score:.1f}", *means])
    return _paragraphs(
        f"{evaluation.rows} {_ROWS[evaluation.kind]} of {evaluation.patients} patients, "
        f"{evaluation.positive_patients} of them positive ({evaluation.positive_class}).\n{_METHOD}",
        _side_by_side(evaluation.models),
        _patients(evaluation) if evaluation.patients <= _PATIENTS_SHOWN else "",
        f"Features by ANOVA rank, with each group's mean. p is by patient, against {next(iter(groups))}.",
        _aligned(by_group),
        "\n".join(unmeasured_lines(evaluation.unmeasured)),
        "\n".join(evaluation.notes),
    )


def describe_training(model: Model, cohort: Cohort) -> str:
    card = model.card
    facts = [
        ["Model", model.name],
        ["Trained on", card.trained_on],
        ["Rows", f"{card.rows} {_ROWS[model.kind]}"],
        ["Features", f"{', '.join(model.feature_names)} (version {model.features_version})"],
        ["Threshold", f"{model.threshold:.3f}"],
    ]
    return _paragraphs(
        _aligned(facts),
        _METHOD,
        _side_by_side({model.name: card.figures}) if card.figures else "",
        "\n".join(unmeasured_lines(cohort.unmeasured)),
        "\n".join(cohort.notes),
    )


def _patients(evaluation: Evaluation) -> str:
    rows = [["Patient", "Class", *evaluation.models]]
    for each in evaluation.patient_scores:
        cells = [
            f"{score:.3f} ({each.suspect_rows[name]}/{each.rows})" for name, score in each.scores.items()
        ]
        rows.append([quoted(each.patient_id)[1:-1], "positive" if each.positive else "negative", *cells])
    return f"Each patient's highest held-out score, and their share of suspect rows.\n\n{_aligned(rows)}"


def _side_by_side(models: Mapping[str, Figures]) -> str:
    rows = [["", *models]]
    rows += [
        [title, *(str(getattr(each, name)) for each in models.values())] for name, title in _COUNTS.items()
    ]
    rows += [
        [title, *(_with_interval(each, name) for each in models.values())] for name, title in _FIGURES.items()
    ]
    return _aligned(rows)


def _with_interval(figures: Figures, name: str) -> str:
    value, (low, high) = getattr(figures, name), figures.intervals[name]
    if value is None:
        return "undefined" if low is None else f"over {low:.2f}"
    digits = 2 if name == "lr_positive" else 3
    return f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def _p_value(p: float | None) -> str:
    return "" if p is None else " (p<0.001)" if p < 0.001 else f" (p={p:.3f})"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
