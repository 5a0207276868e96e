"""A scan's lines, with their features and scores, as CSV."""

from io import BytesIO

import numpy as np

from mandiscan.cbct.evidence import Evidence
from mandiscan.schemas.results.cbct import CbctResult


def write_lines(evidence_npz: bytes, result: CbctResult) -> bytes:
    """One row for each examined line. Slices and the result's regions count from 1; region 0 is none."""
    evidence = Evidence.from_bytes(evidence_npz)
    examined = evidence.listed
    frames, places = np.nonzero(examined)
    names = ["slice", "arch_mm", "x_mm", "y_mm", "z_mm", *evidence.feature_names, "score", "region"]
    rows = np.c_[
        frames + 1,
        evidence.arch_mm[places],
        evidence.points_mm,
        evidence.features,
        evidence.scores[examined],
        evidence.regions[examined],
    ]
    np.savetxt(file := BytesIO(), rows.round(5), "%.6g", ",", "\r\n", ",".join(names), comments="")
    return file.getvalue()
