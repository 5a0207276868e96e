"""How fast a 150 MB series is taken in, by STOW-RS beside Orthanc and by C-STORE beside storescp.

python -m benchmarks.ingest [--rounds 5] [--folder ON_THE_DISK_TO_TEST]
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import click
import numpy as np

from mandiscan.phantoms.cbct_series import series_datasets
from mandiscan.reading.images import Volume
from tests.support.instances import as_bytes
from tests.support.outside import program
from tests.support.pacs import MULTIPART, accepts_associations, dcmtk, dcmtk_path, multipart
from tests.support.service import free_port, running_service, wait_for

SHAPE = (290, 512, 512)
# The most that pynetdicom can do: it takes each instance and drops it.
BARE_LISTENER = """
import sys, pynetdicom as dimse
dimse._config.LOG_HANDLER_LEVEL = "none"
entity = dimse.AE()
entity.maximum_pdu_size = 2**20
entity.supported_contexts = dimse.AllStoragePresentationContexts + dimse.VerificationPresentationContexts
entity.start_server(("127.0.0.1", int(sys.argv[1])), evt_handlers=[(dimse.evt.EVT_C_STORE, lambda _: 0)])
"""


@contextmanager
def listening(port, *command):
    with subprocess.Popen(map(str, command), stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: accepts_associations(port))
            yield port
        finally:
            process.terminate()


def start_orthanc(stack, folder):
    """Its defaults, but for the ports and the plugin. Returns its HTTP port."""
    ports = {"HttpPort": free_port(), "DicomPort": free_port()}
    plugins = {"Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"]}
    (folder / "orthanc.json").write_text(json.dumps(ports | plugins))
    stack.enter_context(listening(ports["DicomPort"], program("Orthanc"), folder / "orthanc.json"))
    return ports["HttpPort"]


def post(address, path, headers, body, _):
    connection = http.client.HTTPConnection(address)
    connection.request("POST", path, body, MULTIPART | headers)
    assert len(json.load(connection.getresponse())["00081199"]["Value"]) == SHAPE[0]


def storescu(port, _, folder):
    sent = dcmtk("storescu", "-aet", "BENCH", "--scan-directories", "127.0.0.1", port, folder)
    assert (sent.returncode, sent.stderr) == (0, "")


@click.command()
@click.option("--rounds", default=5, show_default=True)
@click.option("--folder", type=click.Path(exists=True, file_okay=False), help="Where the receivers store.")
def main(rounds, folder):
    os.environ["TCP_NODELAY"] = "1"  # without it, storescp holds each answer back for 40 ms
    voxels = np.random.default_rng(0).integers(0, 4096, SHAPE, np.int16)
    volume = Volume(voxels, (0.3, 0.3, 0.3), np.diag([0.3, 0.3, 0.3, 1])[[2, 1, 0, 3]])
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        (sent := root / "sent").mkdir()
        (stored := root / "storescp").mkdir()
        ours, bare, theirs = free_port(), free_port(), free_port()
        # The series never falls quiet, so no analysis competes with a later round.
        settings = {"DICOM_PORT": ours, "DICOM_CALLERS": "BENCH@127.0.0.1", "SERIES_QUIET_S": 3600}
        service = stack.enter_context(running_service(root / "service", **settings))
        key = {"Authorization": f"Bearer {service.new_clinic().key()}"}
        stack.enter_context(listening(bare, sys.executable, "-c", BARE_LISTENER, bare))
        stack.enter_context(
            listening(theirs, dcmtk_path("storescp"), "--max-pdu", 131072, "-od", stored, theirs)
        )
        receivers = {
            "STOW-RS, Mandiscan": partial(
                post, service.url.removeprefix("http://"), "/dicomweb/studies", key
            ),
            "STOW-RS, Orthanc": partial(
                post, f"127.0.0.1:{start_orthanc(stack, root)}", "/dicom-web/studies", {}
            ),
            "C-STORE, Mandiscan": partial(storescu, ours),
            "C-STORE, storescp (no fsync)": partial(storescu, theirs),
            "C-STORE, pynetdicom storing nothing": partial(storescu, bare),
        }
        seconds = {name: [] for name in receivers}
        for _ in range(rounds):
            files = [as_bytes(dataset) for dataset in series_datasets(volume)]
            for number, file in enumerate(files):
                (sent / str(number)).write_bytes(file)
            body = multipart(*files)
            for name, send in receivers.items():
                os.sync()  # so that nobody pays for another's writes
                started = time.perf_counter()
                send(body, sent)
                seconds[name].append(time.perf_counter() - started)

    click.echo(f"{SHAPE[0]} slices, {len(body) / 1e6:.0f} MB; the median of {rounds} rounds")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        click.echo(f"{name:38}{median:6.2f} s {len(body) / 1e6 / median:6.0f} MB/s")
    stow, orthanc, cstore, storescp, pynetdicom = medians.values()
    click.echo(f"STOW-RS: {orthanc / stow:.1f} times as fast as Orthanc")
    click.echo(f"C-STORE: {cstore / storescp:.1f} times as long as storescp")
    click.echo(f"C-STORE: {cstore / pynetdicom:.1f} times as long as pynetdicom storing nothing")


if __name__ == "__main__":
    main()
