"""Which of an upload's DICOM files to analyse, or why none."""

from collections.abc import Sequence
from dataclasses import dataclass

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.contents import Contents, contents_of, rivals
from mandiscan.reading.dicom.geometry import Slice
from mandiscan.reading.dicom.instances import Instance
from mandiscan.reading.dicom.roles import MIN_STACK, PATIENT_KEYWORDS, patient_words, role_of
from mandiscan.reading.files.sources import check_one_radiograph, damaged, several_radiographs
from mandiscan.reading.images import could_be_panoramic
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

_ADVICE = "Send a panoramic radiograph or a CBCT scan."


@dataclass(frozen=True)
class Choice:
    instance: Instance  # the radiograph, or the scan's first file
    slices: list[Slice]  # of a scan
    has_others: bool


def choose(instances: Sequence[Instance], kind: str) -> Choice:
    """A scan comes before a panoramic beside it, which is most often made from that scan."""
    contents = contents_of(instances)
    scans, radiographs = contents.scans, _likely_panoramics(contents)
    has_others = len(scans) + len(contents.radiographs) > 1
    if kind == "auto" and scans:
        is_stray = len(scans[0]) < MIN_STACK and any(could_be_panoramic(one.shape) for one in radiographs)
        kind = "panoramic" if is_stray else "cbct"
    if kind == "cbct" and scans:
        _check_one_visit(scans)
        return Choice(scans[0][0].instance, scans[0], has_others)
    if kind != "cbct" and radiographs:
        check_one_radiograph([image.file for image in radiographs])
        if radiographs[0].frames > 1:
            raise several_radiographs()
        return Choice(radiographs[0], [], has_others)
    if scans or radiographs:
        what, right_kind = ("a CT scan", "cbct") if scans else ("a flat radiograph", "panoramic")
        raise Refusal(ErrorCode.WRONG_KIND, f"This is {what}. Leave `kind` out, or set it to {right_kind}.")
    raise _not_for_us(instances)


def check_one_patient(instances: Sequence[Instance]) -> None:
    for keyword in PATIENT_KEYWORDS:
        # Converting text is slow, and a series has the same bytes in every file.
        distinct = {tags.raw(image.dataset, keyword): image for image in instances if image.is_image}
        if len({patient_words(image.dataset, keyword) for image in distinct.values()} - {frozenset()}) > 1:
            raise Refusal(
                ErrorCode.SEVERAL_PATIENTS, "The files are of more than one patient. Send each separately."
            )


def _likely_panoramics(contents: Contents) -> list[Instance]:
    """Those of a panoramic's size. Failing that, the picture itself must show what it is."""
    radiographs = contents.radiographs
    likely = [image for image in radiographs if could_be_panoramic(image.shape)]
    return _not_intraoral(likely) or likely or _not_intraoral(radiographs)


def _not_intraoral(images: Sequence[Instance]) -> list[Instance]:
    return [image for image in images if image.modality != "IO"]


def _check_one_visit(scans: Sequence[Sequence[Slice]]) -> None:
    whole = (scan[0].instance.dataset for scan in scans if rivals(scan, scans[0]))
    if len({tags.code(dataset, "StudyInstanceUID") for dataset in whole}) > 1:
        raise Refusal(
            ErrorCode.SEVERAL_SCANS, "The upload holds scans of more than one visit. Send each separately."
        )


def _not_for_us(instances: Sequence[Instance]) -> Refusal:
    if not instances:
        return damaged()
    reason = role_of(next((instance for instance in instances if instance.is_image), instances[0]))
    if not isinstance(reason, Refusal):
        return Refusal(ErrorCode.NOT_PANORAMIC, f"This is an intraoral film. {_ADVICE}")
    code = ErrorCode.NOT_PANORAMIC if reason.code == ErrorCode.SCOUT else reason.code
    return Refusal(code, f"{reason.detail} {_ADVICE}")
