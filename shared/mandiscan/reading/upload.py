"""Find the one panoramic or the one scan in an upload, and read it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from mandiscan.reading.files.picture_headers import is_panoramic_sized
from mandiscan.reading.files.pictures import read_picture
from mandiscan.reading.files.sources import File, are_copies, check_one_radiograph
from mandiscan.reading.images import Radiograph, Volume
from mandiscan.schemas.codes import ErrorCode, WarningCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.results.findings import Caution

Image = TypeVar("Image", Radiograph, Volume)

_OTHERS_IGNORED = Caution(
    code=WarningCode.OTHER_IMAGES_IGNORED,
    detail="The upload held other images or series, which were not examined.",
)


def read_upload(
    files: Sequence[File],
    kind: str,
    on_header: Callable[[Header], None],
    on_progress: Callable[[float], None],
) -> Radiograph | Volume:
    if any(file.is_dicom for file in files):
        return _read_dicom(files, kind, on_header, on_progress)
    on_header(Header())
    return _read_without_dicom(files, kind, on_progress)


def _read_without_dicom(
    files: Sequence[File], kind: str, on_progress: Callable[[float], None]
) -> Radiograph | Volume:
    if not any(file.is_volume for file in files):
        return _read_pictures(files, kind)
    has_both = bool(_panoramic_pictures(files))
    if has_both and kind == "panoramic":
        return _noting_others(_read_pictures(files, kind), has_both)
    return _noting_others(_read_volume_file(files, kind, on_progress), has_both)


def _read_volume_file(files: Sequence[File], kind: str, on_progress: Callable[[float], None]) -> Volume:
    from mandiscan.reading.volume_files.volumes import labels_only, read_scan_file, says_labels

    scans = [file for file in files if file.is_volume and not says_labels(file)]
    if not scans:
        raise labels_only()
    if kind == "panoramic":
        raise Refusal(ErrorCode.WRONG_KIND, "This is a CT scan. Leave `kind` out, or set it to cbct.")
    if not are_copies(scans):
        raise Refusal(ErrorCode.SEVERAL_SCANS, "The upload holds more than one volume. Send each separately.")
    return read_scan_file(scans[0], on_progress)


def _read_pictures(files: Sequence[File], kind: str) -> Radiograph:
    pictures = [file for file in files if file.format == "picture"]
    if not pictures:
        raise _no_image(files)
    if kind == "cbct":
        raise Refusal(
            ErrorCode.WRONG_KIND,
            "A scan must be DICOM, NIfTI or NRRD: a picture has no voxel size or position.",
        )
    likely = (_panoramic_pictures(pictures) if len(pictures) > 1 else []) or pictures
    check_one_radiograph(likely)
    return _noting_others(read_picture(likely[0]), len(likely) < len(pictures))


def _read_dicom(
    files: Sequence[File],
    kind: str,
    on_header: Callable[[Header], None],
    on_progress: Callable[[float], None],
) -> Radiograph | Volume:
    # Imported here: pydicom takes longer to load than a picture takes to analyse.
    from mandiscan.reading.dicom.choice import check_one_patient, choose
    from mandiscan.reading.dicom.instances import read_instances
    from mandiscan.reading.dicom.origin import header_with_origin
    from mandiscan.reading.dicom.radiographs import read_radiograph
    from mandiscan.reading.dicom.volumes import read_volume

    instances = read_instances(files)
    images = [instance for instance in instances if instance.is_image]
    has_volume_file = any(file.is_volume for file in files)
    if not images and (has_volume_file or _panoramic_pictures(files)):
        on_header(Header())
        return _read_without_dicom(files, kind, on_progress)
    check_one_patient(images)
    try:
        choice = choose(instances, kind)
    except Refusal:
        refused = images or instances
        on_header(header_with_origin(refused[0], refused) if refused else Header())
        raise
    used = dict.fromkeys(item.instance for item in choice.slices) or [choice.instance]
    header = header_with_origin(choice.instance, used)
    on_header(header)
    has_others = choice.has_others or has_volume_file
    if choice.slices:
        return _noting_others(replace(read_volume(choice.slices, on_progress), header=header), has_others)
    # On a CD, the pictures are the viewer's own or previews of the DICOM files.
    if not any(instance.is_directory for instance in instances):
        check_one_radiograph([choice.instance.file, *_panoramic_pictures(files)])
    return _noting_others(replace(read_radiograph(choice.instance), header=header), has_others)


def _panoramic_pictures(files: Sequence[File]) -> list[File]:
    return [file for file in files if file.format == "picture" and is_panoramic_sized(file)]


def _noting_others(image: Image, has_others: bool) -> Image:
    return replace(image, warnings=(*image.warnings, _OTHERS_IGNORED)) if has_others else image


def _no_image(files: Sequence[File]) -> Refusal:
    if {file.format for file in files} == {"empty"}:
        return Refusal(ErrorCode.EMPTY_FILE, "The file is empty. Export it again.")
    advice = "Send the image itself, as DICOM, NIfTI, NRRD, PNG, JPEG, TIFF, BMP or WebP, or in a ZIP."
    if len(files) != 1:
        return Refusal(ErrorCode.NO_IMAGE, f"The upload holds no image. {advice}")
    names = {"pdf": "a PDF", "other_archive": "an archive, but not a ZIP"}
    what = names.get(files[0].format, "not an image that Mandiscan reads")
    return Refusal(ErrorCode.UNSUPPORTED_FORMAT, f"The file is {what}. {advice}")
