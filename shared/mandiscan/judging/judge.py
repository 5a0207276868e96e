"""Judge findings for a patient: the one place where a result is made."""

from collections.abc import Sequence
from typing import Any

from mandiscan.cbct import verdict as cbct
from mandiscan.classifiers.catalogue import built_in_model, fit_for_use
from mandiscan.classifiers.model import Model
from mandiscan.judging import provenance
from mandiscan.judging.clinical_risk import clinical_risk
from mandiscan.judging.measurements import measurements_of
from mandiscan.judging.wordings import OF_REFUSAL, wordings_of
from mandiscan.panoramic import verdict as panoramic
from mandiscan.schemas.codes import WarningCode
from mandiscan.schemas.header import Patient, SourceSeries
from mandiscan.schemas.results import Findings, Result
from mandiscan.schemas.results.cbct import CbctDiagnosis, CbctResult
from mandiscan.schemas.results.findings import Caution
from mandiscan.schemas.results.panoramic import PanoramicDiagnosis, PanoramicResult
from mandiscan.schemas.results.provenance import Provenance

# The warnings that come from the patient's details, and so are made anew with each verdict.
PATIENT_WARNINGS = {
    WarningCode.AGE_UNKNOWN,
    WarningCode.YOUNG_PATIENT,
    WarningCode.MALE_PATIENT,
    WarningCode.ANTIRESORPTIVE,
}


def judge(
    findings: Findings, patient: Patient, model: Model | None = None, sources: Sequence[SourceSeries] = ()
) -> Result:
    """The result of findings that this release has just measured. With no model, the default judges."""
    model, notes = fit_for_use(model or built_in_model(findings.kind, None))
    made_by = provenance.with_model(provenance.of_installed(findings.kind, sources), model)
    return _judged(findings, [*findings.warnings, *notes], patient, model, made_by)


def judge_again(result: Result, patient: Patient, model: Model | None = None) -> Result:
    """A stored result's measurements under other details of the patient, or another model.

    A scan keeps the model that marked its regions: marking them is a part of measuring.
    """
    warnings = [warning for warning in result.warnings if warning.code not in PATIENT_WARNINGS]
    made_by = result.provenance.model_copy(update={"release": provenance.release()})
    if result.kind == "panoramic":
        model, notes = fit_for_use(model)
        warnings = [each for each in warnings if each.code != WarningCode.MODEL_NEEDS_RETRAINING] + notes
        made_by = provenance.with_model(made_by, model)
    return _judged(result, warnings, patient, model, made_by)


def _judged(
    findings: Findings, warnings: list[Caution], patient: Patient, model: Model | None, made_by: Provenance
) -> Result:
    diagnosis: PanoramicDiagnosis | CbctDiagnosis
    if findings.kind == "panoramic":
        diagnosis = panoramic.panoramic_verdict(findings, patient, model)
        warnings = warnings + panoramic.patient_cautions(patient)
    else:
        diagnosis = cbct.scan_verdict(findings)
        warnings = warnings + cbct.patient_cautions(patient)
    return presented(dict(findings) | {"diagnosis": diagnosis, "warnings": warnings}, patient, made_by)


def presented(judged: dict[str, Any], patient: Patient, made_by: Provenance) -> Result:
    """Findings and their diagnosis, completed with all that the reports draw on."""
    # Those two are read from the result itself, so they are filled in last.
    fields = judged | {"provenance": made_by, "measurements": [], "wordings": OF_REFUSAL}
    result = (
        PanoramicResult.model_validate(fields | {"clinical_risk": clinical_risk(patient)})
        if judged["kind"] == "panoramic"
        else CbctResult.model_validate(fields)
    )
    result.measurements = measurements_of(result)
    result.wordings = wordings_of(result, patient)
    return result
