"""An input's row in the CSV file."""

from mandiscan.judging.measurements import PANORAMIC, SCAN
from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.spreadsheets import inert_row

# The measurements whose column is not named as their code is.
_NAMED = {
    "mcw": "mcw_mm",
    "mcw_right": "right_mm",
    "mcw_left": "left_mm",
    "pixel_size": "mm_per_px",
    **dict.fromkeys(("widths_mean", "line_mean"), "mean"),
    **dict.fromkeys(("widths_variance", "line_variance"), "variance"),
    **dict.fromkeys(("widths_skewness", "line_skewness"), "skewness"),
    **dict.fromkeys(("widths_excess", "line_kurtosis"), "kurtosis"),
}
# Programs may read these by their place, so new columns come after them.
_FIRST_COLUMNS = (
    "file",
    "patient_id",
    "patient_name",
    "age",
    "sex",
    "study_date",
    "kind",
    "label",
    "refer",
    "mcw_mm",
    "mcw_low_mm",
    "mcw_high_mm",
    "right_mm",
    "left_mm",
    "mm_per_px",
    "scale_source",
    "mean",
    "variance",
    "skewness",
    "kurtosis",
    "regions",
    "model",
    "score",
    "summary",
    "warnings",
    "error",
    "error_detail",
    "patient_issuer",
    "weight_kg",
    "verdict",
    "next_step",
    "clinical_risk",
    "release",
)
_CODES = [each.code for each in PANORAMIC] + [each.code for each in SCAN]
COLUMNS = tuple(dict.fromkeys([*_FIRST_COLUMNS, *(_NAMED.get(code, code) for code in _CODES)]))


def row(name: str, header: Header, result: Result | None, error: Failure | None) -> dict[str, object]:
    patient = header.patient
    cells: dict[str, object] = {
        "file": name,
        "patient_id": patient.id,
        "patient_name": patient.name,
        "age": patient.age,
        "sex": patient.sex,
        "patient_issuer": patient.issuer,
        "weight_kg": patient.weight_kg,
        "study_date": header.study.date,
    }
    if result:
        cells |= _findings(result)
    if error:
        cells |= {"error": error.code, "error_detail": error.detail}
    return inert_row(cells)


def _findings(result: Result) -> dict[str, object]:
    diagnosis, words = result.diagnosis, result.wordings
    cells: dict[str, object] = {
        "kind": result.kind,
        "label": diagnosis.label,
        "refer": diagnosis.refer,
        "scale_source": result.scale.source,
        "model": diagnosis.model.name,
        "summary": diagnosis.summary,
        "warnings": " ".join(warning.code for warning in result.warnings),
        "verdict": words.verdict,
        "next_step": words.next_step,
        "clinical_risk": words.clinical_risk,
        "release": result.provenance.release,
    }
    # A service of another release may measure what this one has no column for.
    measured = {
        _NAMED.get(each.code, each.code): each.value for each in result.measurements if not each.region
    }
    cells |= {column: value for column, value in measured.items() if column in COLUMNS}
    if result.mcw:
        cells["mcw_low_mm"], cells["mcw_high_mm"] = result.mcw.interval_mm
    if result.kind == "cbct":
        cells["regions"] = ", ".join(f"{region.type} {region.side}" for region in result.regions)
    return cells
