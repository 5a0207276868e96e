"""The container files, as far as they can be tried without a container engine."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.outside import REPOSITORY, program
from tests.support.parts import Part
from tests.support.service import environment, free_port, panoramic_dicom, wait_for

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")  # away from a developer's own .env
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    command = [program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment()))["services"]


def test_hadolint_accepts_the_dockerfile():
    hadolint = shutil.which("hadolint", path=PATH) or program("hadolint")
    run = subprocess.run([hadolint, REPOSITORY / "Dockerfile"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_only_loopback_is_published_and_workers_can_be_scaled(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert "ports" not in services["redis"]
    assert list(services["redis"]["networks"]) == ["records"]
    assert not {"ports", "container_name", "hostname"} & services["worker"].keys()
    assert all(service["healthcheck"]["test"] and service["volumes"] for service in services.values())


def test_a_redis_named_in_the_env_file_is_used(tmp_path):
    shutil.copy(REPOSITORY / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("MANDISCAN_REDIS_URL=redis://own.test/1\n")
    command = [program("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment()))["services"]
    for name in ("api", "worker", "dicom"):
        assert services[name]["environment"]["MANDISCAN_REDIS_URL"] == "redis://own.test/1"


def test_the_files_own_commands_environment_and_health_checks_give_a_result(services, tmp_path, request):
    closed = socket.socket()  # as a proxy that Docker has put into the environment, and that is down
    request.addfinalizer(closed.close)
    closed.bind(("127.0.0.1", 0))
    redis_port, port, dicom_port = free_port(), free_port(), free_port()
    # What containers would keep apart: addresses, ports and volumes.
    local_names = {
        "redis:6379": f"127.0.0.1:{redis_port}",
        "redis-cli": f"redis-cli -p {redis_port}",
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
        "11112": str(dicom_port),
        f":{11112:X}": f":{dicom_port:04X}",
        "/data": str(tmp_path),
    }

    def local(text):
        return re.sub("|".join(map(re.escape, local_names)), lambda found: local_names[found[0]], text)

    proxy = {"http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": ""}

    def env(name):
        stated = services[name].get("environment", {})
        return environment() | {"PATH": PATH} | proxy | {key: local(value) for key, value in stated.items()}

    def healthy(name):
        form, *words = map(local, services[name]["healthcheck"]["test"])
        return (
            subprocess.run(words, shell=form == "CMD-SHELL", env=env(name), capture_output=True).returncode
            == 0
        )

    with ExitStack() as stack:
        for name, service in services.items():
            where = ["--bind", "127.0.0.1", "--port", redis_port] if name == "redis" else []
            command = [*map(local, service["command"]), *where]
            stack.enter_context(Part(command, env(name), tmp_path / f"{name}.log"))
        for name in services:
            wait_for(lambda name=name: healthy(name) or time.sleep(0.5))
        key = subprocess.check_output(["mandiscan", "keys", "create"], env=env("api"), text=True).strip()
        url = f"http://127.0.0.1:{port}/v1/analyses?wait=100"
        analysis = httpx.post(url, files={"file": panoramic_dicom()}, auth=("", key), timeout=110).json()
        assert analysis["result"]["mcw"]["mm"] == pytest.approx(3.6, abs=0.3)
