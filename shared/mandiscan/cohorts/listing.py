"""What a cohort's table lists. Every row is checked here, before any image is measured."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pydantic import ValidationError

from mandiscan import cbct
from mandiscan.cohorts import classes
from mandiscan.cohorts.classes import PositiveClass
from mandiscan.cohorts.cohort import Unmeasured
from mandiscan.cohorts.headings import T_COLUMNS
from mandiscan.cohorts.table import Table, faulty_rows, loose_id, number, quoted, read_table, some_rows
from mandiscan.panoramic.verdict import YOUNGEST
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.features import MCI_SCORE, MOMENTS
from mandiscan.schemas.options import Kind, Options

LINE_FEATURES = (*cbct.PAPER_FEATURES, *cbct.CONTEXT_FEATURES)
REGION_COLUMNS = ("x_mm", "y_mm", "z_mm", "radius_mm")
MASK_COLUMNS = ("mask", "mask_value")
# Names bear on no measurement, and the cohort makes its own model.
_OPTIONS = set(Options.model_fields) - {"patient_id", "patient_name", "reference", "model"}
_KNOWN = (
    *Options.model_fields,
    "issuer",
    "file",
    "label",
    MCI_SCORE,
    *T_COLUMNS,
    *LINE_FEATURES,
    *REGION_COLUMNS,
    *MASK_COLUMNS,
)
_REGION_WORD = re.compile(
    r"(?i)(?<![a-z])([xyz]|masks?|segmentation|radius|diameter|centre|center)(?![a-z-])"
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row: it has either features or a file."""

    row: int
    patient: str  # the same however it was typed
    patient_id: str  # as typed
    group: str
    features: tuple[float, ...] = ()
    file: Path | None = None
    options: Options | None = None
    centre_mm: tuple[float, ...] = (0, 0, 0)  # of a labelled sphere, in DICOM patient coordinates
    radius_mm: float = math.inf
    mask: Path | None = None  # instead of a sphere
    mask_value: int | None = None


@dataclass(frozen=True)
class Listing:
    kind: Kind
    positive_class: str
    feature_names: tuple[str, ...]
    entries: list[Entry]
    without_outcome: list[Unmeasured]
    notes: list[str]


def read_listing(source: Path | bytes, positive_class: PositiveClass) -> Listing:
    """Raises a `Refusal` that names each faulty row. Cohorts never reach a server, so it may quote a cell."""
    table = read_table(source, _KNOWN, key="patient_id")
    folder = source.parent if isinstance(source, Path) else Path()
    rows = list(table.rows)
    kind = _kind(table.columns, rows)
    names = _feature_names(kind, table.columns)
    if kind == "cbct":
        _check_scan_columns(table)
    deciding = positive_class.columns(table.columns) if kind == "panoramic" else ["label"]
    gives_features = set(names) <= set(table.columns)

    entries, without_outcome, faults, partial = [], [], [], []
    for row, cells in rows:
        filled = sum(column in cells for column in deciding)
        if not filled:
            detail = "It has no label." if deciding == ["label"] else "It has no T-score."
            code = ErrorCode.OUTCOME_MISSING
            without_outcome.append(Unmeasured(row=row, file=cells.get("file", ""), code=code, detail=detail))
            continue
        if filled < len(deciding):
            partial.append(row)
        try:
            if cells.get("kind", kind).lower() not in (kind, "auto"):
                raise ValueError(f"kind is {quoted(cells['kind'])}, and the rest of the cohort is {kind}")
            patient = _patient(cells), cells["patient_id"]
            group = positive_class.group(cells, deciding) if kind == "panoramic" else _bone_group(cells)
            if gives_features and ("file" not in cells or set(names) - {MCI_SCORE} <= set(cells)):
                entries.append(Entry(row, *patient, group, tuple(_feature(cells, name) for name in names)))
            else:
                file, region = (
                    _file(folder, cells.get("file")),
                    _region(folder, cells) if kind == "cbct" else {},
                )
                entries.append(Entry(row, *patient, group, (), file, _options(cells, kind), **region))
        except ValueError as error:
            faults.append(f"Row {row}: {error}.")
    if faults:
        raise faulty_rows(faults)

    words = positive_class.in_words(deciding) if kind == "panoramic" else "sclerotic or necrotic bone"
    return Listing(kind, words, names, entries, without_outcome, _notes(table, partial, entries))


def _notes(table: Table, partial: list[int], entries: list[Entry]) -> list[str]:
    notes = []
    if table.ignored:
        notes.append(f"Columns that were not used: {', '.join(map(quoted, table.ignored[:20]))}.")
    if "patient" not in (heading := table.columns["patient_id"]).lower():
        notes.append(f"Column {quoted(heading)} is taken for the patient's ID.")
    if partial:
        notes.append(f"A T-score is missing, so the other sites decide: {some_rows(partial)}.")
    if young := [each.row for each in entries if each.options and (each.options.age or YOUNGEST) < YOUNGEST]:
        notes.append(f"Under {YOUNGEST}, an age that gets no verdict in use: {some_rows(young)}.")
    diseased = (classes.SCLEROTIC, classes.NECROTIC)
    if whole := [
        e.row for e in entries if e.file and e.group in diseased and math.isinf(e.radius_mm) and not e.mask
    ]:
        notes.append(f"With no region, the whole jaw counts as diseased: {some_rows(whole)}.")
    return notes


