"""The built-in sample is drawn here, since the API loads no imaging library."""

import io

from mandiscan.backend import refcounts
from mandiscan.backend.scratch import scratch_folder
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import attempts
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.uploads import Upload
from mandiscan.phantoms.cbct import write_sample
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic


def _draw(kind: str) -> bytes:
    if kind == "cbct":
        with scratch_folder() as folder:
            write_sample(folder / "sample.zip")
            return (folder / "sample.zip").read_bytes()
    file = io.BytesIO()
    panoramic_dataset(draw_panoramic()).save_as(file, enforce_file_format=True)
    return file.getvalue()


def supply_file(store: Store, record: Record) -> None:
    """Give a claimed record that asks for a sample its file. From then on it is like any upload."""
    if record.files or not record.sample:
        return

    def attach(tx: Transaction, history: History, stored: Record) -> None:
        stored.files, stored.file_count = record.files, len(record.files)
        refcounts.hold(tx, record.files)
        attempts.renew(tx, history, stored)

    drawn = _draw(record.sample)
    with Upload(store) as upload:
        record.files = [upload.add(drawn)]
        upload.sync()
        attempts.while_owned(store, record, attach)
