"""seg.dcm: a scan's labels as a binary DICOM Segmentation (PS3.3 A.51)."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage

from mandiscan.cbct.block import Array, transform
from mandiscan.cbct.evidence import MANDIBLE, Anatomy, Evidence
from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.reading.source_grid import SourceGrid
from mandiscan.reports.cbct_labels import anatomy_of, label_names, labelled_slices
from mandiscan.reports.dicom.encoded_items import item, set_items
from mandiscan.reports.dicom.filing import code_item, derived_uid, encode, filing
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import SourceSeries
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.findings import NOTICE

# SNOMED CT codes of PS3.16 CID 7150 and 7151, and DICOM's own of CID 7202 and 7203.
_ANATOMY, _JAW = ("91723000", "SCT", "Anatomical Structure"), ("91609006", "SCT", "Mandible")
_ALTERED, _LESION = ("49755003", "SCT", "Morphologically Abnormal Structure"), ("52988006", "SCT", "Lesion")
_SOURCE = ("121322", "DCM", "Source image for image processing operation")
_DERIVATION = ("113076", "DCM", "Segmentation")
_PIXEL_DATA = b"\xe0\x7f\x10\x00OB\0\0"  # its tag and VR
_IVORY, _AMBER = (58000, 33200, 37500), (54000, 35500, 48500)  # CIELab, as PS3.3 C.10.7.1.1 scales it


def render_seg(subject: Subject, evidence: bytes) -> bytes:
    """A frame for each label in each slice that holds it. Segments have the numbers of `mask.nii.gz`."""
    assert isinstance(subject.result, CbctResult)
    anatomy = anatomy_of(Evidence.from_bytes(evidence))
    grid = anatomy.source
    frames, bits = _frames(anatomy)
    seg = filing(subject, "seg")
    seg.update(
        dataset_of(
            SOPClassUID=SegmentationStorage,
            Modality="SEG",
            ImageType=["DERIVED", "PRIMARY"],
            DeviceSerialNumber="0",
            FrameOfReferenceUID=grid.frame_of_reference_uid or derived_uid(subject.id, "frame of reference"),
            PositionReferenceIndicator=None,
            ContentLabel="MANDIBLE",
            ContentDescription="Mandible and regions to review",
            ContentCreatorName=None,
            ImageComments=" ".join(filter(None, (subject.replacement, NOTICE))),
            SegmentationType="BINARY",
            SegmentsOverlap="NO",
            SegmentSequence=[_segment(*each) for each in label_names(subject.result).items()],
            SharedFunctionalGroupsSequence=[_shared_groups(grid)],
            LossyImageCompression="00",
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            NumberOfFrames=len(frames),
            Rows=grid.shape[1],
            Columns=grid.shape[2],
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
        )
    )
    _index_by_segment_and_position(seg, derived_uid(subject.id, "dimensions"))
    sources = subject.header.origin.sources
    classes = {uid: series.sop_class_uid for series in sources for uid in series.instance_uids}
    set_items(seg, "PerFrameFunctionalGroupsSequence", _per_frame_groups(frames, grid, classes))
    if sources:
        set_items(seg, "ReferencedSeriesSequence", [_referenced(series) for series in sources])
    # Pixel Data comes last. Through pydicom, its tens of megabytes would be copied three times more.
    size = sum(map(len, bits))
    return b"".join(
        [encode(seg, subject.header), _PIXEL_DATA, struct.pack("<I", size + size % 2), *bits, bytes(size % 2)]
    )


def _frames(anatomy: Anatomy) -> tuple[list[tuple[int, int]], list[memoryview]]:
    """Each frame's label and slice, in that order, and the frames as bits."""
    packed = {}
    for index, (plane, labels) in enumerate(labelled_slices(anatomy.labels, anatomy.source)):
        for label in labels:
            packed[label, index] = np.packbits(
                plane if labels == [MANDIBLE] else plane == label, bitorder="little"
            )
    frames = sorted(packed)
    return frames, _joined([packed[frame] for frame in frames], plane.size)


