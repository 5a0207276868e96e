"""From a volume to its findings, by the steps of the Ege University paper."""

from collections.abc import Callable

import numpy as np

from mandiscan.cbct import PAPER_FEATURES
from mandiscan.cbct.cortex import COARSEST_MM, cortex_share, cortical_width
from mandiscan.cbct.coverage import coverage_cautions, measure_coverage
from mandiscan.cbct.features.table import LineTable, tabulate
from mandiscan.cbct.gather import gather_evidence
from mandiscan.cbct.mandible.body import Body, follow_body
from mandiscan.cbct.mandible.locate import locate_body
from mandiscan.cbct.mandible.upright import set_upright
from mandiscan.cbct.regions import find_regions
from mandiscan.classifiers.catalogue import built_in_model
from mandiscan.classifiers.model import Model
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.results.cbct import CbctFindings, LineStatistics
from mandiscan.schemas.results.findings import Caution, Scale

COARSEST_PIXEL_MM = 1.3  # a cortical plate is 2 mm thick
FIELD_MM = (20, 800)  # a slice's side: less holds no jaw, and no scanner's bore is wider


def measure_scan(
    volume: Volume,
    model: Model | None = None,
    *,
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[CbctFindings, bytes]:
    """The findings, and the evidence that their reports are drawn from. Raises `Refusal`."""
    model = model or built_in_model("cbct", None)
    assert model is not None  # only panoramics have cut-offs
    body = flatten_body(volume, on_progress)
    table = tabulate(body)
    scores = table.as_map(model.scores(table.columns(model.feature_names)))
    found = find_regions(table, scores, model.threshold)
    on_progress(0.9)

    regions = [each.region for each in found]
    coverage = measure_coverage(body, table)
    slabs = np.nonzero(table.judged.any(axis=1))[0]
    examined = range(slabs[0], slabs[-1] + 1)
    mcw = cortical_width(body, table)
    warnings = [*body.grid.volume.warnings, *coverage_cautions(body, coverage)]
    if mcw is None:
        detail = (
            f"The cortical width was not measured. That needs voxels of {COARSEST_MM} mm or less, and the "
            "chin and a distinct lower cortex in the scan."
        )
        warnings.append(Caution(code=WarningCode.MCW_NOT_MEASURED, detail=detail))
    means = table.columns(PAPER_FEATURES).mean(axis=0, dtype=float).round(4)
    used = model.used(regions[0].score if regions else _background_score(scores, model.threshold))
    findings = CbctFindings(
        scale=Scale(mm_per_px=volume.spacing_mm[1], source="dicom", detail="From the scan's voxel size."),
        slices_analysed=len(examined) * body.grid.per_slab,
        complete=not volume.missing_slices,
        coverage=coverage,
        features=LineStatistics(**dict(zip(PAPER_FEATURES, means.tolist(), strict=True))),
        regions=regions,
        marked_by=used,
        mcw=mcw,
        cortex_share=round(cortex_share(body), 3),
        warnings=warnings,
    )
    evidence = gather_evidence(body, table, examined, scores, model.threshold, found).to_bytes()
    on_progress(1)
    return findings, evidence


def line_table(volume: Volume) -> LineTable:
    """A scan's lines with their features, for training."""
    return tabulate(flatten_body(volume))


def flatten_body(volume: Volume, on_progress: Callable[[float], None] = lambda share: None) -> Body:
    """Choose the slices, then segment, trace and flatten each."""
    if max(volume.spacing_mm[1:]) > COARSEST_PIXEL_MM:
        raise Refusal(
            ErrorCode.VOXELS_TOO_COARSE,
            f"The pixels are {max(volume.spacing_mm[1:]):.1f} mm wide, too coarse to show the cortex of a "
            "jaw. Send a reconstruction of 1 mm or finer.",
        )
    sides_mm = np.multiply(volume.voxels.shape[1:], volume.spacing_mm[1:])
    if sides_mm.min() < FIELD_MM[0] or sides_mm.max() > FIELD_MM[1]:
        raise Refusal(
            ErrorCode.NOT_JAW_SCAN,
            f"By its stated pixel size this scan is {sides_mm[1]:.0f} by {sides_mm[0]:.0f} mm, which is no "
            "scan of a jaw. Export the series again from the scanner.",
        )
    volume, seed = set_upright(volume, locate_body(volume, lambda share: on_progress(0.35 * share)))
    body = follow_body(volume, seed, lambda share: on_progress(0.35 + 0.4 * share))
    if any(index // body.grid.per_slab in body.slabs for index in volume.missing_slices):
        raise Refusal(
            ErrorCode.MISSING_SLICES, "Slices through the jaw are missing. Send the whole series again."
        )
    return body


def _background_score(scores: np.ndarray, threshold: float) -> float:
    """With no region, the best score that is under the threshold: stray lines over it were set aside."""
    return float(np.floor(scores[scores < threshold].max(initial=0) * 1000) / 1000)
