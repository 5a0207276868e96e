"""The table of a scan's lines: what a model is trained on, and what it scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mandiscan.cbct.block import Array
from mandiscan.cbct.candidates import Candidate
from mandiscan.cbct.features.context import context_features
from mandiscan.cbct.features.statistics import line_statistics
from mandiscan.cbct.mandible.body import Body
from mandiscan.schemas.features import FEATURE_NAMES

HALF_LINE_MM = 6  # the paper's lines are 11.4 mm long


@dataclass(frozen=True)
class LineTable:
    """One row for each listed line, in the order of `np.nonzero(listed)`."""

    listed: Array  # (heights, places) of the body
    points_mm: Array  # (lines, 3): each line's middle in DICOM patient coordinates
    across_mm: Array  # (lines, 3): the 6 mm from there along the line, toward the cheek
    features: Array  # (lines, features), in the order of FEATURE_NAMES

    def columns(self, names: Sequence[str]) -> Array:
        return self.features[:, [FEATURE_NAMES.index(name) for name in names]]

    def as_map(self, column: Array) -> Array:
        """A value for each row, as (heights, places) with 0 where no line is listed."""
        values = np.zeros(self.listed.shape, np.float32)
        values[self.listed] = column
        return values


def tabulate(body: Body, candidates: list[Candidate]) -> LineTable:
    """The lines through marrow, and those through a candidate at the crest, the border or an implant.

    Elsewhere these parts are left out: to the paper's statistics, solid bone is sclerosis.
    """
    suspect = np.any([each.lines for each in candidates], axis=0)
    listed = body.marrow_lines | (body.examined & suspect)
    statistics = line_statistics(np.nan_to_num(body.flat.density[listed]), body.samples_in_bone(listed))
    columns = statistics | {name: each[listed] for name, each in context_features(body, candidates).items()}
    return LineTable(
        listed,
        body.points_mm(listed),
        HALF_LINE_MM * body.flat.arch.buccal[np.nonzero(listed)[1]],
        np.stack([columns[name] for name in FEATURE_NAMES], axis=1).astype(np.float32),
    )
