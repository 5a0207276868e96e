"""Whom a document is about, as people read it."""

from mandiscan.schemas.header import Header


def identity_rows(header: Header) -> list[tuple[str, str]]:
    patient, study = header.patient, header.study
    age = None if patient.age is None else f"{int(patient.age)} years"
    sex = {"F": "Female", "M": "Male", "O": "Other"}.get(patient.sex or "")
    rows = {
        "Patient": spoken_name(patient.name or ""),
        "Patient ID": f"{patient.id} ({patient.issuer})" if patient.id and patient.issuer else patient.id,
        "Born": patient.birth_date,
        "Sex and age": ", ".join(filter(None, (sex, age))),
        "Study date": study.date,
        "Accession number": study.accession_number,
        "Unit": study.unit.name if study.unit else "",
    }
    return [(name, value or "Not given") for name, value in rows.items()]


def spoken_name(name: str) -> str:
    """DICOM's Family^Given=ideographic=phonetic, as "Family, Given / ideographic / phonetic"."""
    groups = [[part for part in group.split("^") if part] for group in name.split("=")]
    return " / ".join(
        f"{parts[0]}, {' '.join(parts[1:])}" if index == 0 and len(parts) > 1 else " ".join(parts)
        for index, parts in enumerate(groups)
        if parts
    )
