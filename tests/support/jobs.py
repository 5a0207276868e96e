"""Jobs made and ended by hand, for tests that have a store and no worker."""

from mandiscan.backend.transactions import transact
from mandiscan.cases import attempts
from mandiscan.cases.submission import submit
from mandiscan.cases.uploads import Upload
from mandiscan.clinics.principals import Principal
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.results.findings import Failure

SENDER = Principal(kind="key", id="key", clinic="a", role="staff")


def submitted(store):
    with Upload(store) as upload:
        files = [upload.add(b"wanted")]
        upload.add(b"not wanted")
        upload.sync()
        return transact(store, lambda tx: submit(tx, SENDER, files))


def fail(store, attempt, code):
    def end(tx, history, record):
        record.error = Failure(code=code, detail="")
        attempts.end(tx, history, record, on_change)

    return attempts.while_owned(store, attempt, end)


def stored(store):
    return [path.read_bytes() for path in store.storage.root.rglob("*") if path.is_file()]
