"""The one rule for what a DICOM image is: a slice of a scan, a film, or neither.

It reads only the header. The reader, the command line, the page and both PACS protocols all ask here.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydicom import Dataset

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.geometry import slices_of
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.images import could_be_panoramic, is_wide
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

# Either mark tells a report of ours when it comes back.
OWN_MODEL_NAME = "Mandiscan report"
OWN_SERIES_PREFIX = "Mandiscan: "
MIN_STACK = 3  # images that make a scan without being labelled CT
PATIENT_KEYWORDS = ("PatientID", "PatientName", "PatientBirthDate")

# CT, Enhanced CT, Legacy Converted Enhanced CT, X-Ray 3D Angiographic and Craniofacial
_CT_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{tail}" for tail in ("2", "2.1", "2.2", "13.1.1", "13.1.2")}
# Vendors label dental X-rays every way, so this lists what they cannot be.
_OTHER_MODALITIES = {
    "MR": "an MR image",
    "NM": "a nuclear medicine image",
    "PT": "a PET image",
    "US": "an ultrasound image",
    "MG": "a mammogram",
    "XC": "a photograph",
    "ES": "an endoscopic image",
    "SM": "a microscope slide",
    "SEG": "a segmentation",
    "RTDOSE": "a radiotherapy dose map",
}


@dataclass(frozen=True)
class Role:
    """What one header says. It is small, so that those of a whole archive can be held at once."""

    form: Literal["slice", "film", "either"]  # "either" is a slice if it turns out to be one of a stack
    uid: str
    series_uid: str
    study_uid: str
    shape: tuple[int, int]
    frames: int
    places: frozenset[Hashable]  # what tells the first frames of an "either" from the rest of a stack
    is_derived: bool


def role_of(instance: Instance) -> Role | Refusal:
    """The image's role, or why it is not to be analysed."""
    dataset = instance.dataset
    image_type = tags.code(dataset, "ImageType")
    says_ct = is_ct(dataset)
    if is_own_report(dataset):
        return Refusal(ErrorCode.OWN_REPORT, "This is one of Mandiscan's own reports.")
    if not instance.is_image:
        return Refusal(ErrorCode.NO_IMAGE, "This is a DICOM report, plan or index, with no image.")
    if instance.modality in _OTHER_MODALITIES:
        return Refusal(ErrorCode.UNSUPPORTED_MODALITY, f"This is {_OTHER_MODALITIES[instance.modality]}.")
    if says_ct and re.search("LOCALIZER|SCOUT|SCREEN SAVE|DOSE", image_type):
        return Refusal(ErrorCode.SCOUT, "This is a scout view or a dose screen.")
    uid = tags.code(dataset, "SOPInstanceUID")
    is_slice = says_ct and _is_ct_slice(instance, image_type)
    places = frozenset() if is_slice else _places(instance, uid)
    return Role(
        "slice" if is_slice else "either" if places else "film",
        uid,
        tags.code(dataset, "SeriesInstanceUID"),
        tags.code(dataset, "StudyInstanceUID"),
        instance.shape,
        instance.frames,
        places,
        "DERIVED" in image_type,
    )


def series_of(roles: Sequence[Role]) -> list[str]:
    """Each image's series. Some anonymisers give every slice a series of its own: those become one, ""."""
    members: dict[str, set[Hashable]] = defaultdict(set)
    for index, role in enumerate(roles):
        members[role.series_uid].add(role.uid or index)
    alone = {
        role.series_uid
        for role in roles
        if role.form != "film" and role.frames == len(members[role.series_uid]) == 1
    }
    return ["" if role.series_uid in alone and len(alone) > MIN_STACK else role.series_uid for role in roles]


def are_slices(roles: Sequence[Role]) -> list[bool]:
    """For each of the images that arrived together, whether it is part of a scan. If not, it is a film."""
    stacks = [(series, role.shape) for series, role in zip(series_of(roles), roles, strict=True)]
    places: dict[Hashable, set[Hashable]] = defaultdict(set)
    for stack, role in zip(stacks, roles, strict=True):
        places[stack] |= role.places
    return [
        role.form == "slice" or (role.form == "either" and len(places[stack]) >= MIN_STACK)
        for stack, role in zip(stacks, roles, strict=True)
    ]


def is_ct(dataset: Dataset) -> bool:
    return tags.code(dataset, "Modality") == "CT" or tags.code(dataset, "SOPClassUID") in _CT_CLASSES


def patient_words(dataset: Dataset, keyword: str) -> frozenset[str]:
    """One of `PATIENT_KEYWORDS`, in a form that is equal for one patient however the parts are ordered."""
    return frozenset(re.findall(r"[^\s^=,]+", (tags.text(dataset, keyword) or "").casefold()))


def is_own_report(dataset: Dataset) -> bool:
    # From the raw bytes: both marks are ASCII, and converting text is slow.
    marks = {"ManufacturerModelName": OWN_MODEL_NAME, "SeriesDescription": OWN_SERIES_PREFIX}
    return any(
        mark.casefold() in tags.raw(dataset, keyword).casefold()
        and (tags.text(dataset, keyword) or "").casefold().startswith(mark.casefold())
        for keyword, mark in marks.items()
    )


def _is_ct_slice(instance: Instance, image_type: str) -> bool:
    """CBCT units label their panoramics, taken or reconstructed, as CT too."""
    if not could_be_panoramic(instance.shape):
        return True
    first = slices_of(instance)[0]
    return bool(first.orientation) and first.is_axial and "AXIAL" in image_type


def _places(instance: Instance, uid: str) -> frozenset[Hashable]:
    """A scan that is not labelled CT shows only in its images' positions, or in their depth."""
    frames = slices_of(instance)[:MIN_STACK]
    if not is_wide(instance.shape) and (instance.frames > 1 or frames[0].numbers("SliceThickness")):
        number = tags.number(instance.dataset, "InstanceNumber")
        return frozenset((uid, number, item.position, item.frame) for item in frames)
    return frozenset(item.position for item in frames if item.position)
