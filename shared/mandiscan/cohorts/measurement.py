"""The features of a cohort's images, measured exactly as an upload's are."""

import math
import traceback
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts import classes
from mandiscan.cohorts.cohort import Unmeasured
from mandiscan.cohorts.listing import Entry, Listing
from mandiscan.cohorts.table import some_rows
from mandiscan.runtime.parallel import in_parallel
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options

# These change no measurement.
_OF_THE_PATIENT = dict.fromkeys(("patient_issuer", "age", "sex", "weight_kg", "antiresorptive"))
_CRASHED = Refusal(ErrorCode.WORKER_LOST, "Measuring this file crashed or ran out of memory.")
_LESIONS = (classes.SCLEROTIC, classes.NECROTIC)
_MOST_OF_A_JAW = 0.8  # of its lines
# A sphere seldom holds all of a lesion. Counted as healthy, its rim raises the threshold over the lesion.
_RIM_MM = 2
_WHOLE_JAW = Refusal(
    ErrorCode.COHORT_INVALID, "The mask covers the whole jaw. If all of it is diseased, give its mask_value."
)


class Job(NamedTuple):
    file: Path
    options: Options
    feature_names: tuple[str, ...]


@dataclass(frozen=True)
class Measurement:
    features: Floats  # (1, d) for a radiograph, (lines, d) for a scan
    lines_mm: tuple[Floats, Floats] | None = None  # each (lines, 3): their middles, and from there to an end
    cautions: tuple[str, ...] = ()  # each is listed with the rows that have it


@dataclass(frozen=True)
class Measured:
    features: Floats  # (rows, d)
    entries: NDArray[np.intp]  # (rows,): the index of the entry that each comes from
    unmeasured: list[Unmeasured]
    notes: list[str]


