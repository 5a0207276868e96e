"""The one rule for which files belong together: any heap of files, sorted into studies to analyse.

A study is one panoramic, one volume file, one ZIP, or the slices of one patient's visit. Every file ends in
a study, or is left out with its reason.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING

from mandiscan.reading.files.picture_headers import picture_size
from mandiscan.reading.files.sources import File
from mandiscan.reading.images import could_be_panoramic
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.sources import is_clutter

if TYPE_CHECKING:
    from mandiscan.reading.dicom.roles import Role
    from mandiscan.reading.dicom.streams import HeaderBudget

# Our own output, which a second run must not take for an image.
_OWN_SUFFIXES = (".overlay.png", ".mask.nii.gz")
# A file with such a name and other content is a broken image, and should be reported.
_IMAGE_SUFFIXES = (
    *(".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
    *(".zip", ".nii", ".nii.gz", ".nrrd"),
)
_NOT_AN_IMAGE = Refusal(ErrorCode.UNSUPPORTED_FORMAT, "This is not an image that Mandiscan reads.")
_OWN_OUTPUT = Refusal(ErrorCode.OWN_REPORT, "This is one of Mandiscan's own reports.")
_OF_A_VIEWER = Refusal(ErrorCode.NOT_PANORAMIC, "This is a preview, or a part of the disc's viewer.")
_OF_A_SCAN = Refusal(
    ErrorCode.REFORMATTED, "This is a view that came with a scan. The scan itself is analysed."
)


@dataclass(frozen=True)
class Entry:
    """All that sorting needs to know of one file."""

    path: PurePath
    is_picked: bool  # chosen by itself, not found in a folder
    left_out: Refusal | None = None  # by its own content or name
    is_dicom: bool = False
    role: "Role | None" = None  # of a sound DICOM image
    patient: Hashable = None
    picture_size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Sorting:
    """Files are given by their indexes. Studies are in the order of their first files."""

    studies: list[list[int]] = field(default_factory=list)
    left_out: dict[int, Refusal] = field(default_factory=dict)


def entry_of(
    path: PurePath, file: File | None, *, is_picked: bool, budget: "HeaderBudget | None" = None
) -> Entry:
    """From the header alone. `file` is None if it cannot be opened, which reading it will say."""
    if not is_picked and path.name.endswith(_OWN_SUFFIXES):
        return Entry(path, is_picked, _OWN_OUTPUT)
    if is_clutter(path.name if is_picked else "/".join(path.parts[-2:])):
        return Entry(path, is_picked, _NOT_AN_IMAGE)
    if file is None or file.is_volume or file.format == "zip":
        return Entry(path, is_picked)
    if file.format == "picture":
        return Entry(path, is_picked, picture_size=picture_size(file))
    if file.is_dicom and (entry := _dicom_entry(path, file, is_picked, budget)):
        return entry
    return Entry(path, is_picked, None if path.name.lower().endswith(_IMAGE_SUFFIXES) else _NOT_AN_IMAGE)


def sort_into_studies(entries: Sequence[Entry]) -> Sorting:
    scans = _scans(entries)
    scan_of = {index: scan[0] for scan in scans for index in scan}
    visits = {_visit(entries[index]) for index in scan_of}
    scan_in = {entries[index].path.parent: scan_of[index] for index in scan_of}
    discs = {
        entry.path.parent for entry in entries if entry.is_dicom and entry.path.name.upper() == "DICOMDIR"
    }

    studies: dict[int, list[int]] = defaultdict(list)
    left_out = {}
    for index, entry in enumerate(entries):
        if index in scan_of:
            studies[scan_of[index]].append(index)
        elif reason := entry.left_out or _accessory(entry, visits, discs):
            left_out[index] = reason
        elif entry.is_dicom and not entry.role and not entry.is_picked:
            # It may be a slice, and then its scan must not get a result without it.
            studies[scan_in.get(entry.path.parent, index)].append(index)
        else:
            studies[index].append(index)
    return Sorting(list(studies.values()), left_out)


def _dicom_entry(path: PurePath, file: File, is_picked: bool, budget: "HeaderBudget | None") -> Entry | None:
    """None for a file that only began like DICOM."""
    # Imported here: pydicom takes longer to load than a picture takes to analyse.
    from mandiscan.reading.dicom.instances import read_instances
    from mandiscan.reading.dicom.roles import PATIENT_KEYWORDS, patient_words, role_of

    try:
        if not (instances := read_instances([file], budget)):
            return None
        role = role_of(instances[0])
    except Refusal:
        return Entry(path, is_picked, is_dicom=True)
    if isinstance(role, Refusal):
        return Entry(path, is_picked, role, is_dicom=True)
    patient = tuple(patient_words(instances[0].dataset, keyword) for keyword in PATIENT_KEYWORDS)
    return Entry(path, is_picked, is_dicom=True, role=role, patient=patient)


def _visit(entry: Entry) -> Hashable:
    """With the patient, since anonymisers reuse a study's UID."""
    return entry.role and entry.role.study_uid, entry.patient


def _scans(entries: Sequence[Entry]) -> list[list[int]]:
    """The slices of each visit. Stray ones join the scan that they lie in, so that a mix-up is refused."""
    roles = {index: entry.role for index, entry in enumerate(entries) if entry.role}
    if not roles:
        return []
    from mandiscan.reading.dicom.roles import MIN_STACK, are_slices

    by_visit: dict[Hashable, list[int]] = defaultdict(list)
    for index, is_slice in zip(roles, are_slices(list(roles.values())), strict=True):
        if is_slice:
            by_visit[_visit(entries[index])].append(index)

    def place(index: int) -> Hashable:
        entry = entries[index]  # files picked one by one were put together by their user, not by an export
        return entry.path.parent, entry.is_picked and entry.patient

    scans: list[list[int]] = []
    longest_in: dict[Hashable, list[int]] = {}
    for slices in sorted(by_visit.values(), key=len, reverse=True):
        is_stray = sum(roles[index].frames for index in slices) < MIN_STACK
        if is_stray and place(slices[0]) in longest_in:
            longest_in[place(slices[0])] += slices
            continue
        scans.append(slices)
        for index in slices:
            if roles[index].frames == 1:
                longest_in.setdefault(place(index), slices)
    return scans


def _accessory(entry: Entry, visits: set[Hashable], discs: set[PurePath]) -> Refusal | None:
    """Why a file that would be a study by itself is none here."""
    if role := entry.role:
        is_exposure = could_be_panoramic(role.shape) and not role.is_derived
        return _OF_A_SCAN if _visit(entry) in visits and not is_exposure else None
    if entry.is_dicom or entry.is_picked:
        return None
    is_icon = visits and entry.picture_size and not could_be_panoramic(entry.picture_size)
    return _OF_A_VIEWER if is_icon or not discs.isdisjoint(entry.path.parents) else None
