"""A real `mandiscan serve`, with a real Redis, and clinics to use it with."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import pytest

from mandiscan.backend.store import Store
from mandiscan.clinics import keys
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.parts import logged

MANDISCAN = [sys.executable, "-m", "mandiscan_cli"]
POISONED = [sys.executable, str(Path(__file__).with_name("poisoned.py"))]
PATIENCE_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, within_s=PATIENCE_S):
    deadline = time.monotonic() + within_s
    while True:
        asked = time.monotonic()
        if outcome := condition():
            return outcome
        assert time.monotonic() < deadline, f"still not true after {within_s} s"
        # A costly look must leave the cores to the work that it waits for.
        time.sleep(min(0.05 + 3 * (time.monotonic() - asked), 0.5))


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", verify=False, trust_env=False).status_code == 200
    return False


def environment(**settings):
    """This process's environment, with no settings but these."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MANDISCAN_")}
    return inherited | {f"MANDISCAN_{name}": str(value) for name, value in settings.items()}


@cache
def panoramic_dicom(width_mm=3.6, seed=0, mm_per_px=0.12):
    from mandiscan.phantoms.dicom import panoramic_dataset
    from mandiscan.phantoms.panoramic import draw_panoramic

    file = io.BytesIO()
    phantom = draw_panoramic(width_mm, seed=seed, mm_per_px=mm_per_px)
    panoramic_dataset(phantom).save_as(file, enforce_file_format=True)
    return file.getvalue()


@cache
def scan_files():
    from mandiscan.phantoms.cbct import draw_jaw
    from mandiscan.phantoms.cbct_series import series_datasets

    files = []
    for dataset in series_datasets(draw_jaw(voxel_mm=1).volume):
        dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
        files.append(file.getvalue())
    return files


class Clinic:
    def __init__(self, url, store):
        self.url, self.store = url, store
        self.name = f"clinic-{uuid.uuid4().hex[:8]}"
        self._keys, self._clients = {}, {}

    def key(self, role="admin"):
        if role not in self._keys:
            self._keys[role] = keys.create(self.store, self.name, role)[0]
        return self._keys[role]

    def client(self, role="admin"):
        if role not in self._clients:
            headers = {"Authorization": f"Bearer {self.key(role)}"}
            self._clients[role] = httpx.Client(
                base_url=self.url, headers=headers, timeout=PATIENCE_S + 10, verify=False, trust_env=False
            )
        return self._clients[role]

    def submit(self, *files, wait=0, role="admin", headers=None, **options):
        parts = [("file", (f"image-{number}", file)) for number, file in enumerate(files)]
        return self.client(role).post(
            "/v1/analyses", params={"wait": wait}, files=parts, data=options, headers=headers
        )

    def analyse(self, *files, **options):
        response = self.submit(*files, wait=PATIENCE_S, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def ended(self, id):
        analysis = self.client().get(f"/v1/analyses/{id}", params={"wait": PATIENCE_S}).json()
        assert analysis.get("status") in ("succeeded", "failed"), analysis
        return analysis


class Service:
    def __init__(self, folder, command=MANDISCAN, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        usual = {"DATA_DIR": folder / "data", "PORT": free_port(), "WORKERS": 2}
        settings = usual | {"ALLOWED_ADDRESSES": "127.0.0.1"} | settings
        self.command = command
        self.data_dir = settings["DATA_DIR"]
        self.url = f"http://127.0.0.1:{settings['PORT']}"
        self.env = environment(**settings)
        self.log, self.output = folder / "serve.log", folder / "serve.out"
        connection = {name.lower(): settings.get(name) for name in ("DATA_DIR", "REDIS_URL", "STORAGE_URL")}
        self.store = Store(Settings(**connection, api_key=None))

    def start(self):
        with self.log.open("a") as log, self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*self.command, "serve"], env=self.env, cwd=self.log.parent, stdout=output, stderr=log
            )
        wait_for(lambda: self.process.poll() is not None or "ready" in self.output.read_text())
        assert self.process.poll() is None, self.log.read_text()
        wait_for(lambda: is_ready(self.url))

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def new_clinic(self):
        return Clinic(self.url, self.store)

    def events(self, name):
        return logged(self.log, name)

    def pid(self, part):
        """Of redis, api, dicom or worker, or of the worker's own panoramic, cbct, reports or sweeper."""
        return [event["pid"] for event in self.events("part started") if event["part"] == part][-1]

    def kill(self, part):
        """Kill a part, and wait for `serve` to start it again."""
        pid = self.pid(part)
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: self.pid(part) != pid)

    def redis_bytes(self):
        """All that Redis has on disk."""
        while True:
            with suppress(FileNotFoundError):  # a rewrite replaced a file
                return b"".join(
                    path.read_bytes() for path in (self.data_dir / "redis").rglob("*.[ar][od][fb]")
                )

    def stored_files(self):
        return [path for path in (self.data_dir / "files").rglob("*") if path.is_file()]


@contextmanager
def running_service(folder, command=MANDISCAN, **settings):
    service = Service(folder, command, **settings)
    try:
        service.start()
        yield service
    finally:
        service.stop()


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def clinic(service):
    return service.new_clinic()


@pytest.fixture
def store(tmp_path):
    """A Redis and a folder of this test's own, with no worker."""
    with connected(Settings(data_dir=tmp_path / "data", redis_url=None, storage_url=None)) as private:
        yield private
