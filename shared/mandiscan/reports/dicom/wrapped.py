"""The overlay and the PDF as DICOM objects, for viewers that show no structured reports."""

import cv2
import numpy as np
from pydicom.uid import EncapsulatedPDFStorage, SecondaryCaptureImageStorage

from mandiscan.reports.dicom.filing import encode, filing, references
from mandiscan.reports.subject import Subject
from mandiscan.schemas.results.findings import NOTICE


def render_secondary_capture(subject: Subject, overlay_png: bytes) -> bytes:
    """The overlay as a Secondary Capture image (PS3.3 A.8.1)."""
    pixels = cv2.imdecode(np.frombuffer(overlay_png, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert pixels is not None
    capture = filing(subject, "overlay")
    capture.SOPClassUID = SecondaryCaptureImageStorage
    capture.Modality = "OT"
    capture.ConversionType = "WSD"
    capture.ImageType = ["DERIVED", "SECONDARY"]
    capture.BodyPartExamined = "JAW"
    capture.PatientOrientation = None
    capture.BurnedInAnnotation = "NO"  # the attribute asks about the patient's identity only
    remarks = subject.wordings.by_hand, subject.signature, subject.replacement
    capture.ImageComments = " ".join(filter(None, (f"{subject.verdict}.", *remarks, NOTICE)))
    if sources := subject.header.origin.sources:
        capture.SourceImageSequence = references(sources)
    capture.set_pixel_data(pixels, "RGB", 8, generate_instance_uid=False)
    return encode(capture, subject.header)


def render_encapsulated_pdf(subject: Subject, pdf: bytes) -> bytes:
    """The PDF report as an Encapsulated PDF (PS3.3 A.45.1)."""
    document = filing(subject, "pdf")
    document.SOPClassUID = EncapsulatedPDFStorage
    document.Modality = "DOC"
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = None
    document.BurnedInAnnotation = "YES"
    document.DocumentTitle = " ".join(filter(None, (f"{subject.title}.", subject.replacement)))
    document.ConceptNameCodeSequence = []
    document.VerificationFlag = "VERIFIED" if subject.verifier else "UNVERIFIED"
    if sources := subject.header.origin.sources:
        document.SourceInstanceSequence = references(sources)
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf
    document.EncapsulatedDocumentLength = len(pdf)
    return encode(document, subject.header)
