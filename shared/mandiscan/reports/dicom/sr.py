"""The result as a DICOM structured report, on the template TID 1500 (Measurement Report, PS3.16)."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import SecondaryCaptureImageStorage

from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reports.dicom.filing import derived_uid, encode, filing, references
from mandiscan.reports.subject import Subject
from mandiscan.schemas.results.cbct import CbctResult, Region
from mandiscan.schemas.results.findings import NOTICE, SideName, Width
from mandiscan.schemas.results.panoramic import PanoramicResult, Side

SCHEME = "99MANDISCAN"  # for the concepts that no standard scheme has (PS3.3 8.2)


def _own(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


_CORTEX = _own("cortex", "Inferior cortex of the mandible")
_MCW = _own("mcw", "Mandibular cortical width")
_QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")  # TID 1500, row 12
_MM, _UNITLESS = codes.UCUM.Millimeter, codes.UCUM.NoUnits
_SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left}
_STATISTICS = {
    "mean": codes.SCT.Mean,
    "variance": codes.cid7464.Variance,
    "skewness": codes.DCM.Skewness,
    "kurtosis": codes.DCM.Kurtosis,
    "standard_error": _own("standard_error", "Standard error"),
    "median": codes.SCT.Median,
    "mode": codes.SCT.Mode,
    "coefficient_of_variation": codes.cid7464.CoefficientOfVariance,
}

Group = sr.MeasurementsAndQualitativeEvaluations


def render_sr(subject: Subject, sources: Sequence[Dataset]) -> bytes:
    """The report as a DICOM file. `sources` are the headers of the images analysed, if those were DICOM."""
    result = subject.result
    source = sources[0] if sources else Dataset()
    if isinstance(result, PanoramicResult):
        procedure, groups = codes.DCM.PanoramicXRay, _panoramic_groups(subject, result, source)
    elif isinstance(result, CbctResult):
        procedure, groups = codes.SCT.ConeBeamComputedTomography, _scan_groups(subject, result, source)
    else:
        procedure, groups = codes.SCT.ImagingProcedure, [_overall(subject, source, [])]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), name="Mandiscan")
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure,
        groups,
    )
    content[0].ContentSequence.append(_evaluations(subject))

    filed = filing(subject, sources, "sr")
    # highdicom copies from the first piece of evidence, so it gets the cleaned patient and study.
    evidence = dataset_of(
        SOPClassUID=SecondaryCaptureImageStorage, SOPInstanceUID=source.get("SOPInstanceUID", "2.25.0")
    )
    evidence.update({tag: element for tag, element in filed.items() if tag not in evidence})
    in_space = isinstance(result, CbctResult) and result.regions and source.get("FrameOfReferenceUID")
    report = (sr.Comprehensive3DSR if in_space else sr.ComprehensiveSR)(
        evidence=[evidence],
        content=content,
        series_instance_uid=filed.SeriesInstanceUID,
        series_number=filed.SeriesNumber,
        sop_instance_uid=filed.SOPInstanceUID,
        instance_number=filed.InstanceNumber,
        is_complete=True,
        is_verified=False,
        record_evidence=False,
    )
    report.update(filed)
    del report.ContributingEquipmentSequence
    report.CodingSchemeIdentificationSequence = [
        dataset_of(CodingSchemeDesignator=SCHEME, CodingSchemeName="Mandiscan's own concepts")
    ]
    if sources:
        report.CurrentRequestedProcedureEvidenceSequence = _in_study(
            filed.StudyInstanceUID, source.SeriesInstanceUID, sources
        )
    if earlier := subject.supersedes:
        study_uid = (
            filed.StudyInstanceUID if sources or subject.header.study.uid else derived_uid(earlier, "study")
        )
        report.PredecessorDocumentsSequence = _in_study(
            subject.superseded_study_uid or study_uid,
            derived_uid(earlier, "sr", "series"),
            [dataset_of(SOPClassUID=report.SOPClassUID, SOPInstanceUID=derived_uid(earlier, "sr"))],
        )
    return encode(report)


def _in_study(study_uid: str, series_uid: str, instances: Sequence[Dataset]) -> list[Dataset]:
    series = dataset_of(SeriesInstanceUID=series_uid, ReferencedSOPSequence=references(instances))
    return [dataset_of(StudyInstanceUID=study_uid, ReferencedSeriesSequence=[series])]


def _group(subject: Subject, name: str, side: SideName | None = None, **content: Any) -> Group:
    return Group(
        sr.TrackingIdentifier(derived_uid(subject.id, name), name),
        finding_sites=[sr.FindingSite(codes.SCT.Mandible, _SIDES[side] if side else None)],
        **content,
    )


def _overall(subject: Subject, source: Dataset, measurements: list[sr.Measurement]) -> Group:
    """The group for the jaw as a whole, with the verdict and the model."""
    result = subject.result
    findings = [
        sr.QualitativeEvaluation(
            codes.DCM.SummaryOfAnalyses, codes.DCM.Succeeded if result else codes.DCM.Failed
        ),
        sr.QualitativeEvaluation(codes.DCM.Conclusion, _own(subject.label, subject.verdict)),
    ]
    parameters = []
    if result:
        refer = codes.SCT.Yes if result.diagnosis.refer else codes.SCT.No
        findings.append(sr.QualitativeEvaluation(_own("refer", "Referral advised"), refer))
        model = result.diagnosis.model
        parameters = [f"Model: {model.name}", f"Basis: {model.trained_on}"]
        if model.score is not None:
            measurements.append(sr.Measurement(_own("score", "Model score"), model.score, _UNITLESS))
    images = (
        [sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)] if source else None
    )
    return _group(
        subject,
        "Mandible",
        algorithm_id=sr.AlgorithmIdentification("Mandiscan", version("mandiscan"), parameters or None),
        measurements=measurements or None,
        qualitative_evaluations=findings,
        source_images=images,
    )


def _width(width: Width) -> list[sr.Measurement]:
    low, high = width.interval_mm
    return [
        sr.Measurement(_MCW, width.mm, _MM),
        sr.Measurement(_own("mcw_low", "Lower end of the width's 95% interval"), low, _MM),
        sr.Measurement(_own("mcw_high", "Upper end of the width's 95% interval"), high, _MM),
    ]


def _statistics(of: Code, values: dict[str, float], units: dict[str, Code]) -> list[sr.Measurement]:
    return [
        sr.Measurement(of, value, units.get(name, _UNITLESS), derivation=_STATISTICS[name])
        for name, value in values.items()
    ]


def _panoramic_groups(subject: Subject, result: PanoramicResult, source: Dataset) -> list[Group]:
    units = {"mean": _MM, "variance": codes.UCUM.SquareMillimeter}
    moments = _statistics(_own("widths", "Widths along the cortex"), result.features.model_dump(), units)
    groups = [_overall(subject, source, _width(result.mcw) + moments)]
    for name, side in result.sides.measured().items():
        same_frame = (source.get("Columns"), source.get("Rows")) == result.size_px
        width = sr.Measurement(
            codes.SCT.Width,
            side.mcw_mm,
            _MM,
            referenced_coordinates=[_caliper(side, source)] if same_frame else None,
        )
        groups.append(_group(subject, f"Cortex, {name}", name, finding_type=_CORTEX, measurements=[width]))
    return groups


def _caliper(side: Side, source: Dataset) -> sr.CoordinatesForMeasurement:
    """The line across the cortex whose length is nearest to the side's width."""
    nearest = int(np.argmin(np.abs(np.array(side.widths_mm) - side.mcw_mm)))
    # DICOM counts from a pixel's corner, the result from its centre.
    ends = np.array([side.lower_margin[nearest], side.upper_margin[nearest]]) + 0.5
    return sr.CoordinatesForMeasurement(
        "POLYLINE", ends, sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID)
    )


