"""Bring a result that an earlier release stored up to date. No value that it holds is changed."""

from typing import Any

from pydantic import TypeAdapter

from mandiscan.judging.judge import presented
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results import Result
from mandiscan.schemas.results.provenance import Provenance

_RESULT: TypeAdapter[Result] = TypeAdapter(Result)
# 0.1.0 stored no provenance. It is the only such release, and these are its files.
_FIRST_RELEASE = "0.1.0"
_FIRST_NETWORKS = {
    "locator.onnx": "288b1e5f0ba6552a8865a62c0e602e40fde1445aaed579c82e54db5e768a392f",
    "margins.onnx": "15692f63f1382de813ad517f9ec872ff5aa0cc686750388144838b90c33c3be7",
}
_FIRST_CLASSIFIERS = {
    "cbct-svm-simulated.json": "1ad72e3f7e8d3fb77b97dcdda32c3e5be655de76169289038604f9c55f29ad2f",
    "hac-svm-simulated.json": "0272c9df05684de2d13ffd7e22635271779b7d926e8c4cfed32c51ec3927e9f5",
}


def upgrade_result(stored: dict[str, Any], patient: Patient) -> Result:
    """`stored` is the result's JSON, and `patient` that of its analysis. The verdict is not made again."""
    if "provenance" in stored:
        return _RESULT.validate_python(stored)
    diagnosis = stored["diagnosis"]
    weights = dict(_FIRST_NETWORKS) if stored["kind"] == "panoramic" else {}
    if (name := f"{diagnosis['model']['name']}.json") in _FIRST_CLASSIFIERS:
        weights[name] = _FIRST_CLASSIFIERS[name]
    if stored["kind"] == "cbct":
        complete = "slices are missing" not in diagnosis["summary"]
        stored = stored | {"marked_by": diagnosis["model"], "complete": complete}
    made_by = Provenance(release=_FIRST_RELEASE, measured_by=_FIRST_RELEASE, weights=weights)
    return presented(stored, patient, made_by)
