"""Which class a row of a cohort belongs to, from its T-scores or its label."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from mandiscan.cohorts.table import number, quoted
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

POSITIVE, NEGATIVE = "positive", "negative"
# The CBCT paper's four groups. The last is bone that looks normal in a patient who has the disease.
HEALTHY, SCLEROTIC, NECROTIC, NORMAL_APPEARING = BONE_GROUPS = (
    "healthy",
    "sclerotic",
    "necrotic",
    "normal-appearing",
)
T_COLUMNS = ("t_score", "t_score_spine", "t_score_femoral_neck")
OSTEOPOROSIS_T, OSTEOPENIA_T = -2.5, -1.0  # the WHO's limits
_T_LIMIT = 10  # no skeleton is further from the young adult mean: the decimal point is probably missing

_BONE_WORDS = {re.sub("-", "", group): group for group in BONE_GROUPS} | {
    "sclerosis": SCLEROTIC,
    "necrosis": NECROTIC,
    "lytic": NECROTIC,
}
_POSITIVE_WORDS = {"1", "yes", "y", "true", "positive", "osteoporosis", "osteoporotic", "low", "lowbmd"}
_NEGATIVE_WORDS = {"0", "no", "n", "false", "negative", "normal", "healthy", "control"}


def bone_group(label: str) -> str | None:
    return _BONE_WORDS.get(_word(label))


@dataclass(frozen=True)
class PositiveClass:
    """Who counts as positive in a panoramic cohort."""

    t_score: float = OSTEOPOROSIS_T  # at most this
    site: Literal["lowest", "spine", "femoral_neck"] = "lowest"
    labels: tuple[str, ...] = ()  # if given, these labels are positive and all others negative

    def columns(self, present: Collection[str]) -> list[str]:
        """The columns that decide. T-scores go before a label, unless positive labels were named."""
        if self.labels:
            wanted = ["label"]
        elif self.site != "lowest":
            wanted = [f"t_score_{self.site}"]
        else:
            wanted = [*T_COLUMNS] if set(T_COLUMNS) & set(present) else [*T_COLUMNS, "label"]
        if found := [column for column in wanted if column in present]:
            return found
        raise Refusal(ErrorCode.COHORT_INVALID, f"The table needs a column named {' or '.join(wanted)}.")

    def in_words(self, columns: list[str]) -> str:
        if self.labels:
            return f"labelled {' or '.join(map(quoted, self.labels))}"[:200]
        if columns == ["label"]:
            return "labelled positive" + (" or osteopenic" if self.t_score >= OSTEOPENIA_T else "")
        sites = [column.removeprefix("t_score_").replace("_", " ") for column in columns]
        where = "" if "t_score" in columns else f" at the {' or the '.join(sites)}"
        return f"T-score at most {self.t_score:g}{where}"

    def group(self, cells: dict[str, str], columns: list[str]) -> str:
        """Raises `ValueError` in words."""
        filled = [column for column in columns if column in cells]
        if not filled:
            raise ValueError(f"{' and '.join(columns)} {'is' if len(columns) == 1 else 'are'} empty")
        if columns == ["label"]:
            positive = self._is_positive(cells["label"])
        else:
            positive = min(number(cells, column, _T_LIMIT) for column in filled) <= self.t_score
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
