"""Finds a model by its name."""

from functools import cache
from os.path import isfile
from pathlib import Path

from mandiscan.classifiers.model import Model, load_model
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Kind
from mandiscan.schemas.results.findings import Caution

SHIPPED_FOLDER = Path(__file__).with_name("models")
CUTOFFS = "cutoffs"  # the published limits of width: a rule, with no file
DEFAULTS: dict[Kind, str] = {"panoramic": CUTOFFS, "cbct": "cbct-svm-simulated"}
BUILT_IN: dict[str, Kind] = {CUTOFFS: "panoramic", "hac-svm-simulated": "panoramic", DEFAULTS["cbct"]: "cbct"}


def find_model(kind: Kind, name: str | None) -> Model | None:
    """A built-in model by name, a model file by its path, or the default. None stands for the cut-offs.

    This reads files, so a server calls `built_in_model` instead.
    """
    if name is None or name in BUILT_IN or not isfile(name):  # noqa: PTH113 (Path raises for a long name)
        return built_in_model(kind, name)
    model = load_model(Path(name))
    check_kind(model.name, model.kind, kind)
    return model


def built_in_model(kind: Kind, name: str | None) -> Model | None:
    name = name or DEFAULTS[kind]
    if name not in BUILT_IN:
        choices = ", ".join(other for other in BUILT_IN if BUILT_IN[other] == kind)
        raise Refusal(ErrorCode.MODEL_NOT_FOUND, f"There is no model of that name. Built in: {choices}.")
    check_kind(name, BUILT_IN[name], kind)
    return None if name == CUTOFFS else _shipped(name)


def fit_for_use(model: Model | None) -> tuple[Model | None, list[Caution]]:
    """The model itself; or the default and a warning, if an upgrade has taken away its features."""
    if model is None or not model.retraining_reason:
        return model, []
    detail = f"The model {model.name} must be trained again for this release, so the default was used."
    return built_in_model(model.kind, None), [Caution(code=WarningCode.MODEL_NEEDS_RETRAINING, detail=detail)]


def check_kind(name: str, made_for: Kind, kind: Kind) -> None:
    if made_for != kind:
        images = {"panoramic": "panoramic radiographs", "cbct": "CBCT scans"}
        raise Refusal(
            ErrorCode.MODEL_WRONG_KIND, f"The model {name} is for {images[made_for]}, not {images[kind]}."
        )


@cache
def _shipped(name: str) -> Model:
    return load_model(SHIPPED_FOLDER / f"{name}.json")
