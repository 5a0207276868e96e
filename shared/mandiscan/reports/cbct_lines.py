"""A scan's lines, with their features and scores, as CSV."""

from io import BytesIO

import numpy as np

from mandiscan.cbct.evidence import Evidence
from mandiscan.schemas.results.cbct import CbctResult


def write_lines(evidence: bytes, result: CbctResult) -> bytes:
    """One row for each examined line. Slices and the result's regions count from 1; region 0 is none."""
    seen = Evidence.from_bytes(evidence)
    examined = seen.listed
    frames, places = np.nonzero(examined)
    names = ["slice", "arch_mm", "x_mm", "y_mm", "z_mm", *seen.feature_names, "score", "region"]
    rows = np.c_[
        frames + 1,
        seen.arch_mm[places],
        seen.points_mm,
        seen.features,
        seen.scores[examined],
        seen.regions[examined],
    ]
    np.savetxt(file := BytesIO(), rows.round(5), "%.6g", ",", "\r\n", ",".join(names), comments="")
    return file.getvalue()
