"""One jaw may be small or large, but a unit whose jaws all are has the wrong scale."""

from collections.abc import Iterable
from math import log, sqrt
from statistics import median

from mandiscan.cases.scale_summaries import ScaleSummary
from mandiscan.schemas.units import UnitScale

FEWEST_JAWS = 3
# Rightly calibrated units differ by up to a tenth, as each spreads the arch in its own way.
BETWEEN_UNITS = 0.10
BETWEEN_ADULTS = 0.08  # standard deviation of one jaw's size


def jaw_sizes(scales: Iterable[ScaleSummary], saved: UnitScale | None) -> list[float]:
    """Each jaw's size at the saved scale where that applies, or else at the scale that was stated for it."""
    sizes = []
    for scale in scales:
        given = saved.at_the_patient(scale.header_spacing_mm) if saved and not scale.from_header else None
        if scale.jaw_size and (given or scale.source != "anatomy"):
            sizes.append(scale.jaw_size * (given or scale.mm_per_px) / scale.mm_per_px)
    return sizes


def warning_about(sizes: list[float]) -> str | None:
    if len(sizes) < FEWEST_JAWS:
        return None
    size = median(sizes)
    if abs(log(size)) <= BETWEEN_UNITS + 2 * BETWEEN_ADULTS / sqrt(len(sizes)):
        return None
    return (
        f"At this unit's scale, {len(sizes)} adult jaws are on average {size:.0%} of the usual size, so its "
        f"widths may be too {'large' if size > 1 else 'small'}. Check its pixel size and magnification."
    )
