"""Has a release write a small data folder, with each thing that it stores, for later releases to open.

python -m tests.service.stored_sample RELEASE/.venv/bin/mandiscan tests/service/stored/RELEASE.tar.xz

Run it for each release that changes a stored format. Never replace the sample of an earlier release.
"""

import hashlib
import json
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import httpx
import numpy as np
import psutil

from mandiscan.backend import keyspace
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import series_datasets
from mandiscan.phantoms.panoramic import draw_panoramic
from tests.support.cohorts import feature_rows, write_table
from tests.support.instances import as_bytes, blank_slices, parse
from tests.support.pacs import MULTIPART, multipart
from tests.support.service import PATIENCE_S, panoramic_dicom, running_service, wait_for

EIGHT = "mean variance skewness kurtosis standard_error median mode coefficient_of_variation"
SCAN_FILES = ("overlay.png", "lines.csv", "slices.jpg", "arch.jpg", "viewer.json")


class Writer:
    """Uses only the release's own commands and routes."""

    def __init__(self, service):
        self.service = service
        self.http = httpx.Client(base_url=service.url, timeout=PATIENCE_S + 10, trust_env=False)

    def command(self, *arguments):
        command = [*self.service.command, *map(str, arguments)]
        return subprocess.run(command, env=self.service.env, check=True, capture_output=True).stdout.decode()

    def key(self, role):
        return self.command("keys", "create", "--role", role, "--name", f"the {role} key").strip()

    def ask(self, method, path, **arguments):
        response = self.http.request(method, path, **arguments)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def upload(self, *files, wait=PATIENCE_S, **options):
        parts = [("file", ("image", file)) for file in files]
        return self.ask("POST", f"/v1/analyses?wait={wait}", files=parts, data=options)["id"]

    def again(self, id, **changes):
        return self.ask("POST", f"/v1/analyses/{id}/reanalyses?wait={PATIENCE_S}", json=changes)["id"]

    def stow(self, *datasets):
        self.ask("POST", "/dicomweb/studies", content=multipart(*datasets), headers=MULTIPART)

    def newest(self):
        id = self.ask("GET", "/v1/analyses")["items"][0]["id"]
        return self.ask("GET", f"/v1/analyses/{id}?wait={PATIENCE_S}")["id"]


