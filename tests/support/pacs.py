"""Both sides of a PACS: sending studies to a running service, and receiving its reports."""

import subprocess
from contextlib import contextmanager, suppress
from functools import cache

from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_series import series_datasets
from tests.support.instances import as_bytes
from tests.support.outside import program
from tests.support.service import wait_for

BOUNDARY = "b0undary"
MULTIPART = {"Content-Type": f'multipart/related; type="application/dicom"; boundary={BOUNDARY}'}
REFERENCED, FAILED, OTHER_FAILURES = "00081199", "00081198", "0008119A"


@cache
def _jaw():
    return draw_jaw(voxel_mm=1).volume


def jaw_slices():
    """A healthy scan with new UIDs."""
    return list(series_datasets(_jaw()))


def multipart(*parts, boundary=BOUNDARY):
    files = [part if isinstance(part, bytes) else as_bytes(part) for part in parts]
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    return b"".join(opening + file + b"\r\n" for file in files) + f"--{boundary}--".encode()


def stow(clinic, *parts, path="", expect=200):
    response = clinic.client().post(f"/dicomweb/studies{path}", content=multipart(*parts), headers=MULTIPART)
    assert response.status_code == expect, response.text
    return response.json()


def listed(clinic):
    return clinic.client().get("/v1/analyses").json()["items"]


def latest(clinic, files=1):
    """The clinic's newest analysis, once there is one of so many files and it has ended."""
    newest = wait_for(lambda: [one for one in listed(clinic)[:1] if one["file_count"] == files])
    return clinic.ended(newest[0]["id"])


def skip_reason(clinic, dataset):
    return clinic.client().get(f"/v1/skipped/{dataset.SOPInstanceUID}").json()["code"]


def rejected_by(note):
    """The SOP class and UID of each instance that a rejection note names."""
    (study,) = note.CurrentRequestedProcedureEvidenceSequence
    named = (one for series in study.ReferencedSeriesSequence for one in series.ReferencedSOPSequence)
    return {(one.ReferencedSOPClassUID, one.ReferencedSOPInstanceUID) for one in named}


def dcmtk_path(name):
    """pynetdicom puts programs of the same names on PATH, so look beside one that only dcmtk has."""
    return program("dsrdump").removesuffix("dsrdump") + name


def dcmtk(name, *arguments):
    return subprocess.run(
        [dcmtk_path(name), *map(str, arguments)], capture_output=True, text=True, errors="replace"
    )


def accepts_associations(port, title="ANY"):
    caller = AE(title)
    caller.add_requested_context(Verification)
    with suppress(OSError):
        association = caller.associate("127.0.0.1", port)
        if established := association.is_established:
            association.release()
        return established or association.is_rejected


@contextmanager
def archive(port, contexts=AllStoragePresentationContexts, tls=None):
    """A C-STORE receiver. Yields the list of what it gets."""
    received = []

    def on_store(event):
        received.append(event.dataset)
        return 0

    server = AE("ARCHIVE").start_server(
        ("127.0.0.1", port), False, tls, [(evt.EVT_C_STORE, on_store)], contexts=contexts
    )
    try:
        yield received
    finally:
        server.shutdown()


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    paths = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(command, check=True, capture_output=True)
    return paths