def _scan_groups(subject: Subject, result: CbctResult, source: Dataset) -> list[Group]:
    measurements = [
        sr.Measurement(_own("slices", "Slices analysed"), result.slices_analysed, _UNITLESS),
        sr.Measurement(
            _own("cortex_share", "Share of the bone that is cortex"), result.cortex_share, _UNITLESS
        ),
        *(_width(result.mcw) if result.mcw else []),
        *_statistics(_own("line_grey", "Grey value across the arch"), result.features.model_dump(), {}),
    ]
    regions = [_region(subject, number, region, source) for number, region in enumerate(result.regions, 1)]
    return [_overall(subject, source, measurements), *regions]


def _region(subject: Subject, number: int, region: Region, source: Dataset) -> Group:
    frame = source.get("FrameOfReferenceUID")
    centre = [sr.CoordinatesForMeasurement3D("POINT", np.array([region.centre_mm]), frame)] if frame else None
    return _group(
        subject,
        f"Region {number}",
        region.side,
        finding_type=_own(region.type, f"{region.type.capitalize()} region"),
        measurements=[
            sr.Measurement(codes.SCT.Length, region.length_mm, _MM, referenced_coordinates=centre),
            sr.Measurement(_own("score", "Model score"), region.score, _UNITLESS),
        ],
    )


def _evaluations(subject: Subject) -> sr.ContainerContentItem:
    """The verdict in words."""
    texts = [(codes.DCM.Conclusion, f"{subject.verdict}. {subject.summary}")]
    texts.append((codes.DCM.Recommendation, subject.next_step))
    if subject.replacement:
        texts.append((codes.DCM.Comment, subject.replacement))
    if result := subject.result:
        scale = result.scale
        texts.append((_own("scale", "Scale"), f"{scale.mm_per_px:.4g} mm per pixel. {scale.detail}".strip()))
        if isinstance(result, CbctResult):
            texts.append((_own("coverage", "Examined"), result.coverage.detail))
        texts += [(_own("warning", "Warning"), warning.detail) for warning in result.warnings]
    elif subject.error:
        texts.append((_own("error_code", "Reason code"), subject.error.code))
    texts.append((codes.DCM.Comment, NOTICE))
    container = sr.ContainerContentItem(_QUALITATIVE_EVALUATIONS, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence([sr.TextContentItem(*text, "CONTAINS") for text in texts])
    return container
