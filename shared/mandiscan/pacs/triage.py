"""What a header alone says of a forwarded instance. In doubt, it is kept and its pixels decide."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydicom import Dataset

from mandiscan.clinics.preferences import ClinicSetting
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.geometry import slices_of
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.roles import Role, is_own_report, role_of
from mandiscan.reading.images import is_wide
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Text

Form = Literal["slice", "film"]
Described = Literal["panoramic", "jaw", "other"] | None

# Terms of PS3.16 annex L. Vendors write anything for a jaw, so this lists what it cannot be.
_OTHER_PARTS = re.compile(
    "ABDOMEN|ABDOMENPELVIS|ANKLE|AORTA|ARM|BLADDER|BRAIN|BREAST|CALCANEUS|CHEST|CHESTABDOMEN|CHESTABDPELVIS|"
    "CLAVICLE|COCCYX|COLON|ELBOW|EXTREMITY|FEMUR|FINGER|FOOT|FOREARM|HAND|HEART|HIP|HUMERUS|IAC|KIDNEY|KNEE|"
    "LEG|LIVER|LUNG|ORBIT|PANCREAS|PATELLA|PELVIS|PROSTATE|RIB|SCAPULA|SHOULDER|STERNUM|THIGH|THORAX|THUMB|"
    "TOE|WRIST|(C|T|L|S|CT|TL|LS)?SPINE"
)
INTRAORAL_CLASSES = ("1.2.840.10008.5.1.4.1.1.1.3", "1.2.840.10008.5.1.4.1.1.1.3.1")
_SAYS_PANORAMIC = re.compile(r"panoram|pantomo|\b(pan|pano|opg|opt|dpt)\b")
_SAYS_JAW = re.compile(r"jaw|mandib|\bdent|teeth|cbct|cone.?beam")
_SAYS_HEAD = re.compile(r"head|neck|skull|fac(e|ial)|maxill")
_NOT_FOR_US = (ErrorCode.NOT_PANORAMIC, ErrorCode.NOT_JAW_SCAN)
_THICK_SLICE_MM = 2  # a general CT's; a dental unit's are under 1 mm


class Filter(BaseModel):
    """Limits on what a PACS may have analysed. An empty list sets no limit. Letter case is ignored."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    modalities: list[Text] = Field([], max_length=100, description="Modality (0008,0060) is one of these.")
    stations: list[Text] = Field([], max_length=100, description="Station Name (0008,1010) is one of these.")
    descriptions: list[Text] = Field(
        [],
        max_length=100,
        description="The study's or series' description, or the protocol, holds one of these.",
    )


FILTER: ClinicSetting[Filter] = ClinicSetting("filter", Filter, Filter())


def triage(instance: Instance, wanted: Filter) -> Role | Refusal:
    """What to analyse an instance as, or the reason to skip it."""
    dataset = instance.dataset
    role = role_of(instance)
    if isinstance(role, Refusal):
        return role
    if reason := _unwanted(instance) or _filtered_out(dataset, wanted):
        return reason
    if role.form == "slice" and role.is_derived and not slices_of(instance)[0].is_axial:
        return Refusal(
            ErrorCode.REFORMATTED, "This is a reformatted view. The scan's axial series is analysed."
        )
    return role


def grounds_to_skip(instance: Instance, form: Form) -> tuple[str, ...]:
    """The refusals that would show a kept instance to be something else. After any other, a report is due."""
    dataset = instance.dataset
    words = f"{_text(dataset, 'SeriesDescription')} {_text(dataset, 'ProtocolName')}"
    if form == "film":
        says_so = instance.modality == "PX" or _SAYS_PANORAMIC.search(words)
        return () if says_so and is_wide(instance.shape) else _NOT_FOR_US
    if _SAYS_JAW.search(f"{words} {_text(dataset, 'BodyPartExamined')}"):
        return ()
    if (tags.number(dataset, "SliceThickness") or 0) >= _THICK_SLICE_MM:
        return (*_NOT_FOR_US, ErrorCode.NO_MANDIBULAR_BODY, ErrorCode.VOXELS_TOO_COARSE)
    return _NOT_FOR_US


def described_as(match: Dataset, study: Described = None) -> Described:
    """What an archive's answer says that a study or a series shows. A series' words outrank its study's."""
    part = tags.code(match, "BodyPartExamined")
    keywords = ("StudyDescription", "SeriesDescription", "ProtocolName", "BodyPartExamined")
    words = " ".join(_text(match, keyword) for keyword in keywords).replace("_", " ")
    if is_own_report(match):
        return "other"
    if tags.code(match, "Modality") == "PX":
        return "panoramic"
    if _OTHER_PARTS.fullmatch(part):
        return "other"
    if _SAYS_PANORAMIC.search(words):
        return "panoramic" if "StudyDescription" not in match else "jaw"  # of a study, it may hold more
    if _SAYS_JAW.search(words):
        return "jaw"
    if _SAYS_HEAD.search(words):
        return None
    return "other" if any(map(_OTHER_PARTS.fullmatch, re.findall(r"\w+", words.upper()))) else study


def _unwanted(instance: Instance) -> Refusal | None:
    dataset, modality = instance.dataset, instance.modality
    if modality == "PX":  # outranks a class or a body part that a unit writes by default
        return None
    if modality == "IO" or tags.code(dataset, "SOPClassUID") in INTRAORAL_CLASSES:
        return Refusal(ErrorCode.INTRAORAL, "This is an intraoral film.")
    if _OTHER_PARTS.fullmatch(tags.code(dataset, "BodyPartExamined")):
        return Refusal(
            ErrorCode.OTHER_BODY_PART, "Body Part Examined (0018,0015) names another part than the jaw."
        )
    return None


def _filtered_out(dataset: Dataset, wanted: Filter) -> Refusal | None:
    for keyword, allowed in (("Modality", wanted.modalities), ("StationName", wanted.stations)):
        if allowed and _text(dataset, keyword) not in map(str.casefold, allowed):
            return Refusal(ErrorCode.FILTERED, f"The clinic's filter does not list this {keyword}.")
    if wanted.descriptions:
        texts = [_text(dataset, name) for name in ("StudyDescription", "SeriesDescription", "ProtocolName")]
        if not any(words.casefold() in text for words in wanted.descriptions for text in texts):
            return Refusal(
                ErrorCode.FILTERED, "No description holds any of the words in the clinic's filter."
            )
    return None


def _text(dataset: Dataset, keyword: str) -> str:
    return (tags.text(dataset, keyword) or "").casefold()
