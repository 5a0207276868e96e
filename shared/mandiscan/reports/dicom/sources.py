"""The DICOM instances that an analysis looked at, which its reports refer to."""

from collections.abc import Sequence
from contextlib import suppress

from pydicom import Dataset

from mandiscan.reading import Source
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.choice import choose
from mandiscan.reading.dicom.instances import read_instances
from mandiscan.reading.files.sources import unpacked
from mandiscan.schemas.errors import Refusal

_IDENTIFIERS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")


def source_headers(upload: Sequence[Source], series_uid: str | None) -> list[Dataset]:
    """Empty if the upload does not identify its instances. Raises `Refusal` if it cannot be read."""
    with unpacked(upload) as files:
        wanted = (series_uid or "").upper()
        used = [one for one in read_instances(files) if tags.code(one.dataset, "SeriesInstanceUID") == wanted]
        with suppress(Refusal):  # a refusal's report is about the whole series
            choice = choose(used, "auto")
            used = [item.instance for item in choice.slices] or [choice.instance]
    distinct = {tags.code(one.dataset, "SOPInstanceUID"): one.dataset for one in used}
    return [
        dataset for dataset in distinct.values() if all(tags.code(dataset, name) for name in _IDENTIFIERS)
    ]
