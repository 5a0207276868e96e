"""Find the one panoramic or the one scan in an upload, and read it."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from mandiscan.errors import Refusal
from mandiscan.header import Header
from mandiscan.reading.files import File, damaged, refusing_damage
from mandiscan.reading.images import Radiograph, Volume, is_wide
from mandiscan.reading.pictures import picture_shape, read_picture
from mandiscan.results.findings import Caution

if TYPE_CHECKING:
    from mandiscan.reading.geometry import Slice
    from mandiscan.reading.instances import Instance

Image = TypeVar("Image", Radiograph, Volume)

_MIN_PANORAMIC_PX = 700  # on the long side; smaller pictures beside others are icons and thumbnails
_MIN_SCAN_SLICES = 3  # fewer slices do not outrank a panoramic beside them
_OTHERS_IGNORED = Caution(
    code="other_images_ignored", detail="The upload held other images or series, which were not examined."
)


def read_upload(
    files: Sequence[File],
    kind: str,
    on_header: Callable[[Header], None],
    on_progress: Callable[[float], None],
) -> Radiograph | Volume:
    pictures = [file for file in files if file.format == "picture"]
    if any(file.format in ("dicom", "bare_dicom") for file in files):
        return _read_dicom(files, pictures, kind, on_header, on_progress)
    on_header(Header())
    if not pictures:
        raise _no_image(files)
    return _read_pictures(pictures, kind)


def _read_pictures(pictures: Sequence[File], kind: str) -> Radiograph:
    if kind == "cbct":
        raise Refusal("wrong_kind", "A scan must be sent as DICOM: a picture has no voxel size or position.")
    if len(pictures) == 1:
        return read_picture(pictures[0])
    likely = [file for file in pictures if _could_be_panoramic(file)] or pictures
    _check_one(likely)
    return _noting_others(read_picture(likely[0]), len(likely) < len(pictures))


def _read_dicom(
    files: Sequence[File],
    pictures: Sequence[File],
    kind: str,
    on_header: Callable[[Header], None],
    on_progress: Callable[[float], None],
) -> Radiograph | Volume:
    # Imported here: pydicom takes longer to load than a picture takes to analyse.
    from mandiscan.reading.contents import check_one_patient, contents_of
    from mandiscan.reading.instances import read_instances
    from mandiscan.reading.radiographs import read_radiograph
    from mandiscan.reading.tags import header_of
    from mandiscan.reading.volumes import read_volume

    instances = read_instances(file for file in files if file.format in ("dicom", "bare_dicom"))
    check_one_patient(instances)
    contents = contents_of(instances)
    scans, radiographs = contents.scans, contents.radiographs
    panoramics = [image for image in radiographs if is_wide(image.shape) and image.modality != "IO"]
    if kind == "auto":
        is_scan = bool(scans) and (len(scans[0]) >= _MIN_SCAN_SLICES or not panoramics)
    else:
        is_scan = kind == "cbct"
    candidates = panoramics or [
        image for image in radiographs if is_wide(image.shape) or image.modality != "IO"
    ]
    has_others = len(scans) + len(radiographs) > 1

    if is_scan and scans:
        on_header(header_of(scans[0][0].instance.dataset))
        _check_one_study(scans)
        return _noting_others(read_volume(scans[0], on_progress), has_others)
    if not is_scan and candidates:
        on_header(header_of(candidates[0].dataset))
        # On a CD, the pictures are the viewer's own or previews of the DICOM files.
        is_cd = any("MediaStorageSOPClassUID" in instance.dataset for instance in instances)
        rivals = [] if is_cd else [file for file in pictures if _could_be_panoramic(file)]
        _check_one([image.file for image in candidates] + rivals)
        if candidates[0].frames > 1:
            raise _several()
        return _noting_others(read_radiograph(candidates[0]), has_others)
    if not is_scan and not scans and any(map(_could_be_panoramic, pictures)):
        on_header(Header())
        return _read_pictures(pictures, kind)
    on_header(header_of(instances[0].dataset) if instances else Header())
    if scans:
        raise Refusal(
            "wrong_kind", "This is a CT scan, not a panoramic. Leave out `kind`, or set it to cbct."
        )
    if candidates:
        raise Refusal(
            "wrong_kind", "This is a radiograph, not a scan. Leave out `kind`, or set it to panoramic."
        )
    raise _not_for_us(instances) if instances else damaged()


def _could_be_panoramic(picture: File) -> bool:
    with suppress(Refusal):
        shape = picture_shape(picture)
        return is_wide(shape) and max(shape) >= _MIN_PANORAMIC_PX
    return False


def _check_one(files: Sequence[File]) -> None:
    """The same file sent twice is one."""
    if len(files) > 1 and (len({file.size for file in files}) > 1 or len(set(map(_digest, files))) > 1):
        raise _several()


def _digest(file: File) -> bytes:
    with refusing_damage(), file.open() as stream:
        return hashlib.file_digest(stream, "sha256").digest()  # type: ignore[arg-type]


def _several() -> Refusal:
    return Refusal(
        "several_images",
        "The upload holds more than one radiograph. Send each panoramic on its own, and a scan as DICOM.",
    )


def _check_one_study(scans: Sequence[Sequence["Slice"]]) -> None:
    from mandiscan.reading.tags import code

    whole = [scan for scan in scans if 4 * len(scan) > len(scans[0])]
    if len({code(scan[0].instance.dataset, "StudyInstanceUID") for scan in whole}) > 1:
        raise Refusal("several_scans", "The upload holds scans of more than one visit. Send each on its own.")


def _noting_others(image: Image, has_others: bool) -> Image:
    return replace(image, warnings=(*image.warnings, _OTHERS_IGNORED)) if has_others else image


def _not_for_us(instances: Sequence["Instance"]) -> Refusal:
    from mandiscan.reading.contents import OTHER_MODALITIES

    advice = "Send a panoramic radiograph or a CBCT scan."
    image = next((instance for instance in instances if instance.pixel_length), None)
    if image is None:
        return Refusal("no_image", f"This DICOM file is a report, plan or index, with no image. {advice}")
    if image.modality in OTHER_MODALITIES:
        return Refusal("unsupported_modality", f"This is {OTHER_MODALITIES[image.modality]}. {advice}")
    what = "an intraoral film" if image.modality == "IO" else "a scout view or a dose screen"
    return Refusal("not_panoramic", f"This is {what}. {advice}")


def _no_image(files: Sequence[File]) -> Refusal:
    formats = {file.format for file in files}
    if formats == {"empty"}:
        return Refusal("empty_file", "The file is empty. Export it again.")
    advice = "Send the image itself, as DICOM, PNG, JPEG, TIFF, BMP or WebP, or a ZIP of DICOM files."
    if len(files) != 1:
        return Refusal("no_image", f"The upload holds no image. {advice}")
    names = {"pdf": "a PDF", "other_archive": "an archive, but not a ZIP"}
    return Refusal(
        "unsupported_format", f"The file is {names.get(files[0].format, 'not an image')}. {advice}"
    )
