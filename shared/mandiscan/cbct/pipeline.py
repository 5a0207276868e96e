"""From a volume to its findings, by the steps of the Ege University paper."""

from collections.abc import Callable

import numpy as np

from mandiscan.cbct.block import Array, Block
from mandiscan.cbct.candidates import find_candidates
from mandiscan.cbct.cortex import COARSEST_MM, cortex_share, cortical_width
from mandiscan.cbct.coverage import coverage_cautions, is_too_coarse, measure_coverage
from mandiscan.cbct.features.table import LineTable, tabulate
from mandiscan.cbct.gather import gather_evidence
from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.locate import Jaw, locate_jaw
from mandiscan.cbct.regions import Found, find_regions
from mandiscan.classifiers.catalogue import built_in_model
from mandiscan.classifiers.model import Model
from mandiscan.reading.images import Volume
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.features import PAPER_FEATURES
from mandiscan.schemas.results.cbct import CbctFindings, LineStatistics
from mandiscan.schemas.results.findings import Caution, Scale

COARSEST_PIXEL_MM = 1.3  # a cortical plate is 2 mm thick
LARGE_DEFECT_MM = 14  # shows in slices of any thickness


def measure_scan(
    volume: Volume,
    model: Model | None = None,
    *,
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[CbctFindings, bytes]:
    """The findings, and the evidence that their reports are drawn from. Raises `Refusal`."""
    model = model or built_in_model("cbct", None)
    assert model is not None  # only panoramics have cut-offs
    jaw = _checked_jaw(volume, lambda share: on_progress(0.7 * share))
    body, scan = jaw.body, Block(volume.voxels, volume.to_patient_mm)
    candidates = find_candidates(body)
    table = tabulate(body, candidates)
    scores = table.as_map(model.scores(table.columns(model.feature_names)))
    found = find_regions(body, candidates, table, scores, model.threshold)
    found = list(filter(_is_large_defect, found)) if is_too_coarse(volume) else found
    on_progress(0.85)

    regions = [each.region for each in found]
    coverage = measure_coverage(body, volume)
    mcw, width_sites_mm = cortical_width(body, scan)
    warnings = [*volume.warnings, *jaw.warnings, *coverage_cautions(body, volume, coverage)]
    if mcw is None:
        detail = (
            f"The cortical width was not measured. That needs voxels of {COARSEST_MM} mm or less, and the "
            "chin and a distinct lower cortex in the scan."
        )
        warnings.append(Caution(code=WarningCode.MCW_NOT_MEASURED, detail=detail))
    means = table.columns(PAPER_FEATURES).mean(axis=0, dtype=float).round(4)
    findings = CbctFindings(
        scale=Scale(mm_per_px=volume.spacing_mm[1], source="dicom", detail="From the scan's voxel size."),
        slices_analysed=len(_slices_through(volume, body, body.examined)),
        complete=not volume.missing_slices,
        coverage=coverage,
        features=LineStatistics(**dict(zip(PAPER_FEATURES, means.tolist(), strict=True))),
        regions=regions,
        marked_by=model.used(regions[0].score if regions else _background_score(scores, model.threshold)),
        mcw=mcw,
        cortex_share=round(cortex_share(body), 3),
        warnings=warnings,
    )
    evidence = gather_evidence(
        volume, jaw.mandible, body, table, scores, model.threshold, found, width_sites_mm
    ).to_bytes()
    on_progress(1)
    return findings, evidence


def line_table(volume: Volume) -> LineTable:
    """A scan's lines with their features, for training."""
    body = _checked_jaw(volume).body
    return tabulate(body, find_candidates(body))


def _checked_jaw(volume: Volume, on_progress: Callable[[float], None] = lambda share: None) -> Jaw:
    if max(volume.spacing_mm[1:]) > COARSEST_PIXEL_MM:
        raise Refusal(
            ErrorCode.VOXELS_TOO_COARSE,
            f"The pixels are {max(volume.spacing_mm[1:]):.1f} mm wide, too coarse to show the cortex of a "
            "jaw. Send a reconstruction of 1 mm or finer.",
        )
    jaw = locate_jaw(volume, on_progress)
    if not set(volume.missing_slices).isdisjoint(_slices_through(volume, jaw.body, jaw.body.marrow_lines)):
        raise Refusal(
            ErrorCode.MISSING_SLICES, "Slices through the jaw are missing. Send the whole series again."
        )
    return jaw


def _slices_through(volume: Volume, body: Body, lines: Array) -> range:
    levels = Block(volume.voxels, volume.to_patient_mm).indices(body.points_mm(lines))[:, 0]
    return range(max(round(levels.min()), 0), min(round(levels.max()) + 1, len(volume.voxels)))


def _is_large_defect(found: Found) -> bool:
    return found.region.cortical_breach and found.region.length_mm >= LARGE_DEFECT_MM


def _background_score(scores: Array, threshold: float) -> float:
    """With no region, the best score that is under the threshold: stray lines over it were set aside."""
    return float(np.floor(scores[scores < threshold].max(initial=0) * 1000) / 1000)
