import os
import re
import signal
import subprocess

import httpx
import psutil
import pytest

from mandiscan.backend.storage import open_storage
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.parts import all_gone
from tests.support.service import (
    MANDISCAN,
    Service,
    environment,
    free_port,
    is_ready,
    panoramic_dicom,
    running_service,
    wait_for,
)


def refusal(*arguments, **settings):
    run = subprocess.run(
        [*MANDISCAN, *arguments], env=environment(**settings), capture_output=True, text=True
    )
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    return run.stderr


def test_the_first_key_is_shown_once_and_any_ending_stops_every_part(tmp_path):
    # Too long for a Unix socket, with characters that mean something in a URL.
    service = Service(tmp_path, DATA_DIR=tmp_path / ("données #1 100% " + "x" * 80))
    key = None
    for ending, exit_code in ((signal.SIGKILL, -9), (signal.SIGINT, 0), (signal.SIGTERM, 0)):
        service.start()
        try:
            shown = set(re.findall(r"msk_\w+", service.output.read_text()))
            assert len(shown) == (key is None)
            key = key or shown.pop()
            sent = httpx.post(f"{service.url}/v1/analyses?wait=60", content=b"x", auth=("", key), timeout=70)
            assert sent.json()["status"] == "failed"
            parts = psutil.Process(service.process.pid).children(recursive=True)
        finally:
            service.process.send_signal(ending)
        assert service.process.wait(60) == exit_code
        wait_for(lambda parts=parts: all_gone(parts), 10)
    assert key not in service.log.read_text()


def test_a_part_that_dies_is_started_again(tmp_path):
    with running_service(tmp_path, API_KEY="a-key-from-the-operator", LEASE_S=3) as service:
        assert "msk_" not in service.output.read_text()
        assert (
            httpx.get(f"{service.url}/v1/me", auth=("", "a-key-from-the-operator")).json()["role"] == "admin"
        )
        clinic, image = service.new_clinic(), panoramic_dicom(mm_per_px=0.2)
        for part in ("redis", "api", "panoramic", "sweeper", "worker"):
            ids = [clinic.submit(image).json()["id"] for _ in range(4)]
            service.kill(part)
            wait_for(lambda: is_ready(service.url))
            assert [clinic.ended(id)["status"] for id in ids] == ["succeeded"] * 4


def test_the_api_never_loads_the_imaging_libraries(service, clinic):
    clinic.client().get(f"/v1/analyses/{clinic.analyse(panoramic_dicom())['id']}/overlay.png")
    assert not [found for found in psutil.Process(service.pid("api")).memory_maps() if "cv2" in found.path]


def test_a_port_or_a_data_folder_that_is_in_use_is_named(service, tmp_path):
    assert "Try --port" in refusal("serve", DATA_DIR=tmp_path, PORT=service.env["MANDISCAN_PORT"])
    assert "Another Mandiscan" in refusal("serve", DATA_DIR=service.data_dir, PORT=free_port())


@pytest.mark.parametrize(
    ("name", "value"), [("API_KEY", "changeme"), ("REDIS_URL", "localhost"), ("MAX_QUEUE", "many")]
)
def test_a_bad_setting_is_named(name, value, tmp_path):
    assert f"MANDISCAN_{name}" in refusal("serve", DATA_DIR=tmp_path, **{name: value})


def test_keys_can_be_made_while_the_service_is_stopped_but_not_where_none_has_run(tmp_path):
    def keys(*arguments):
        command = [*MANDISCAN, "keys", *arguments, "--data-dir", os.fspath(tmp_path)]
        return subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout

    assert "No service" in refusal("keys", "create", DATA_DIR=tmp_path)
    assert list(tmp_path.iterdir()) == []
    with connected(Settings(data_dir=tmp_path)):
        pass
    assert keys("create", "--clinic", "north").startswith("msk_")
    assert "north" in keys("list")


def test_images_whose_records_are_lost_stop_the_start(tmp_path):
    open_storage(str(tmp_path / "files")).put("uploads/a/000000", b"image")
    assert "no record of them" in refusal("serve", DATA_DIR=tmp_path, PORT=free_port())
