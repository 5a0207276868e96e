"""`mandiscan.evaluate` and `mandiscan.train`: the two commands, from Python."""

import os
import warnings
from pathlib import Path
from typing import IO, Annotated, Any, Protocol

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from mandiscan.classifiers.card import Line
from mandiscan.classifiers.model import NAME_PATTERN, Model
from mandiscan.cohorts import evaluation
from mandiscan.cohorts.classes import DxaSite, PositiveClass
from mandiscan.cohorts.cohort import Cohort, unmeasured_lines
from mandiscan.cohorts.fitting import PAPER_C
from mandiscan.cohorts.loading import load_cohort
from mandiscan.cohorts.patient_scores import write_scores
from mandiscan.cohorts.summary import describe_evaluation
from mandiscan.schemas.follow_up import OSTEOPOROSIS_T


class DataFrame(Protocol):
    def to_csv(self, *, index: bool) -> str: ...


TableSource = str | os.PathLike[str] | bytes | IO[bytes] | IO[str] | DataFrame
_Parameter = Annotated[float, Field(ge=1e-6, le=1e4)]


class CohortOptions(BaseModel):
    """The options that `evaluate` and `train` share, as on the command line."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    t_score: float = Field(OSTEOPOROSIS_T, ge=-6, le=0)
    site: DxaSite = "lowest"
    positive_labels: tuple[str, ...] = ()
    c: _Parameter = PAPER_C
    gamma: _Parameter | None = None
    search: bool = False
    seed: int = Field(0, ge=0, lt=2**32)
    # More start new processes, which a script must guard against with `if __name__ == "__main__"`.
    workers: int | None = Field(1, ge=1)

    def load(self, table: TableSource) -> tuple[Cohort, evaluation.Tuning]:
        positive_class = PositiveClass(self.t_score, self.site, self.positive_labels)
        cohort = load_cohort(_readable(table), positive_class, workers=self.workers, progress=True)
        return cohort, evaluation.Tuning(self.c, self.gamma, self.search, self.seed)


class _TrainingOptions(CohortOptions):
    classifier: str = "svm"
    name: str | None = Field(None, pattern=NAME_PATTERN)
    trained_on: Line | None = None
    simulated: bool = False


class Report(evaluation.Evaluation):
    """An evaluation that prints as the command's tables."""

    _held_out: evaluation.HeldOut = PrivateAttr()

    def __str__(self) -> str:
        return describe_evaluation(self)

    __repr__ = __str__  # what a notebook shows

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write roc.png, importance.png and scores.csv."""
        from mandiscan.cohorts.plots import write_plots  # Matplotlib takes a second to load

        plots = write_plots(self, self._held_out, Path(folder))
        return [*plots, write_scores(self.patient_scores, Path(folder, "scores.csv"))]


def evaluate(table: TableSource, /, **options: Any) -> Report:
    """Cross-validate the classifiers on a cohort, in five folds split by patient.

    `table` is a CSV or .xlsx file (its path, its bytes or the open file), or a pandas data frame.
    The options are those of `CohortOptions`. Raises `Refusal` for a table that is faulty or too small.
    """
    found, held_out = evaluation.evaluate(*CohortOptions(**options).load(table))
    report = Report(**dict(found))
    report._held_out = held_out
    return report


def train(table: TableSource, /, **options: Any) -> Model:
    """A model of the whole cohort, with its cross-validated figures in `card`. `save` writes its file.

    Takes what `evaluate` does, and `classifier`, `name`, `trained_on` and `simulated`.
    Warns of the rows that were left out.
    """
    chosen = _TrainingOptions(**options)
    cohort, tuning = chosen.load(table)
    model = evaluation.train(cohort, tuning, **chosen.model_dump(exclude=set(CohortOptions.model_fields)))
    if lines := unmeasured_lines(cohort.unmeasured) + cohort.notes:
        warnings.warn("\n".join(lines), stacklevel=2)
    return model


def _readable(table: TableSource) -> Path | bytes:
    if isinstance(table, str | os.PathLike):
        return Path(table)
    if isinstance(table, bytes):
        return table
    if hasattr(table, "to_csv"):
        return str(table.to_csv(index=False)).encode()
    if not hasattr(table, "read"):
        raise TypeError(
            f"A table is a path, bytes, an open file or a data frame, not {type(table).__name__}."
        )
    if isinstance(name := getattr(table, "name", None), str) and Path(name).is_file():
        return Path(name)  # so that the paths in it start from its folder
    content = table.read()
    return content.encode() if isinstance(content, str) else content
