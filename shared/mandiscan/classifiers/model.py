"""The model file: JSON that holds only numbers and words, so loading one can run no code."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

from numpy.typing import ArrayLike
from pydantic import Field, ValidationError, model_validator

from mandiscan.classifiers.card import Card, Line
from mandiscan.classifiers.scorer import MAX_FEATURES, Floats, Scorer, Stored
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.features import FEATURES_VERSION, MEANING_SINCE
from mandiscan.schemas.options import Kind
from mandiscan.schemas.results.findings import ModelUsed

MAX_MODEL_BYTES = 4 * 2**20  # several times the largest file that `mandiscan train` writes
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"  # no dot and no slash: a name is never a path

Name = Annotated[str, Field(pattern=NAME_PATTERN)]


def is_name(text: str) -> bool:
    return bool(re.fullmatch(NAME_PATTERN, text))


def measured_features(kind: Kind) -> tuple[int, tuple[str, ...]]:
    """The version and the names of the features that this release measures."""
    return FEATURES_VERSION[kind], tuple(MEANING_SINCE[kind])


def retraining_reason(kind: Kind, version: int, names: tuple[str, ...]) -> str | None:
    """Why this release cannot use a model that was trained on these features. None if it can."""
    since = MEANING_SINCE[kind]
    if not 1 <= version <= FEATURES_VERSION[kind]:
        reason = f"version {version} of the {kind} features, which this release does not know"
    elif gone := [name for name in names if name not in since or since[name] > version]:
        reason = f"{kind} features that this release does not measure ({', '.join(gone)[:200]})"
    else:
        return None
    return f"The model was made for {reason}. Train it again from its cohort."


class Model(Stored):
    """A trained classifier with its card."""

    format_version: Literal[1] = 1
    name: Name
    kind: Kind
    features_version: int = Field(ge=0, le=10**6)
    feature_names: tuple[Line, ...] = Field(min_length=1, max_length=MAX_FEATURES, fail_fast=True)
    threshold: float = Field(ge=0, le=1, description="A score at or above this is positive.")
    card: Card
    scorer: Scorer

    @model_validator(mode="after")
    def _names_each_feature(self) -> Self:
        if not len(set(self.feature_names)) == len(self.feature_names) == len(self.scorer.scaling.centre):
            raise ValueError("feature_names must name each of the scorer's features once")
        return self

    @property
    def retraining_reason(self) -> str | None:
        return retraining_reason(self.kind, self.features_version, self.feature_names)

    def scores(self, features: ArrayLike) -> Floats:
        """From (n, d) features, in the order of `feature_names`, to (n,) scores in 0..1."""
        return self.scorer.scores(features)

    def used(self, score: float | None) -> ModelUsed:
        """How a result names this model."""
        return ModelUsed(
            name=self.name,
            trained_on=self.card.trained_on,
            simulated=self.card.simulated,
            score=None if score is None else round(float(score), 4),
            threshold=round(self.threshold, 4),
        )

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    def digest(self) -> str:
        """The SHA-256 of its file."""
        return sha256(self.to_bytes()).hexdigest()

    def save(self, path: Path | str) -> None:
        Path(path).write_bytes(self.to_bytes())


def parse_model(data: bytes) -> Model:
    """The model in a file's bytes. Raises `Refusal` unless this or an earlier release could have made it."""
    check_size(len(data))
    try:
        model = Model.model_validate_json(data, strict=True)
    except ValidationError as error:
        raise _invalid(error) from None
    is_earlier = 1 <= model.features_version < FEATURES_VERSION[model.kind]
    if not is_earlier and (reason := model.retraining_reason):
        raise Refusal(ErrorCode.MODEL_INCOMPATIBLE, reason)
    return model


def load_model(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            return parse_model(file.read(MAX_MODEL_BYTES + 1))
    except OSError as error:
        raise Refusal(
            ErrorCode.MODEL_NOT_FOUND, f"The model file cannot be read: {error.strerror}."
        ) from None


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_MODEL_BYTES:
        raise Refusal(ErrorCode.MODEL_TOO_LARGE, f"A model file may hold at most {MAX_MODEL_BYTES >> 20} MB.")


def _invalid(error: ValidationError) -> Refusal:
    faults = error.errors(include_input=False, include_url=False)
    if any(fault["loc"] == ("format_version",) for fault in faults):
        return Refusal(
            ErrorCode.MODEL_INCOMPATIBLE, "The model file has a format that this release cannot read."
        )
    place = ".".join(map(str, faults[0]["loc"]))[:100]
    cause = f"{place}: {faults[0]['msg']}" if place else faults[0]["msg"]
    return Refusal(
        ErrorCode.MODEL_INVALID, f"This is not a model file from `mandiscan train` ({cause[:300]})."
    )
