"""From a volume to its mandible, upright and flattened, or to the reason why it has none to examine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mandiscan.cbct.block import Block, scaling
from mandiscan.cbct.mandible.body import TALLEST_MM, Body, outline_body
from mandiscan.cbct.mandible.flatten import ARCH_MM, flatten_arch, trace_arch
from mandiscan.cbct.mandible.segment import Mandible, segment_mandible
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.findings import Caution

FIELD_MM = (20, 800)  # a slice's side: less holds no jaw, and no scanner's bore is wider
# Tuned on the nine public scans, turned over, cropped and rescaled.
GOOD_FIT_MM = 3.3  # no scan that was upside down fitted a usual jaw this well
BETTER_FIT = 0.75  # stated positions give way if turning over leaves this share of the misfit
WORST_FIT_MM, WORST_DOUBTFUL_FIT_MM = 13, 9  # 1.2 times a usual size misfits by 7 mm, and 1.4 times by 11
# The best row of a real body has a roughness of 0.03 to 0.08. Teeth and the maxilla have 0.18 or more.
ROUGHEST = 0.12
MOST_TEETH = 0.18  # of the coarse mask: whole jaws have 0.1 at most
FEWEST_LINES = 12  # in a row
# From anatomy.
LOWEST_WITH_TEETH_MM = 21
ENAMEL = 1.3  # a density
FRONT_MM = 52  # along the arch: behind this, even plates may be a ramus

TURNED_OVER = Caution(
    code=WarningCode.UPSIDE_DOWN,
    detail="The slices run from head to feet, though their positions say otherwise. They were turned over. "
    "Check left and right on the overlay.",
)


@dataclass(frozen=True)
class Jaw:
    mandible: Mandible
    body: Body
    warnings: tuple[Caution, ...]


def locate_jaw(volume: Volume, on_progress: Callable[[float], None] = lambda share: None) -> Jaw:
    """Segment, trace and flatten. Raises `Refusal`."""
    sides_mm = np.multiply(volume.voxels.shape[1:], volume.spacing_mm[1:])
    if sides_mm.min() < FIELD_MM[0] or sides_mm.max() > FIELD_MM[1]:
        raise Refusal(
            ErrorCode.NOT_JAW_SCAN,
            f"By its stated pixel size this scan is {sides_mm[1]:.0f} by {sides_mm[0]:.0f} mm, which is no "
            "scan of a jaw. Export the series again from the scanner.",
        )
    scan, mandible, warnings = _upright(volume)
    on_progress(0.3)
    arch = trace_arch(mandible) if mandible else None
    flat = flatten_arch(scan, mandible, arch) if mandible and arch else None
    on_progress(0.6)
    body = outline_body(flat) if flat else None
    on_progress(1)
    if mandible is not None:
        _check_size(volume, mandible, body)
    if mandible is None or (arch is None and len(scan.voxels) > 1):
        raise Refusal(
            ErrorCode.NOT_JAW_SCAN,
            "This scan shows no mandibular body. Send a CBCT or CT series of the lower jaw.",
        )
    if body is None or not _is_body(body):
        raise Refusal(
            ErrorCode.NO_MANDIBULAR_BODY,
            "No slice shows the body of the mandible: these show teeth, the upper jaw or other bone. "
            "Send axial slices of the lower jaw that reach below the roots of the teeth.",
        )
    return Jaw(mandible, body, warnings)


def _check_size(volume: Volume, mandible: Mandible, body: Body | None) -> None:
    """A wrong voxel size makes a jaw that nobody has, and lesions of its ordinary parts."""
    doubtful = any(warning.code == WarningCode.VOXEL_SIZE_DOUBTFUL for warning in volume.warnings)
    misfits = mandible.misfit_mm > (WORST_DOUBTFUL_FIT_MM if doubtful else WORST_FIT_MM)
    if misfits or (doubtful and body is not None and _has_impossible_height(body)):
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY if doubtful else ErrorCode.NO_MANDIBULAR_BODY,
            "By its stated voxel size, no bone in this scan has the size and shape of a mandible. If it is "
            "a scan of the lower jaw, export the series again from the scanner.",
        )


def _has_impossible_height(body: Body) -> bool:
    """Taller than any jaw, or too low for the roots of the teeth that it has."""
    front = np.abs(ARCH_MM) <= FRONT_MM
    height_mm = np.median(body.has_bone[:, front].sum(axis=0))
    has_crowns = (body.density[:, front] > ENAMEL).any(axis=(0, 2)).mean() > 0.5
    return bool(height_mm > TALLEST_MM or (has_crowns and 1 < height_mm < LOWEST_WITH_TEETH_MM))


def _is_body(body: Body) -> bool:
    """Whether some row of lines runs between two even plates. Cortex is even; teeth come and go."""
    if not body.has_bone.any() or body.teeth[::2, ::2][body.flat.coarse_mask[..., ::2]].mean() > MOST_TEETH:
        return False
    plates = (body.plates[..., 1:] + body.plates[..., :-1]) / 2
    steps = np.abs(plates[..., 2:] - plates[..., :-2]).mean(axis=0)
    intact = body.examined & (np.abs(ARCH_MM) <= FRONT_MM) & (body.lytic.max(axis=-1) < 0.5)
    lines = ndimage.minimum_filter1d(intact, 5, axis=1)[:, 2:-1]
    is_even = steps.sum(axis=1, where=lines) < ROUGHEST * plates.mean(axis=0)[:, 1:-1].sum(
        axis=1, where=lines
    )
    has_marrow = body.marrow_lines.sum() >= FEWEST_LINES
    return bool(has_marrow and (is_even & (lines.sum(axis=1) >= FEWEST_LINES)).any())


def _upright(volume: Volume) -> tuple[Block, Mandible | None, tuple[Caution, ...]]:
    """Tell head from feet by the anatomy. Some files do not say which end is up, and some are wrong."""
    scan = Block(volume.voxels, volume.to_patient_mm)
    mandible = segment_mandible(scan)
    assumed = any(warning.code == WarningCode.SLICE_ORDER_ASSUMED for warning in volume.warnings)
    if mandible is None or (mandible.misfit_mm <= GOOD_FIT_MM and not assumed):
        return scan, mandible, ()
    turned = Block(scan.voxels[::-1], scan.to_patient_mm @ scaling((-1, 1, 1), (len(scan.voxels) - 1, 0, 0)))
    other = segment_mandible(turned)
    if other is None or other.misfit_mm >= mandible.misfit_mm * (1 if assumed else BETTER_FIT):
        return scan, mandible, ()
    return turned, other, () if assumed else (TURNED_OVER,)
