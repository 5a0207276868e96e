"""The rejection note of IHE's Imaging Object Change Management: a Key Object Selection on TID 2010."""

from collections.abc import Sequence
from datetime import datetime

from pydicom.uid import KeyObjectSelectionDocumentStorage, SecondaryCaptureImageStorage

from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reports.dicom.filing import by_study, code_item, encode, filing, references
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header, SourceSeries


def render_rejection_note(
    id: str, made_at: datetime, header: Header, reports: Sequence[SourceSeries], why: str
) -> bytes:
    """A note that tells an archive to hide `reports`, filed under the patient and study of `header`."""
    note = filing(Subject(id, made_at, header, None), "rejection")
    note.SOPClassUID = KeyObjectSelectionDocumentStorage
    note.Modality = "KO"
    note.ReferencedPerformedProcedureStepSequence = []
    note.CurrentRequestedProcedureEvidenceSequence = by_study(reports)
    note.ValueType, note.ContinuityOfContent = "CONTAINER", "SEPARATE"
    # An archive may go on showing what was rejected for its quality (113001), but not this.
    note.ConceptNameCodeSequence = [code_item("113037", "DCM", "Rejected for Patient Safety Reasons")]
    note.ContentTemplateSequence = [dataset_of(MappingResource="DCMR", TemplateIdentifier="2010")]
    description = [code_item("113012", "DCM", "Key Object Description")]
    note.ContentSequence = [
        dataset_of(
            RelationshipType="CONTAINS", ValueType="TEXT", ConceptNameCodeSequence=description, TextValue=why
        ),
        *(
            dataset_of(
                RelationshipType="CONTAINS",
                ValueType="IMAGE"
                if one.ReferencedSOPClassUID == SecondaryCaptureImageStorage
                else "COMPOSITE",
                ReferencedSOPSequence=[one],
            )
            for one in references(reports)
        ),
    ]
    return encode(note, header)