def _kind(columns: Collection[str], rows: list[tuple[int, dict[str, str]]]) -> Kind:
    if set(T_COLUMNS) & set(columns):
        return "panoramic"
    # By majority, so that one stray cell is named as a fault and does not change how all the rest is read.
    stated = Counter(cells.get("kind", "").lower() for _, cells in rows)
    labels = Counter(cells.get("label", "") for _, cells in rows)
    groups = [(classes.bone_group(label), count) for label, count in labels.items()]
    of_bone = sum(count for group, count in groups if group not in (None, classes.HEALTHY))
    other = sum(count for group, count in groups if group is None)
    scan_columns = (
        "radius_mm" in columns or "mask_value" in columns or set(cbct.PAPER_FEATURES) <= set(columns)
    )
    return "cbct" if scan_columns or stated["cbct"] > len(rows) / 2 or of_bone > other else "panoramic"


def _check_scan_columns(table: Table) -> None:
    if "label" not in table.columns:
        raise Refusal(
            ErrorCode.COHORT_INVALID, "A table of CBCT regions or lines needs a column named label."
        )
    # Passed over, such columns would leave each lesion's label on the whole jaw.
    misnamed = [heading for heading in table.ignored if _REGION_WORD.search(heading)]
    if misnamed and "file" in table.columns and not {"radius_mm", "mask"} & set(table.columns):
        detail = f"Column {quoted(misnamed[0])}: a region's columns are {', '.join(REGION_COLUMNS)}, or mask."
        raise Refusal(ErrorCode.COHORT_INVALID, detail)


def _feature_names(kind: Kind, columns: Collection[str]) -> tuple[str, ...]:
    measured = (*MOMENTS, MCI_SCORE) if kind == "panoramic" else LINE_FEATURES
    given = tuple(name for name in measured if name in columns)
    if set(MOMENTS) <= set(given):
        return given
    if "file" in columns:
        return measured
    missing = ", ".join(name for name in MOMENTS if name not in given)
    raise Refusal(
        ErrorCode.COHORT_INVALID, f"The table needs a column named file, or the features: it lacks {missing}."
    )


def _feature(cells: dict[str, str], name: str) -> float:
    """A cortex whose erosion could not be graded has no score."""
    return math.nan if name == MCI_SCORE and name not in cells else number(cells, name)


def _patient(cells: Mapping[str, str]) -> str:
    """One patient typed as P7 and p7, or as 007 and 7, must not land in two folds."""
    if "patient_id" not in cells:
        raise ValueError("patient_id is empty")
    issuer = cells.get("issuer") or cells.get("patient_issuer", "")  # the second is the option's name
    return f"{loose_id(cells['patient_id'])}\n{loose_id(issuer)}"


def _bone_group(cells: Mapping[str, str]) -> str:
    if group := classes.bone_group(label := cells.get("label", "")):
        return group
    raise ValueError(f"label is {quoted(label)}. Write one of {', '.join(classes.BONE_GROUPS)}")


def _file(folder: Path, name: str | None) -> Path:
    if name is None:
        raise ValueError("file is empty")
    # A Mac writes an accent as a character of its own, and other systems do not.
    for spelling in (name, normalize("NFC", name), normalize("NFD", name)):
        with suppress(OSError, RuntimeError, ValueError):
            return (folder / spelling.replace("\\", "/")).resolve(strict=True)
    raise ValueError(f"there is no file {quoted(name)} (paths start from the table's folder)")


def _region(folder: Path, cells: dict[str, str]) -> dict[str, Any]:
    """The fields of an `Entry` that say which part of the jaw it labels."""
    has_sphere = any(column in cells for column in REGION_COLUMNS)
    if "mask" in cells:
        if has_sphere:
            raise ValueError("it has a mask and a sphere. Give one of them")
        value = number(cells, "mask_value") if "mask_value" in cells else None
        if value is not None and (value < 1 or value % 1):
            raise ValueError("mask_value must be a whole number above 0")
        return {"mask": _file(folder, cells["mask"]), "mask_value": value and int(value)}
    if "mask_value" in cells:
        raise ValueError("mask is empty, though there is a mask_value")
    if not has_sphere:
        return {}
    *centre_mm, radius_mm = (number(cells, column) for column in REGION_COLUMNS)
    if radius_mm <= 0:
        raise ValueError("radius_mm must be above 0")
    return {"centre_mm": tuple(centre_mm), "radius_mm": radius_mm}


def _options(cells: dict[str, str], kind: Kind) -> Options:
    stated = {name: text.lower() for name, text in cells.items() if name in _OPTIONS}
    try:
        return Options.model_validate(stated | {"kind": kind})
    except ValidationError as error:
        fault = error.errors()[0]
        column = str(fault["loc"][0])
        raise ValueError(f"{column} is {quoted(cells[column])}. {fault['msg']}") from None
