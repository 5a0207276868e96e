"""Every data folder that a release has written still opens. stored_sample.py makes the samples."""

import json
import tarfile
from pathlib import Path

import httpx
import pytest

from tests.support.service import running_service


def still_says(new, old):
    """A later release may add fields."""
    if isinstance(old, dict):
        return all(still_says(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(still_says, new, old))
    return new == old


@pytest.mark.parametrize("version", ["v1"])
def test_a_stored_sample_opens(version, tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / f"{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with running_service(tmp_path) as service:
        client = httpx.Client(base_url=service.url, auth=("", expected["key"]), timeout=110)
        for path, answer in expected["answers"].items():
            assert still_says(client.get(path).json(), answer), path
        (found,) = client.get("/v1/analyses?q=zoe&refer=true").json()["items"]
        for id in (found["id"], expected["scan"]):
            assert client.get(f"/v1/analyses/{id}/overlay.png").status_code == 200
        assert client.get(f"/v1/analyses/{expected['queued']}?wait=100").json()["status"] == "succeeded"
        assert client.get("/v1/audit").json()["items"][-1]["action"] == "created key"
