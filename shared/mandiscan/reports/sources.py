"""The DICOM instances that an analysis looked at, which its reports refer to."""

from collections.abc import Sequence

from pydicom import Dataset

from mandiscan.reading import Source, tags
from mandiscan.reading.contents import contents_of
from mandiscan.reading.files import unpacked
from mandiscan.reading.images import is_wide
from mandiscan.reading.instances import read_instances

_IDENTIFIERS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")


def source_headers(upload: Sequence[Source], series_uid: str | None) -> list[Dataset]:
    """Empty if the upload does not identify its instances. Raises `Refusal` if it cannot be read."""
    with unpacked(upload) as files:
        instances = read_instances(file for file in files if file.format in ("dicom", "bare_dicom"))
    wanted = (series_uid or "").upper()
    contents = contents_of(
        [one for one in instances if tags.code(one.dataset, "SeriesInstanceUID") == wanted]
    )
    if contents.scans:
        used = [item.instance for item in contents.scans[0]]
    else:  # a unit may put other films in the panoramic's series
        used = sorted(contents.radiographs, key=lambda one: (one.modality == "IO", not is_wide(one.shape)))[
            :1
        ]
    distinct = {tags.code(one.dataset, "SOPInstanceUID"): one.dataset for one in used}
    return [
        dataset for dataset in distinct.values() if all(tags.code(dataset, name) for name in _IDENTIFIERS)
    ]
