"""An input's row in the CSV file."""

from mandiscan.schemas.header import Header
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.spreadsheets import inert

COLUMNS = (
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
)


def row(name: str, header: Header, result: Result | None, error: Failure | None) -> dict[str, object]:
    patient = header.patient
    cells: dict[str, object] = {
        "file": name,
        "patient_id": patient.id,
        "patient_name": patient.name,
        "age": patient.age,
        "sex": patient.sex,
        "study_date": header.study.date,
    }
    if result:
        cells |= _findings(result)
    if error:
        cells |= {"error": error.code, "error_detail": error.detail}
    return {column: inert(cell) if isinstance(cell, str) else cell for column, cell in cells.items()}


def _findings(result: Result) -> dict[str, object]:
    diagnosis = result.diagnosis
    cells = {
        "kind": result.kind,
        "label": diagnosis.label,
        "refer": diagnosis.refer,
        "mm_per_px": result.scale.mm_per_px,
        "scale_source": result.scale.source,
        **result.features.model_dump(include=set(COLUMNS)),
        "model": diagnosis.model.name,
        "score": diagnosis.model.score,
        "summary": diagnosis.summary,
        "warnings": " ".join(warning.code for warning in result.warnings),
    }
    if result.mcw:
        low, high = result.mcw.interval_mm
        cells |= {"mcw_mm": result.mcw.mm, "mcw_low_mm": low, "mcw_high_mm": high}
    if result.kind == "panoramic":
        return cells | {f"{name}_mm": side.mcw_mm for name, side in result.sides.measured().items()}
    return cells | {"regions": ", ".join(f"{region.type} {region.side}" for region in result.regions)}
