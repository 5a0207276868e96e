"""How a revision differs from the one before: the lines of a case's history."""

from collections.abc import Mapping

from mandiscan.cases.records import Record
from mandiscan.schemas.analysis import ChangedOption
from mandiscan.schemas.edits import Margins

# These name a person, or lead to one.
OF_IDENTITY = {"patient_id", "patient_issuer", "patient_name", "birth_date", "study_uid", "accession_number"}
OF_SCALE = {"mm_per_px", "pixel_spacing_mm", "magnification", "known_length"}


def of_correction(basis: Record, record: Record) -> list[ChangedOption]:
    """What was stated. Once it has a result, also what the clinic or an upgrade had changed meanwhile."""
    stated = _differences(_stated(basis), _stated(record))
    if not (basis.result and record.result):
        return stated
    named = {change.option for change in stated}
    if named & OF_SCALE:
        named.add("saved_scale")
    return stated + [
        one for one in _differences(_made_by(basis), _made_by(record)) if one.option not in named
    ]


def of_images(earlier: Record, record: Record, are_new_pixels: bool) -> list[ChangedOption]:
    before, after = (_stated(one) | _in_header(one) for one in (earlier, record))
    pixels = ChangedOption(option="pixels", before="as first sent", after="sent anew")
    return _differences(before, after) + [pixels] * are_new_pixels


def _stated(record: Record) -> dict[str, object]:
    return dict(record.options) | dict(record.edits)


def _made_by(record: Record) -> dict[str, object]:
    assert record.result
    saved = (one.calibration.model_dump(exclude_none=True) for one in record.saved_scales or ())
    return {
        "model": record.result.diagnosis.model.name,
        "release": record.result.provenance.release,
        "saved_scale": next(saved, None),
    }


def _in_header(record: Record) -> dict[str, object]:
    patient = dict(record.patient)
    return {
        f"patient_{name}" if name in ("id", "issuer", "name") else name: patient[name] for name in patient
    } | {
        "study_uid": record.study.uid,
        "study_date": record.study.date,
        "accession_number": record.study.accession_number,
        "file_count": record.file_count,
    }


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> list[ChangedOption]:
    return [
        ChangedOption(option=name, before=_in_brief(value), after=_in_brief(after[name]))
        for name, value in before.items()
        if value != after[name]
    ]


def _in_brief(value: object) -> object:
    return "drawn by hand" if isinstance(value, Margins) else value
