"""What each DICOM file of a folder is, for telling its studies apart."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.contents import contents_of
from mandiscan.reading.dicom.instances import Instance, read_instances
from mandiscan.reading.files.sources import File
from mandiscan.reading.images import could_be_panoramic
from mandiscan.schemas.errors import Refusal


@dataclass(frozen=True)
class Role:
    name: Literal["slice", "volume", "panoramic", "other_image", "no_image", "damaged"]
    study: tuple[str, str] | None = None  # with the patient: anonymisers reuse a study's UID


def roles_of(files: Sequence[File]) -> list[Role | None]:
    """None for a file that only began like DICOM."""
    instances = [_instance(file) for file in files]
    in_scans: set[Instance] = set()
    with suppress(Refusal):  # too many images for one scan: each is then an input by itself
        scans = contents_of([instance for instance in instances if instance]).scans
        in_scans = {item.instance for scan in scans for item in scan}
    return [
        _role(instance, instance in in_scans)
        if instance
        else Role("damaged")
        if file.format == "dicom"
        else None
        for file, instance in zip(files, instances, strict=True)
    ]


def _instance(file: File) -> Instance | None:
    with suppress(Refusal):
        return next(iter(read_instances([file])), None)
    return None


def _role(instance: Instance, in_scan: bool) -> Role:
    if not instance.is_image:
        return Role("no_image")
    dataset = instance.dataset
    study = tags.code(dataset, "StudyInstanceUID"), tags.text(dataset, "PatientID") or ""
    if in_scan:
        return Role("slice" if instance.frames == 1 else "volume", study)
    is_exposure = instance.modality in ("PX", "DX", "CR") and "DERIVED" not in tags.code(dataset, "ImageType")
    return Role("panoramic" if is_exposure and could_be_panoramic(instance.shape) else "other_image", study)
