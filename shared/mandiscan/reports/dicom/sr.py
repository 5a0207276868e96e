"""The result as a DICOM structured report, on the template TID 1500 (Measurement Report, PS3.16)."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import Comprehensive3DSRStorage, SecondaryCaptureImageStorage

from mandiscan.judging.measurements import interval_ends
from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reports.dicom.filing import (
    by_study,
    derived_uid,
    encode,
    filing,
    instance_uid,
    sr_class,
)
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import SourceSeries
from mandiscan.schemas.results.cbct import CbctResult, Region
from mandiscan.schemas.results.findings import NOTICE, SideName
from mandiscan.schemas.results.panoramic import PanoramicResult, Side
from mandiscan.schemas.results.presentation import Measurement
from mandiscan.schemas.review import Review

SCHEME = "99MANDISCAN"  # for the concepts that no standard scheme has (PS3.3 8.2)


def _own(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


_CORTEX = _own("cortex", "Inferior cortex of the mandible")
_QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")  # TID 1500, row 12
_UNITS = {"1": codes.UCUM.NoUnits, "mm": codes.UCUM.Millimeter, "mm2": codes.UCUM.SquareMillimeter}
_SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left}
_WIDTHS, _LINES = _own("widths", "Widths along the cortex"), _own("line_grey", "Grey value across the arch")
# A measurement goes under its own code, unless it has a concept here, with its derivation if that has one.
_CONCEPTS: dict[str, tuple[Code, Code | None]] = {
    "mcw_right": (codes.SCT.Width, None),
    "mcw_left": (codes.SCT.Width, None),
    "region_length": (codes.SCT.Length, None),
    "region_score": (_own("score", "Model score"), None),
    "widths_mean": (_WIDTHS, codes.SCT.Mean),
    "widths_variance": (_WIDTHS, codes.cid7464.Variance),
    "widths_skewness": (_WIDTHS, codes.DCM.Skewness),
    # DICOM's Kurtosis does not say which of these two it is.
    "widths_excess": (_WIDTHS, _own("excess_kurtosis", "Excess kurtosis")),
    "line_kurtosis": (_LINES, _own("pearson_kurtosis", "Pearson's kurtosis")),
    "line_mean": (_LINES, codes.SCT.Mean),
    "line_variance": (_LINES, codes.cid7464.Variance),
    "line_skewness": (_LINES, codes.DCM.Skewness),
    "line_std_error": (_LINES, _own("standard_error", "Standard error")),
    "line_median": (_LINES, codes.SCT.Median),
    "line_mode": (_LINES, codes.SCT.Mode),
    "line_variation": (_LINES, codes.cid7464.CoefficientOfVariance),
}

Group = sr.MeasurementsAndQualitativeEvaluations
Place = sr.CoordinatesForMeasurement | sr.CoordinatesForMeasurement3D


def render_sr(subject: Subject) -> bytes:
    """The report as a DICOM file."""
    result, sources = subject.result, subject.header.origin.sources
    if isinstance(result, PanoramicResult):
        procedure, groups = codes.DCM.PanoramicXRay, _panoramic_groups(subject, result)
    elif isinstance(result, CbctResult):
        procedure, groups = codes.SCT.ConeBeamComputedTomography, _scan_groups(subject, result)
    else:
        procedure, groups = codes.SCT.ImagingProcedure, [_overall(subject)]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), name="Mandiscan")
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure,
        groups,
    )
    content[0].ContentSequence.append(_evaluations(subject))

    filed = filing(subject, "sr")
    # highdicom copies from the first piece of evidence, so it gets the cleaned patient and study.
    evidence = dataset_of(
        SOPClassUID=SecondaryCaptureImageStorage,
        SOPInstanceUID=sources[0].instance_uids[0] if sources else "2.25.0",
    )
    evidence.update({tag: element for tag, element in filed.items() if tag not in evidence})
    in_space = sr_class(subject, result) == Comprehensive3DSRStorage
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
        report.CurrentRequestedProcedureEvidenceSequence = by_study(sources)
    if subject.review and subject.verifier:
        report.VerificationFlag, report.PreliminaryFlag = "VERIFIED", "FINAL"
        report.VerifyingObserverSequence = [_verifying_observer(subject.review)]
    if predecessors := list(_predecessors(subject, filed)):
        report.PredecessorDocumentsSequence = by_study(predecessors)
    return encode(report, subject.header)


def _verifying_observer(review: Review) -> Dataset:
    """A name is free text to us, so it all goes into the first component."""

    def fitted(text: str, most_bytes: int) -> str:
        plain = re.sub(r"[\x00-\x1f\x7f\\^=]+", " ", text).strip() or "Not given"
        return plain.encode()[:most_bytes].decode(errors="ignore")

    return dataset_of(
        VerifyingObserverName=fitted(review.reviewer, 63) + "^",
        VerifyingObserverIdentificationCodeSequence=[],
        VerifyingOrganization=fitted(review.clinic, 64),
        VerificationDateTime=f"{review.reviewed_at.astimezone():%Y%m%d%H%M%S%z}",
    )


def _predecessors(subject: Subject, filed: Dataset) -> Iterator[SourceSeries]:
    if subject.earlier_edition is not None:
        yield SourceSeries(
            study_uid=filed.StudyInstanceUID,
            series_uid=filed.SeriesInstanceUID,
            sop_class_uid=sr_class(subject, subject.result),
            instance_uids=[instance_uid(subject.id, "sr", subject.earlier_edition)],
        )
    if earlier := subject.supersedes:
        yield SourceSeries(
            study_uid=subject.superseded_study_uid
            or subject.header.study.uid
            or derived_uid(earlier, "study"),
            series_uid=derived_uid(earlier, "sr", "series"),
            sop_class_uid=sr_class(subject, subject.superseded_result),
            instance_uids=[instance_uid(earlier, "sr", subject.superseded_edition)],
        )


def _frame_of_reference(subject: Subject) -> str | None:
    return subject.header.origin.attributes.get("FrameOfReferenceUID")


def _first_image(subject: Subject) -> tuple[str, str] | None:
    """Its SOP class and its UID."""
    return next(((each.sop_class_uid, each.instance_uids[0]) for each in subject.header.origin.sources), None)


def _group(
    subject: Subject,
    name: str,
    measurements: Sequence[Measurement],
    *,
    side: SideName | None = None,
    place: Place | None = None,
    findings: Sequence[sr.QualitativeEvaluation] = (),
    **content: Any,
) -> Group:
    """`place` is where the first number was measured."""
    numbers: list[sr.Measurement] = []
    classes = list(findings)
    for each in measurements:
        if isinstance(each.value, str):
            classes.append(sr.QualitativeEvaluation(_own(each.code, each.name), _own(each.value, each.text)))
        elif each.value is not None:
            numbers += _numbers(each, each.value, None if numbers else place)
    return Group(
        sr.TrackingIdentifier(derived_uid(subject.id, name), name),
        finding_sites=[sr.FindingSite(codes.SCT.Mandible, _SIDES[side] if side else None)],
        measurements=numbers or None,
        qualitative_evaluations=classes or None,
        **content,
    )


def _numbers(measurement: Measurement, value: float, place: Place | None) -> list[sr.Measurement]:
    concept, derivation = _CONCEPTS.get(measurement.code, (_own(measurement.code, measurement.name), None))
    ucum = measurement.unit or "1"
    unit = _UNITS.get(ucum, Code(ucum, "UCUM", ucum))
    coordinates = [place] if place else None
    return [
        sr.Measurement(concept, value, unit, derivation=derivation, referenced_coordinates=coordinates),
        *(sr.Measurement(_own(end.code, end.name), end.value, unit) for end in interval_ends(measurement)),
    ]


def _overall(subject: Subject) -> Group:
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
        parameters += [f"SHA-256 of {name}: {digest}" for name, digest in result.provenance.weights.items()]
    image = _first_image(subject)
    return _group(
        subject,
        "Mandible",
        [each for each in subject.measurements if not (each.side or each.region)],
        findings=findings,
        algorithm_id=sr.AlgorithmIdentification("Mandiscan", subject.release, parameters or None),
        source_images=[sr.SourceImageForMeasurementGroup(*image)] if image else None,
    )


def _panoramic_groups(subject: Subject, result: PanoramicResult) -> list[Group]:
    image = _first_image(subject)
    sides = [
        _group(
            subject,
            f"Cortex, {name}",
            [each for each in result.measurements if each.side == name],
            side=name,
            place=_caliper(side, image) if image else None,
            finding_type=_CORTEX,
        )
        for name, side in result.sides.measured().items()
    ]
    return [_overall(subject), *sides]


def _caliper(side: Side, image: tuple[str, str]) -> sr.CoordinatesForMeasurement:
    """The line across the cortex whose length is nearest to the side's width."""
    nearest = int(np.argmin(np.abs(np.array(side.widths_mm) - side.mcw_mm)))
    # DICOM counts from a pixel's corner, the result from its centre.
    ends = np.array([side.lower_margin[nearest], side.upper_margin[nearest]]) + 0.5
    return sr.CoordinatesForMeasurement("POLYLINE", ends, sr.SourceImageForRegion(*image))


