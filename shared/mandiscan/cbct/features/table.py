"""The table of a scan's lines: what a model is trained on, and what it scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mandiscan.cbct import FEATURE_NAMES
from mandiscan.cbct.features.context import context_features
from mandiscan.cbct.features.statistics import in_grey_values, line_statistics
from mandiscan.cbct.grid import Array
from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.landmarks import above_border_mm, judged_lines
from mandiscan.cbct.mandible.lines import MIDDLE, OFFSETS_MM
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

FEWEST_LINES = 10


@dataclass(frozen=True)
class LineTable:
    """One row for each judged line, in the order of `np.nonzero(judged)`."""

    slab_mm: float
    judged: Array  # (slabs, places) of the body
    height_mm: Array  # (slabs, places) over the lower border
    points_mm: Array  # (lines, 3): each line's middle in DICOM patient coordinates
    across_mm: Array  # (lines, 3): the 6 mm from there along the line, toward the cheek
    features: Array  # (lines, features), in the order of FEATURE_NAMES

    def columns(self, names: Sequence[str]) -> Array:
        return self.features[:, [FEATURE_NAMES.index(name) for name in names]]

    def as_map(self, column: Array | str) -> Array:
        """A feature, or any value for each row, as (slabs, places) with NaN where no line was judged."""
        values = np.full(self.judged.shape, np.nan, np.float32)
        values[self.judged] = self.columns([column])[:, 0] if isinstance(column, str) else column
        return values


def tabulate(body: Body) -> LineTable:
    height_mm = above_border_mm(body)
    judged = judged_lines(body, height_mm)
    if judged.sum() < FEWEST_LINES:
        raise Refusal(
            ErrorCode.NO_MANDIBULAR_BODY,
            "The slices show only solid bone, such as the jaw's lower border, and no marrow to examine. "
            "Send the whole series, up to the roots of the teeth.",
        )
    # Where a defect has left no bone, the line's middle stands for it.
    inside = body.arch.inside[judged] | (np.abs(OFFSETS_MM) <= 1)
    statistics = line_statistics(body.arch.density[judged], inside)
    context = {name: values[judged] for name, values in context_features(body, height_mm, judged).items()}
    columns = statistics | context | in_grey_values(statistics, body.levels)
    slabs = np.nonzero(judged)[0] + body.slabs.start
    middles, ends = (body.grid.to_patient_mm(slabs, body.lines[:, :, MIDDLE + n][judged]) for n in (0, 12))
    return LineTable(
        body.grid.slab_mm,
        judged,
        height_mm,
        middles,
        ends - middles,
        np.stack([columns[name] for name in FEATURE_NAMES], axis=1).astype(np.float32),
    )
