"""A real Orthanc, as an archive to screen."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support.instances import as_bytes
from tests.support.outside import program
from tests.support.service import PATIENCE_S, free_port, wait_for


class Orthanc:
    """It answers only callers on this machine. `listener_port` is where its C-MOVE sends."""

    def __init__(self, folder, ae_title="ORTHANC", listener_port=11112, **configuration):
        self.folder, self.ae_title = folder, ae_title
        self.http_port, self.dicom_port = free_port(), free_port()
        usual = {
            "HttpPort": self.http_port,
            "DicomPort": self.dicom_port,
            "DicomAet": ae_title,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomModalities": {"mandiscan": ["MANDISCAN", "127.0.0.1", listener_port]},
            "Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
            "SyncStorageArea": False,
        }
        (folder / "orthanc.json").write_text(json.dumps(usual | configuration))
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{self.http_port}", timeout=PATIENCE_S, trust_env=False
        )

    def start(self):
        command = [program("Orthanc"), self.folder / "orthanc.json"]
        env = os.environ | {"TCP_NODELAY": "1"}  # or dcmtk holds each answer back for 40 ms
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env)
        wait_for(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def add(self, *datasets):
        for dataset in datasets:
            self.client.post("/instances", content=as_bytes(dataset)).raise_for_status()

    def source(self, protocol):
        """The body of `PUT /v1/sources/{name}` for dicomweb, get or move."""
        if protocol == "dicomweb":
            return {"type": "dicomweb", "url": f"http://127.0.0.1:{self.http_port}/dicom-web"}
        place = {"host": "127.0.0.1", "port": self.dicom_port, "ae_title": self.ae_title}
        return {"type": "dimse", "retrieve": protocol, **place}

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.client.get("/system").is_success


@contextmanager
def running_orthanc(folder, **settings):
    orthanc = Orthanc(folder, **settings)
    orthanc.start()
    try:
        yield orthanc
    finally:
        orthanc.kill()