def _joined(frames: Sequence[Array], bits_each: int) -> list[memoryview]:
    """A frame begins at the bit after the last one's end, also in the middle of a byte (PS3.5 8.1.1)."""
    if bits_each % 8 == 0:
        return [frame.data for frame in frames]
    joined = np.zeros(-(-len(frames) * bits_each // 8) + 1, np.uint8)
    for number, frame in enumerate(frames):
        at, shift = divmod(number * bits_each, 8)
        joined[at : at + len(frame)] |= frame * np.uint8(2**shift)
        joined[at + 1 : at + 1 + len(frame)] |= frame >> (8 - shift)
    return [joined[:-1].data]


def _segment(label: int, name: str) -> Dataset:
    category, kind, colour = (_ANATOMY, _JAW, _IVORY) if label == MANDIBLE else (_ALTERED, _LESION, _AMBER)
    return dataset_of(
        SegmentNumber=label,
        SegmentLabel=name,
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName="Mandiscan",
        SegmentedPropertyCategoryCodeSequence=[code_item(*category)],
        SegmentedPropertyTypeCodeSequence=[code_item(*kind)],
        RecommendedDisplayCIELabValue=list(colour),
    )


def _decimals(values: Any) -> list[str]:
    return [f"{value + 0:.9g}" for value in np.round(values, 9)]


def _shared_groups(grid: SourceGrid) -> Dataset:
    steps = np.array(grid.to_patient_mm)[:3, :3]
    lengths_mm = np.linalg.norm(steps, axis=0)
    _, down_column, along_row = (steps / lengths_mm).T
    step_mm, *pixel_mm = _decimals(lengths_mm)
    return dataset_of(
        PixelMeasuresSequence=[
            dataset_of(PixelSpacing=pixel_mm, SliceThickness=step_mm, SpacingBetweenSlices=step_mm)
        ],
        PlaneOrientationSequence=[dataset_of(ImageOrientationPatient=_decimals([*along_row, *down_column]))],
    )


def _index_by_segment_and_position(seg: Dataset, uid: str) -> None:
    seg.DimensionOrganizationSequence = [dataset_of(DimensionOrganizationUID=uid)]
    seg.DimensionIndexSequence = [
        dataset_of(
            DimensionOrganizationUID=uid, DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group)
        )
        for index, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]


def _referenced(series: SourceSeries) -> bytes:
    instances = [
        item(ReferencedSOPClassUID=series.sop_class_uid, ReferencedSOPInstanceUID=uid)
        for uid in series.instance_uids
    ]
    return item(ReferencedInstanceSequence=instances, SeriesInstanceUID=series.series_uid)


def _per_frame_groups(
    frames: list[tuple[int, int]], grid: SourceGrid, classes: dict[str, str]
) -> list[bytes]:
    slices = sorted({index for _, index in frames})
    positions_mm = transform(np.array(grid.to_patient_mm), [(index, 0, 0) for index in slices])
    places = {index: (rank + 1, _decimals(positions_mm[rank])) for rank, index in enumerate(slices)}
    purpose, derivation = (
        [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]
        for value, scheme, meaning in (_SOURCE, _DERIVATION)
    )

    def derived_from(index: int) -> list[bytes]:
        uid, frame = grid.slices[index] or ("", None)
        if uid not in classes:
            return []
        source = item(
            ReferencedSOPClassUID=classes[uid],
            ReferencedSOPInstanceUID=uid,
            **({"ReferencedFrameNumber": str(frame)} if frame else {}),
            SpatialLocationsPreserved="YES",
            PurposeOfReferenceCodeSequence=purpose,
        )
        return [item(SourceImageSequence=[source], DerivationCodeSequence=derivation)]

    return [
        item(
            **({"DerivationImageSequence": derived_from(index)} if classes else {}),
            FrameContentSequence=[item(DimensionIndexValues=struct.pack("<II", label, places[index][0]))],
            PlanePositionSequence=[item(ImagePositionPatient="\\".join(places[index][1]))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=struct.pack("<H", label))],
        )
        for label, index in frames
    ]
