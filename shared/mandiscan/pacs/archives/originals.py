"""An analysis's images as local files: from storage or, if they were not kept, from their archive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydicom import dcmread

from mandiscan.backend.scratch import scratch_folder
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import origin_of
from mandiscan.network.attempts import AttemptFailed
from mandiscan.pacs.archives.connecting import connected
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import SourceSeries

# Within the time limit of a job. A silent archive holds a worker for this long.
FILM_WITHIN_S, SCAN_WITHIN_S = 15, 50


@contextmanager
def local_paths(store: Store, record: Record) -> Iterator[list[Path]]:
    with ExitStack() as stack:
        if record.files or not (record.archive and (origin := origin_of(record))):
            with storage_faults():
                paths = stack.enter_context(store.storage.local_paths([file.name for file in record.files]))
        else:
            files = _Files(stack.enter_context(scratch_folder()), store.settings.max_upload_mb * MB)
            try:
                within_s = SCAN_WITHIN_S if record.file_count > 1 or record.is_scan else FILM_WITHIN_S
                with connected(store, record.clinic, record.archive.source, within_s) as archive:
                    for series in origin.sources:
                        only = series.instance_uids[0] if len(series.instance_uids) == 1 else None
                        archive.retrieve(files, series.study_uid, series.series_uid, only)
                    paths = _the_same(files.paths, origin.sources)
            except AttemptFailed as failure:
                detail = f"The images are in the archive, and cannot be fetched now. {failure}"
                raise Refusal(ErrorCode.SOURCE_UNAVAILABLE, detail) from None
        yield paths


def _the_same(paths: list[Path], sources: list[SourceSeries]) -> list[Path]:
    """Other pixels need another SOP Instance UID (PS3.3 C.7.6.1.1.2), so the UIDs are proof enough."""
    by_uid = {}
    for path in paths:
        with suppress(Exception):
            by_uid[
                dcmread(path, stop_before_pixels=True, specific_tags=["SOPInstanceUID"]).SOPInstanceUID
            ] = path
    wanted = [uid for series in sources for uid in series.instance_uids]
    if not by_uid.keys() >= set(wanted):
        raise AttemptFailed("The archive no longer has all of them.")
    return [by_uid[uid] for uid in dict.fromkeys(wanted)]


class _Files:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.paths: list[Path] = []
        self._folder, self._room = folder, most_bytes

    def begin(self) -> None:
        self.paths.append(self._folder / str(len(self.paths)))

    def write(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room < 0:
            raise AttemptFailed("The archive sent more than an upload may hold.")
        with self.paths[-1].open("ab") as file:
            file.write(data)

    def end(self) -> None:
        pass