def _scan_groups(subject: Subject, result: CbctResult) -> list[Group]:
    regions = [_region(subject, number, region) for number, region in enumerate(result.regions, 1)]
    return [_overall(subject), *regions]


def _region(subject: Subject, number: int, region: Region) -> Group:
    frame = _frame_of_reference(subject)
    centre = sr.CoordinatesForMeasurement3D("POINT", np.array([region.centre_mm]), frame) if frame else None
    return _group(
        subject,
        f"Region {number}",
        [each for each in subject.measurements if each.region == number and each.code != "region_type"],
        side=region.side,
        place=centre,
        finding_type=_own(region.type, f"{region.type.capitalize()} region"),
    )


def _evaluations(subject: Subject) -> sr.ContainerContentItem:
    """The verdict in words."""
    texts = [(codes.DCM.Conclusion, f"{subject.verdict}. {subject.summary}")]
    texts.append((codes.DCM.Recommendation, subject.next_step))
    texts += [(codes.DCM.Comment, text) for text in (subject.signature, subject.replacement) if text]
    if result := subject.result:
        words = result.wordings
        named = (
            (_own("by_hand", "Done by hand"), words.by_hand),
            (_own("clinical_risk", "Clinical risk"), words.clinical_risk),
            (_own("scale", "Scale"), words.scale),
            (_own("coverage", "Examined"), words.examined),
        )
        texts += [(concept, text) for concept, text in named if text]
        texts += [(_own("warning", "Warning"), warning.detail) for warning in result.warnings]
    elif subject.error:
        texts.append((_own("error_code", "Reason code"), subject.error.code))
    texts.append((codes.DCM.Comment, NOTICE))
    container = sr.ContainerContentItem(_QUALITATIVE_EVALUATIONS, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence([sr.TextContentItem(*text, "CONTAINS") for text in texts])
    return container
