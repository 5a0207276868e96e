"""How much of the jaw was examined."""

import numpy as np
from scipy import ndimage

from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.centreline import LINE_STEP_MM
from mandiscan.cbct.mandible.flatten import ARCH_MM
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.results.cbct import Coverage
from mandiscan.schemas.results.findings import Caution, SideName

# To clear a jaw, each side must be seen from the midline to the first molar, over this much height.
ENOUGH_ARCH_MM = 36
ENOUGH_HEIGHT_MM = 6
ENOUGH_SHARE = 0.5
THICKEST_SLICE_MM = 2.5  # a 6 mm lesion must span two slices, and so must the marrow of a low jaw
WHOLE_BODY_MM = (56, 22)  # of one side: to the last molar, and a usual height where the scan cuts the bone
GAP_MM = 4  # of arch that is in view and has no bone: the outline has failed to bridge a defect


def is_too_coarse(volume: Volume) -> bool:
    """Whether the slices are too thick to tell marrow from cortex."""
    return len(volume.voxels) > 1 and volume.spacing_mm[0] > THICKEST_SLICE_MM + 0.01


def measure_coverage(body: Body, volume: Volume) -> Coverage:
    heights_mm = body.examined.sum(axis=0)
    has_crest = body.sees(body.crest_mm + 2) & (heights_mm > 0)
    whole = has_crest & body.sees(body.border_mm - 2)
    seen = (heights_mm >= ENOUGH_HEIGHT_MM) | (whole & (heights_mm > 2))
    signs: dict[SideName, int] = {"right": -1, "left": 1}
    arch_mm = {side: float(seen[sign * ARCH_MM > 0].sum() * LINE_STEP_MM) for side, sign in signs.items()}
    length_mm, height_mm = WHOLE_BODY_MM
    in_body = np.abs(ARCH_MM) <= length_mm
    share = float(np.where(whole & seen, 1, np.minimum(heights_mm / height_mm, 1))[in_body].mean())
    in_view = body.sees(body.border_mm + 2) & body.sees(body.border_mm + 8)
    gap = ndimage.binary_opening(in_body & in_view & ~body.has_bone.any(axis=0), np.ones(GAP_MM)).any()

    detail = f"About {share:.0%} of the mandibular body was examined. The maxilla and the rami were not."
    if has_crest[in_body].mean() < 0.8:
        detail += " The crest is partly or wholly outside the scan."
    if gap:
        detail += " Part of the arch shows no bone: look at it for a defect."
    if is_too_coarse(volume):
        detail += (
            f" Slices of {volume.spacing_mm[0]:.1f} mm are too thick to tell marrow from cortex, so only a "
            "large defect would be reported."
        )
    return Coverage(
        share=round(share, 2),
        right_mm=arch_mm["right"],
        left_mm=arch_mm["left"],
        height_mm=body.examined.any(axis=1).sum(),
        enough=min(arch_mm.values()) >= ENOUGH_ARCH_MM
        and share >= ENOUGH_SHARE
        and body.flat.arch.has_chin
        and not (gap or is_too_coarse(volume)),
        detail=detail,
    )


def coverage_cautions(body: Body, volume: Volume, coverage: Coverage) -> list[Caution]:
    raised = {
        WarningCode.SINGLE_SLICE: (
            len(volume.voxels) == 1,
            "One slice can show a region, but never clears a patient.",
        ),
        WarningCode.PARTIAL_COVERAGE: (
            not coverage.enough,
            "Too little of the mandibular body could be examined to clear it.",
        ),
        WarningCode.MIDLINE_NOT_SEEN: (
            not body.flat.arch.has_chin,
            "The chin is outside the scan. Places on the arch are rough, and the side follows from the "
            "direction in which the jaw runs.",
        ),
    }
    return [Caution(code=code, detail=detail) for code, (applies, detail) in raised.items() if applies]
