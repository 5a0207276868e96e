"""Writes a small data folder, with one of each thing that the service stores, for later releases to open.

python -m tests.service.stored_sample tests/service/stored/v2.tar.xz

Run it when a stored format gets a new version. Never replace the sample of a version that has been released.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import psutil

from mandiscan.classifiers.catalogue import SHIPPED_FOLDER
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.service import panoramic_dicom, running_service, scan_files, wait_for

LISTS = ("/v1/me", "/v1/units", "/v1/filter", "/v1/destinations", "/v1/models/own")


def fill(service):
    clinic = service.new_clinic()
    client = clinic.client()
    pixels = draw_panoramic(2.4, mm_per_px=0.2).pixels
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    clinic.analyse(jpeg, mm_per_px=0.2, patient_name="Phantom^Zoë")
    clinic.analyse(b"no image")
    scan = clinic.analyse(*scan_files())
    headers = {"Content-Type": "application/dicom"}
    client.post(
        "/dicomweb/studies", content=panoramic_dicom(mm_per_px=0.25), headers=headers
    ).raise_for_status()
    ended = [clinic.ended(item["id"]) for item in client.get("/v1/analyses").json()["items"]]

    client.post("/v1/units", json={"manufacturer": "Acme", "magnification": 1.3}).raise_for_status()
    client.put("/v1/filter", json={"modalities": ["PX", "DX"]}).raise_for_status()
    model = json.loads((SHIPPED_FOLDER / "hac-svm-simulated.json").read_text()) | {"name": "own"}
    client.post("/v1/models", content=json.dumps(model)).raise_for_status()
    # It gets no REST upload's reports, so nothing ever calls it.
    archive = {"type": "cstore", "host": "127.0.0.1", "port": 4242, "ae_title": "PACS"}
    client.put("/v1/destinations/pacs", json=archive).raise_for_status()
    psutil.Process(service.pid("panoramic")).suspend()
    queued = clinic.submit(jpeg, mm_per_px=0.2).json()["id"]
    service.store.redis.bgrewriteaof()
    wait_for(lambda: not service.store.redis.info()["aof_rewrite_in_progress"])
    answers = {path: client.get(path).json() for path in LISTS}
    answers |= {f"/v1/analyses/{analysis['id']}": analysis for analysis in ended}
    return {"key": clinic.key(), "answers": answers, "queued": queued, "scan": scan["id"]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with running_service(Path(name)) as service:
            expected = fill(service)
        Path(name, "expected.json").write_text(json.dumps(expected))
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            archive.add(Path(name, "expected.json"), "expected.json")
            for path in (*service.data_dir.glob("redis/appendonlydir/*"), *service.stored_files()):
                if len(list(path.parent.iterdir())) < 10:  # the scan's slices are large, and only DICOM
                    archive.add(path, path.relative_to(name))