def add_models(writer, folder):
    rng = np.random.default_rng(0)
    lines = [
        {"patient_id": line // 12, "label": ("healthy", "sclerotic")[line // 12 % 2]}
        | {name: rng.normal(line // 12 % 2 * 3) for name in EIGHT.split()}
        for line in range(240)
    ]
    models = {}
    for name, rows, classifier in (("widths", feature_rows(), "svm"), ("eight", lines, "svm_8")):
        table, file = write_table(folder / f"{name}.csv", rows), folder / f"{name}.json"
        writer.command("train", table, "--simulated", "--classifier", classifier, "--name", name, "-o", file)
        models[name] = json.loads(file.read_text())
    models["raw"] = models["eight"] | {"name": "raw", "feature_names": [f"raw_{n}" for n in EIGHT.split()]}
    for model in models.values():
        writer.ask("POST", "/v1/models", content=json.dumps(model))


def add_cases(writer, jpeg, slices):
    """Each case's analyses by name, oldest first, and the one that stands."""
    first = writer.upload(jpeg, mm_per_px=0.2, patient_name="Phantom^Zoë")
    aged = writer.again(first, age=70, model="widths")
    failed = writer.again(aged, mm_per_px=1.2)
    mended = writer.again(failed, mm_per_px=0.19)
    cases = {"corrected": ([first, aged, failed, mended], mended)}

    first = writer.upload(jpeg, mm_per_px=0.2)
    middle = writer.again(first, patient_id="DELETED")
    last = writer.again(middle, patient_id="KEPT")
    writer.ask("DELETE", f"/v1/analyses/{middle}")
    cases["thinned"] = [first, last], last

    film, sent = parse(panoramic_dicom(mm_per_px=0.2)), []
    for film.PatientID in ("WRONG", "RIGHT"):
        writer.stow(film)
        sent.append(writer.newest())
    cases["resent"] = [*sent, writer.again(sent[0], age=71), writer.again(sent[0], mm_per_px=1.2)], sent[1]

    scan = writer.upload(*map(as_bytes, slices))
    later = writer.again(scan, model="eight")
    cases["scan"] = [scan, later], later
    refused = writer.upload(b"no image")
    return cases | {"refused": ([refused], refused)}


def fill(service, keys, jpeg, expired, closed_port):
    writer = Writer(service)
    writer.http.auth = ("", keys["admin"])
    add_models(writer, service.log.parent)
    writer.ask("POST", "/v1/units", json={"manufacturer": "Acme", "magnification": 1.3})
    writer.ask("POST", "/v1/units", json={"magnification": 1.2}, auth=("", keys["submit"]))
    writer.ask("PUT", "/v1/filter", json={"modalities": ["PX", "DX", "CT"]})
    archive = {"type": "cstore", "host": "127.0.0.1", "port": closed_port, "ae_title": "ARCHIVE"}
    writer.ask("PUT", "/v1/destinations/pacs", json=archive)
    volume = draw_jaw(voxel_mm=1, lesions=[Lesion("lytic", 35, 10)]).volume
    cases = add_cases(writer, jpeg, list(series_datasets(volume))) | {"expired": ([expired], expired)}
    scan, corrected = cases["scan"][0][0], cases["corrected"][1]
    paths = [*(f"/v1/analyses/{scan}/{name}" for name in SCAN_FILES), f"/v1/analyses/{corrected}/sr.dcm"]
    files = {
        path: hashlib.sha256(writer.http.get(path).raise_for_status().content).hexdigest() for path in paths
    }
    link = writer.ask("POST", f"/v1/analyses/{corrected}/links")["analysis"]
    (skipped,) = blank_slices(1, Modality="MR")
    writer.stow(skipped)
    writer.ask("POST", "/v1/models/widths/activate")

    wait_for(lambda: not service.store.redis.keys(keyspace.due_claim("delivery", "*")))
    for part in ("panoramic", "sweeper"):
        psutil.Process(service.pid(part)).suspend()
    queued = writer.upload(jpeg, wait=0, mm_per_px=0.2)
    writer.stow(*(open_series := list(series_datasets(volume))))

    lists = ["/v1/me", "/v1/units", "/v1/filter", "/v1/destinations", f"/v1/skipped/{skipped.SOPInstanceUID}"]
    lists += [f"/v1/models/{name}" for name in ("widths", "eight", "raw")]
    return {
        "keys": keys,
        "cases": cases,
        "answers": {path: writer.ask("GET", path) for path in lists},
        "analyses": {id: writer.ask("GET", f"/v1/analyses/{id}") for ids, _ in cases.values() for id in ids},
        "files": files,
        "link": link,
        "queued": queued,
        "open_study_uid": open_series[0].StudyInstanceUID,
        "audit": writer.ask("GET", "/v1/audit?limit=1000")["items"],
    }


def stop_the_clock(redis):
    """So that the sample is the same on any day: nothing expires, and everything is due."""
    redis.delete("workers", *redis.keys(keyspace.due_claim("*", "*")), *redis.keys("unreachable:*"))
    for key in (*redis.keys(keyspace.link("*")), *redis.keys(keyspace.skipped("*", "*"))):
        redis.persist(key)
    for key in redis.keys(keyspace.due("*")):
        redis.zadd(key, dict.fromkeys(redis.zrange(key, 0, -1), 0))
    redis.bgrewriteaof()
    wait_for(lambda: not redis.info()["aof_rewrite_in_progress"])


def main(program, output):
    pixels = draw_panoramic(2.4, mm_per_px=0.2).pixels
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    with tempfile.TemporaryDirectory() as name, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # it does not listen, so deliveries stay pending
        with running_service(Path(name), [program], WORKERS=1, RETENTION_DAYS=1e-5) as service:
            writer = Writer(service)
            keys = {role: writer.key(role) for role in ("admin", "submit")}
            writer.http.auth = ("", keys["submit"])
            expired = writer.upload(jpeg, mm_per_px=0.2)
            wait_for(lambda: not service.stored_files())
        with running_service(Path(name), [program], WORKERS=1) as service:
            expected = fill(service, keys, jpeg, expired, closed.getsockname()[1])
            stop_the_clock(service.store.redis)
        Path(name, "expected.json").write_text(json.dumps(expected))
        with tarfile.open(output, "x:xz", preset=9) as archive:
            archive.add(Path(name, "expected.json"), "expected.json")
            for path in (*service.data_dir.glob("redis/appendonlydir/*"), *service.stored_files()):
                archive.add(path, path.relative_to(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
