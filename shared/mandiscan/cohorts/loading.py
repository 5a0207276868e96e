"""From a table to a cohort that is fit to cross-validate."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mandiscan.classifiers.scorer import Flags, Floats
from mandiscan.cohorts.classes import PositiveClass
from mandiscan.cohorts.cohort import (
    FEW_PATIENTS,
    FLATTERED,
    MIN_PATIENTS,
    SMALL,
    Cohort,
    check_size,
    patients_by_class,
)
from mandiscan.cohorts.listing import Entry, Listing, read_listing
from mandiscan.cohorts.measurement import measure_all
from mandiscan.cohorts.table import some_rows

_PLAUSIBLE_MEDIAN_MM = (1, 8)  # of a cohort's widths; in pixels or centimetres they lie far outside


def load_cohort(
    table: Path | bytes,
    positive_class: PositiveClass | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Cohort:
    """Read a table and measure what it lists. Raises `Refusal` unless the cohort is fit to cross-validate."""
    listing = read_listing(table, positive_class or PositiveClass())
    entries = listing.entries
    groups = np.array([entry.group for entry in entries], dtype=str)
    numbers: dict[str, int] = {}
    patients = np.array([numbers.setdefault(entry.patient, len(numbers)) for entry in entries], dtype=np.intp)
    # Before the slow part, and again after it.
    check_size(groups, patients, listing.positive_class, listing.without_outcome)

    measured = measure_all(listing, workers, progress)
    ungraded = np.isnan(measured.features[:, -1])
    # An order and a numbering that depend on the features alone, so that sorting the table
    # or replacing its identifiers does not change the folds.
    features = _with_usual_erosion(measured.features, ungraded)
    order = np.lexsort((*features.T, groups[measured.entries]))
    features, used = features[order], measured.entries[order]
    names, notes = listing.feature_names, [*listing.notes, *measured.notes]
    if ungraded.all():
        names, features = names[:-1], features[:, :-1]
    elif rows := sorted(entries[index].row for index in measured.entries[ungraded]):
        notes.append(f"Erosion has no score, so the cohort's median is used: {some_rows(rows)}.")
    check_size(groups[used], patients[used], listing.positive_class, measured.unmeasured)
    together, sharing = _join_sharers(entries, patients, groups, used)
    numbered = _by_first_row(patients[used])
    typed = {entry.patient: entry.patient_id for entry in reversed(entries)}
    small = min(patients_by_class(groups[used], numbered)) < FEW_PATIENTS
    return Cohort(
        kind=listing.kind,
        positive_class=listing.positive_class,
        feature_names=names,
        features=features,
        groups=groups[used],
        patients=numbered,
        patient_ids={row: typed[entries[used[row]].patient] for row in np.unique(numbered).tolist()},
        together=_by_first_row(together[used]),
        unmeasured=measured.unmeasured,
        notes=[*notes, *sharing, *[SMALL] * small],
        unfit_to_serve=_unfit_to_serve(listing, features),
    )


def _with_usual_erosion(features: Floats, ungraded: Flags) -> Floats:
    """The erosion's score is the last feature, and the only one that may be missing."""
    usual = 0 if ungraded.all() else np.median(features[~ungraded, -1])
    return np.where(np.isnan(features), usual, features)


def _by_first_row(patients: NDArray[np.intp]) -> NDArray[np.intp]:
    _, first_rows, inverse = np.unique(patients, return_index=True, return_inverse=True)
    return first_rows[inverse]


def _join_sharers(
    entries: list[Entry], patients: NDArray[np.intp], groups: NDArray[np.str_], used: NDArray[np.intp]
) -> tuple[NDArray[np.intp], list[str]]:
    """One number for patients who share a file: no model may be tested on an image that it has seen."""
    first: dict[Path, int] = {}
    owners = [
        first.setdefault(e.file, p) if e.file else p for e, p in zip(entries, patients.tolist(), strict=True)
    ]
    if not (shared := np.flatnonzero(patients != owners)).size:
        return patients, []
    links = coo_array((np.ones(len(patients)), (patients, owners)), shape=(patients.max() + 1,) * 2)
    joined = connected_components(links, directed=False)[1][patients]
    note = f"The file is also another patient's: {some_rows([entries[index].row for index in shared])}. "
    if min(patients_by_class(groups[used], joined[used])) >= MIN_PATIENTS:
        return joined, [note + "Such patients are kept in one fold."]
    return patients, [note + "Too few files differ to keep them in one fold.", FLATTERED]


def _unfit_to_serve(listing: Listing, features: Floats) -> str | None:
    if listing.kind == "cbct":
        return None
    if rows := [entry.row for entry in listing.entries if entry.options and entry.options.method == "paper"]:
        return f"Row {rows[0]}: method is `paper`. A model must be trained on `edges`, which it will judge."
    median = np.median(features[:, listing.feature_names.index("mean")])
    if not _PLAUSIBLE_MEDIAN_MM[0] <= median <= _PLAUSIBLE_MEDIAN_MM[1]:
        return f"The column `mean` is typically {median:.3g}. To train a model it must be the width in mm."
    return None
