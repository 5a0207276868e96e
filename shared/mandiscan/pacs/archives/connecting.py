"""From a source's name to its archive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mandiscan.backend.store import Store
from mandiscan.network.attempts import Attempt
from mandiscan.pacs.archives.archive import Archive, Misconfigured
from mandiscan.pacs.archives.dicomweb import DicomWebArchive
from mandiscan.pacs.archives.dimse import DimseArchive
from mandiscan.pacs.sources import SOURCES, DicomWeb


@contextmanager
def connected(store: Store, clinic: str, name: str, within_s: float) -> Iterator[Archive]:
    """Every failure of the archive leaves the block as `AttemptFailed`."""
    if not (source := SOURCES.get(store, clinic).get(name)):
        raise Misconfigured(f"The source {name} has been removed.")
    with Attempt(store.settings, clinic, within_s, peer="archive") as attempt, ExitStack() as opened:
        if isinstance(source, DicomWeb):
            yield DicomWebArchive(attempt, source)
        else:
            yield DimseArchive(store, clinic, attempt, source, opened)