def measure_all(listing: Listing, workers: int | None, progress: bool) -> Measured:
    """The features of every entry. Each distinct image is measured once, and several at a time."""
    entries = listing.entries
    jobs: dict[Job, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        if entry.file and entry.options:
            options = entry.options.model_copy(update=_OF_THE_PATIENT)
            jobs[Job(entry.file, options, listing.feature_names)].append(index)
    given = [index for index, entry in enumerate(entries) if entry.features]
    blocks = [np.reshape([entries[index].features for index in given], (-1, len(listing.feature_names)))]
    sources = [np.array(given, dtype=np.intp)]
    unmeasured, cautioned = [*listing.without_outcome], defaultdict(list)
    outcomes = in_parallel(
        measure, list(jobs), workers=workers, progress=progress, on_crash=lambda _: _CRASHED
    )
    for outcome, indices in zip(outcomes, jobs.values(), strict=True):
        for index, share in zip(indices, _share_out(outcome, [entries[i] for i in indices]), strict=True):
            row, file = entries[index].row, str(entries[index].file)
            if isinstance(share, Refusal):
                unmeasured.append(Unmeasured(row=row, file=file, code=share.code, detail=share.detail))
            else:
                blocks.append(share)
                sources.append(np.full(len(share), index))
            for caution in () if isinstance(outcome, Refusal) else outcome.cautions:
                cautioned[caution].append(row)
    unmeasured.sort(key=lambda each: each.row)
    notes = [f"{caution}: {some_rows(sorted(rows))}." for caution, rows in cautioned.items()]
    return Measured(np.concatenate(blocks), np.concatenate(sources), unmeasured, notes)


def measure(job: Job) -> Measurement | Refusal:
    try:
        return _measure_scan(job) if job.options.kind == "cbct" else _measure_radiograph(job)
    except Refusal as refusal:
        return refusal
    except Exception:  # one image must not cost the rest of the cohort its measurements
        traceback.print_exc()
        return Refusal(ErrorCode.INTERNAL_ERROR, "Measuring this file failed through a fault in Mandiscan.")


# A table of features needs no imaging library, so each kind imports its own.
def _measure_radiograph(job: Job) -> Measurement:
    from mandiscan.analysis import examine

    result = examine([job.file], job.options).result
    assert result.kind == "panoramic"
    cautions = []
    if result.scale.estimated:
        cautions.append("The scale was only estimated, which blurs the width (give mm_per_px)")
    if len(result.sides.measured()) == 1:
        cautions.append("Measured on one side only")
    if any(side.indistinct for side in result.sides.measured().values()):
        cautions.append("The cortex is indistinct, so its width is in doubt")
    features = [[result.feature_values().get(name, np.nan) for name in job.feature_names]]
    return Measurement(np.array(features), cautions=tuple(cautions))


def _measure_scan(job: Job) -> Measurement:
    from mandiscan.cbct.pipeline import line_table
    from mandiscan.reading import read
    from mandiscan.reading.images import Volume

    volume = read([job.file], job.options)
    assert isinstance(volume, Volume)
    lines = line_table(volume)
    return Measurement(lines.columns(job.feature_names), (lines.points_mm, lines.across_mm))


def _share_out(measured: Measurement | Refusal, entries: list[Entry]) -> list[Floats | Refusal]:
    """The features that belong to each of the rows that name one file."""
    if isinstance(measured, Refusal):
        return [measured] * len(entries)
    if measured.lines_mm is None:
        return [measured.features] * len(entries)
    shares: dict[int, Floats | Refusal] = {}
    regions = []
    for entry, region in zip(entries, _regions(entries, *measured.lines_mm), strict=True):
        if isinstance(region, Refusal):
            shares[entry.row] = region
        else:
            regions.append((entry, *region))
    # Where regions overlap the smaller wins, so a row for the whole jaw gets what the others leave.
    taken = defaultdict[str, NDArray[np.bool_]](lambda: np.zeros(len(measured.features), dtype=bool))
    for entry, inside, _ in sorted(regions, key=lambda each: (each[2], each[0].centre_mm, each[0].group)):
        own = inside & ~taken[entry.patient]
        if entry.group == classes.HEALTHY and entry.mask is None and math.isinf(entry.radius_mm):
            own &= ~_near_lesions(entries, *measured.lines_mm)
        taken[entry.patient] |= inside
        if own.any():
            shares[entry.row] = measured.features[own]
        elif inside.any():
            shares[entry.row] = Refusal(
                ErrorCode.REGION_COVERED, "Other rows already label all of this region."
            )
        else:
            detail = "The region holds none of the examined jaw. Is it in this scan's patient coordinates?"
            shares[entry.row] = Refusal(ErrorCode.REGION_OUTSIDE_JAW, detail)
    return [shares[entry.row] for entry in entries]


def _regions(
    entries: list[Entry], middles_mm: Floats, halves_mm: Floats
) -> Iterator[tuple[Flags, float] | Refusal]:
    """For each entry, the lines that it labels and its radius in mm."""
    from mandiscan.cohorts import masks

    read_mask = lru_cache(1)(masks.read_mask)
    for entry in entries:
        if entry.mask is None:
            yield _distances_mm(entry.centre_mm, middles_mm, halves_mm) <= entry.radius_mm, entry.radius_mm
            continue
        try:
            inside, radius_mm = masks.lines_through(
                read_mask(entry.mask), entry.mask_value, middles_mm, halves_mm
            )
        except Refusal as refusal:
            yield refusal
            continue
        is_whole_jaw = entry.mask_value is None and entry.group in _LESIONS and inside.mean() > _MOST_OF_A_JAW
        yield _WHOLE_JAW if is_whole_jaw else (inside, radius_mm)


def _near_lesions(entries: list[Entry], middles_mm: Floats, halves_mm: Floats) -> Flags:
    """The lines through the spheres that mark lesions, or through their rims."""
    near = np.zeros(len(middles_mm), dtype=bool)
    for entry in entries:
        if entry.group in _LESIONS and math.isfinite(entry.radius_mm):
            near |= _distances_mm(entry.centre_mm, middles_mm, halves_mm) <= entry.radius_mm + _RIM_MM
    return near


def _distances_mm(point_mm: tuple[float, ...], middles_mm: Floats, halves_mm: Floats) -> Floats:
    """To the nearest part of each line, not to its middle: a lesion may lie in the cortex."""
    offsets_mm = np.subtract(point_mm, middles_mm)
    along = np.clip((offsets_mm * halves_mm).sum(axis=1) / (halves_mm**2).sum(axis=1), -1, 1)
    return np.asarray(np.linalg.norm(offsets_mm - along[:, None] * halves_mm, axis=1))
