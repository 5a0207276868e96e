"""How much of the jaw was examined."""

import numpy as np

from mandiscan.cbct.features.table import LineTable
from mandiscan.cbct.mandible.body import ARCH_MM, Body
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.results.cbct import Coverage
from mandiscan.schemas.results.findings import Caution, SideName

# To clear a jaw, each side must be seen from the midline to the first molar, over this much height.
ENOUGH_ARCH_MM = 36
ENOUGH_HEIGHT_MM = 6
ENOUGH_SHARE = 0.5
THICKEST_SLICE_MM = 2.5  # a 6 mm lesion must span two slices
WHOLE_BODY_MM = (56, 15)  # of one side: to the last molar, and from the border up to the roots' middle


def measure_coverage(body: Body, table: LineTable) -> Coverage:
    heights_mm = table.judged.sum(axis=0) * body.grid.slab_mm
    seen = (heights_mm >= ENOUGH_HEIGHT_MM) & (table.judged.sum(axis=0) > 1)
    signs: dict[SideName, int] = {"right": -1, "left": 1}
    arch_mm = {side: float(seen[sign * ARCH_MM > 0].sum() * LINE_STEP_MM) for side, sign in signs.items()}
    length_mm, height_mm = WHOLE_BODY_MM
    share = float(np.minimum(heights_mm[np.abs(ARCH_MM) <= length_mm] / height_mm, 1).mean())
    return Coverage(
        share=round(share, 2),
        right_mm=arch_mm["right"],
        left_mm=arch_mm["left"],
        height_mm=round(table.judged.any(axis=1).sum() * body.grid.slab_mm, 1),
        enough=min(arch_mm.values()) >= ENOUGH_ARCH_MM
        and share >= ENOUGH_SHARE
        and body.has_chin
        and body.grid.slab_mm <= THICKEST_SLICE_MM,
        detail=f"About {share:.0%} of the mandibular body was examined. The maxilla, the rami, the alveolar "
        "crest and the solid lower border were not.",
    )


def coverage_cautions(body: Body, coverage: Coverage) -> list[Caution]:
    raised = {
        WarningCode.SINGLE_SLICE: (
            len(body.grid.volume.voxels) == 1,
            "One slice can show a region, but never clears a patient.",
        ),
        WarningCode.PARTIAL_COVERAGE: (
            not coverage.enough,
            "Too little of the mandibular body is in the scan to clear it.",
        ),
        WarningCode.MIDLINE_NOT_SEEN: (
            not body.has_chin,
            "The chin is outside the scan. Places on the arch are rough, and the side follows from the "
            "direction in which the jaw runs.",
        ),
    }
    return [Caution(code=code, detail=detail) for code, (applies, detail) in raised.items() if applies]
