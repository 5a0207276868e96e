"""Cross-validates every classifier that suits a cohort, and trains one of them for use."""

import hashlib
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from mandiscan import cbct
from mandiscan.classifiers.card import Card, Figures
from mandiscan.classifiers.catalogue import CUTOFFS
from mandiscan.classifiers.model import Model, measured_features
from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts.cohort import FLATTERED, SMALL, Cohort, Unmeasured, patients_by_class
from mandiscan.cohorts.fitting import PAPER_C, PAPER_GAMMA
from mandiscan.cohorts.groups import Group, group_statistics, importance
from mandiscan.cohorts.metrics import figures
from mandiscan.cohorts.patient_scores import PatientScores, by_patient
from mandiscan.cohorts.validation import FOLDS, Recipe, Rows, cross_validate, fit, specific_threshold
from mandiscan.panoramic.cutoffs import REFER_BELOW_MM
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.features import MCI_SCORE, MOMENTS
from mandiscan.schemas.options import Kind

# The CBCT paper's three SVMs. Its best three features are taken as it found them, not chosen again.
PAPER_LINE_SVMS = {"svm_4": MOMENTS, "svm_3": ("mean", "median", "mode"), "svm_8": cbct.PAPER_FEATURES}
PANORAMIC_CLASSIFIERS: dict[str, tuple[str, ...]] = {
    "svm": MOMENTS,
    "network": MOMENTS,
    "svm_mci": (*MOMENTS, MCI_SCORE),
}


@dataclass(frozen=True)
class Tuning:
    c: float = PAPER_C
    gamma: float | None = None  # the paper's for panoramics; for CBCT, whose paper gives none, 1 / features
    search: bool = False
    seed: int = 0


class Evaluation(BaseModel):
    kind: Kind
    positive_class: str
    patients: int
    positive_patients: int
    rows: int = Field(description="Radiographs, or lines across the jaw.")
    folds: int = FOLDS
    models: dict[str, Figures]
    patient_scores: list[PatientScores]
    importance: dict[str, float]
    groups: dict[str, Group]
    unmeasured: list[Unmeasured]
    notes: list[str]


@dataclass(frozen=True)
class HeldOut:
    """Each classifier's cross-validated scores, for ROC curves."""

    positive: Flags
    scores: dict[str, Floats]


def evaluate(whole: Cohort, tuning: Tuning) -> tuple[Evaluation, HeldOut]:
    cohort = whole.classified()
    verdicts = {name: cross_validate(*_plan(cohort, name, tuning)) for name in _classifiers(cohort)}
    if cohort.kind == "panoramic":
        width_mm = cohort.columns(["mean"])[:, 0]
        verdicts[CUTOFFS] = -width_mm, width_mm < REFER_BELOW_MM
    evaluation = Evaluation(
        kind=cohort.kind,
        positive_class=cohort.positive_class,
        patients=cohort.patient_count,
        positive_patients=patients_by_class(cohort.groups, cohort.patients)[0],
        rows=len(cohort.features),
        models={name: figures(*each, cohort.positive, cohort.together) for name, each in verdicts.items()},
        patient_scores=by_patient(cohort, verdicts),
        importance=importance(cohort),
        groups=group_statistics(whole),
        unmeasured=cohort.unmeasured,
        notes=cohort.notes + ([cohort.unfit_to_serve] if cohort.unfit_to_serve else []),
    )
    return evaluation, HeldOut(cohort.positive, {name: scores for name, (scores, _) in verdicts.items()})


def train(
    whole: Cohort,
    tuning: Tuning,
    *,
    classifier: str = "svm",
    name: str | None = None,
    trained_on: str | None = None,
    simulated: bool = False,
) -> Model:
    """A model fitted on the whole cohort, with its cross-validated figures on its card.

    The same cohort always gives the same model. Without `name`, it is named by a digest of its content.
    """
    cohort = whole.classified()
    if cohort.unfit_to_serve:
        raise Refusal(ErrorCode.COHORT_INVALID, cohort.unfit_to_serve)
    if classifier not in (choices := _classifiers(cohort)):
        raise Refusal(
            ErrorCode.COHORT_INVALID, f"This cohort can train {', '.join(choices)}, but not {classifier}."
        )
    rows, recipe = _plan(cohort, classifier, tuning)
    scorer, threshold = fit(rows, recipe)
    ill = patients_by_class(cohort.groups, cohort.patients)[0]
    size = f"{cohort.patient_count} patients, {ill} of them positive ({cohort.positive_class})"
    model = Model(
        name=f"{'hac' if cohort.kind == 'panoramic' else 'cbct'}-{classifier}",
        kind=cohort.kind,
        features_version=measured_features(cohort.kind)[0],
        feature_names=choices[classifier],
        threshold=threshold,
        scorer=scorer,
        card=Card(
            trained_on=trained_on or f"A {'simulated' if simulated else 'local'} cohort of {size}",
            simulated=simulated,
            positive_class=cohort.positive_class,
            patients=cohort.patient_count,
            positive_patients=ill,
            rows=len(cohort.features),
            figures=figures(*cross_validate(rows, recipe), cohort.positive, cohort.together),
            caveat=next((note for note in (FLATTERED, SMALL) if note in cohort.notes), None),
        ),
    )
    digest = hashlib.sha256(model.model_dump_json().encode()).hexdigest()
    return Model.model_validate(dict(model) | {"name": name or f"{model.name}-{digest[:8]}"})


def _classifiers(cohort: Cohort) -> dict[str, tuple[str, ...]]:
    """The features of each classifier. For scans, `svm` takes all that the cohort has."""
    choices = (
        {"svm": cohort.feature_names} | PAPER_LINE_SVMS if cohort.kind == "cbct" else PANORAMIC_CLASSIFIERS
    )
    return {
        name: features for name, features in choices.items() if set(features) <= set(cohort.feature_names)
    }


def _plan(cohort: Cohort, classifier: str, tuning: Tuning) -> tuple[Rows, Recipe]:
    names = _classifiers(cohort)[classifier]
    recipe = Recipe(network=classifier == "network", c=tuning.c, search=tuning.search, seed=tuning.seed)
    if cohort.kind == "cbct":
        recipe = replace(recipe, gamma=tuning.gamma or 1 / len(names), threshold=specific_threshold)
    else:
        recipe = replace(recipe, gamma=tuning.gamma or PAPER_GAMMA, width_column=names.index("mean"))
    return Rows(cohort.columns(names), cohort.positive, cohort.together), recipe
