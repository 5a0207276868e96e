"""Which class a row of a cohort belongs to, from its T-scores or its label."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from mandiscan.cohorts.headings import T_COLUMNS
from mandiscan.cohorts.table import number, quoted
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.follow_up import OSTEOPENIA_T, OSTEOPOROSIS_T, T_LIMIT

POSITIVE, NEGATIVE = "positive", "negative"
# The CBCT paper's four groups. The last is bone that looks normal in a patient who has the disease.
HEALTHY, SCLEROTIC, NECROTIC, NORMAL_APPEARING = BONE_GROUPS = (
    "healthy",
    "sclerotic",
    "necrotic",
    "normal-appearing",
)
DxaSite = Literal["lowest", "spine", "femoral_neck", "total_hip"]

_BONE_WORDS = {re.sub("-", "", group): group for group in BONE_GROUPS} | {
    "sclerosis": SCLEROTIC,
    "necrosis": NECROTIC,
    "lytic": NECROTIC,
}
_POSITIVE_WORDS = {"1", "yes", "y", "true", "positive", "osteoporosis", "osteoporotic", "low", "lowbmd"}
_NEGATIVE_WORDS = {"0", "no", "n", "false", "negative", "normal", "healthy", "control"}


def bone_group(label: str) -> str | None:
    return _BONE_WORDS.get(_word(label))


def lowest_t_score(cells: dict[str, str], columns: Collection[str]) -> float:
    """Of the columns that are filled, since the lowest site decides. Raises `ValueError` in words."""
    return min(number(cells, column, T_LIMIT) for column in columns if column in cells)


@dataclass(frozen=True)
class PositiveClass:
    """Who counts as positive in a panoramic cohort."""

    t_score: float = OSTEOPOROSIS_T  # at most this
    site: DxaSite = "lowest"
    labels: tuple[str, ...] = ()  # if given, these labels are positive and all others negative

    def columns(self, present: Collection[str]) -> list[str]:
        """The columns that decide. T-scores go before a label, unless positive labels were named."""
        if self.labels:
            wanted = "label"
        elif self.site != "lowest":
            wanted = f"t_score_{self.site}"
        else:
            wanted = "t_score" if set(T_COLUMNS) & set(present) else "label"
        if found := [name for name in (*T_COLUMNS, "label") if name in present and name.startswith(wanted)]:
            return found
        needed = "t_score or label" if wanted == "label" and not self.labels else wanted
        raise Refusal(ErrorCode.COHORT_INVALID, f"The table needs a column named {needed}.")

    def in_words(self, columns: list[str]) -> str:
        if self.labels:
            return f"labelled {' or '.join(map(quoted, self.labels))}"[:200]
        if columns == ["label"]:
            return "labelled positive" + (" or osteopenic" if self.t_score >= OSTEOPENIA_T else "")
        sites = dict.fromkeys(re.sub("t_score_|_left|_right", "", name).replace("_", " ") for name in columns)
        where = "" if "t_score" in columns else f" at the {' or the '.join(sites)}"
        return f"T-score at most {self.t_score:g}{where}"

    def group(self, cells: dict[str, str], columns: list[str]) -> str:
        """For a row that fills one of the columns. Raises `ValueError` in words."""
        if columns == ["label"]:
            positive = self._is_positive(cells["label"])
        else:
            positive = lowest_t_score(cells, columns) <= self.t_score
        return POSITIVE if positive else NEGATIVE

    def _is_positive(self, label: str) -> bool:
        word = _word(label)
        if self.labels:
            return word in map(_word, self.labels)
        if word in ("osteopenia", "osteopenic"):
            return self.t_score >= OSTEOPENIA_T
        if word in _POSITIVE_WORDS or word in _NEGATIVE_WORDS:
            return word in _POSITIVE_WORDS
        raise ValueError(
            f"label is {quoted(label)}. Write 1 or 0, or osteoporosis, osteopenia or normal, "
            "or name your own with --positive-label"
        )


def _word(label: str) -> str:
    """Without letter case, spacing, or the decimals that a spreadsheet adds to 0 and 1."""
    return re.sub(r"[\s_]|(?<=\w)-|(?<=\d)[.,]0+$", "", label.casefold())
