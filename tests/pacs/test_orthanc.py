"""The set-up of docs/pacs.md, run as it is written but for its port numbers."""

import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.support.instances import as_bytes, check_valid, panoramic, parse
from tests.support.outside import REPOSITORY, program
from tests.support.pacs import accepts_associations, jaw_slices
from tests.support.service import PATIENCE_S, environment, free_port, is_ready, wait_for

KEY = "the-first-admin-key"


@contextmanager
def running(script, folder, env):
    with (folder / "log").open("a") as log:
        # bash replaces itself with a script's last command, so this is that program's process.
        process = subprocess.Popen(["bash", "-ec", script], cwd=folder, env=env, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE_S)


def answers(client):
    with suppress(httpx.TransportError):
        return client.get("/system").is_success


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orthanc")
    ports = {written: free_port() for written in ("8000", "11112", "8042", "4242")}
    example = (REPOSITORY / "docs/pacs.md").read_text().split("## Example: Orthanc")[1].split("\n## ")[0]
    example = re.sub("|".join(ports), lambda written: str(ports[written[0]]), example)
    serve, connect, configuration, lua, start = re.findall(r"```\w+\n(.*?)\n```", example, re.S)
    (folder / "orthanc.json").write_text(configuration)
    env = environment(API_KEY=KEY, PORT=ports["8000"], WORKERS=1, SERIES_QUIET_S=2) | {"KEY": KEY}
    env["PATH"] = f"{Path(sys.executable).parent}:{Path(program('Orthanc')).parent}:{env['PATH']}"
    url = f"http://127.0.0.1:{ports['8000']}"
    mandiscan = httpx.Client(base_url=url, auth=("", KEY), timeout=PATIENCE_S)
    orthanc = httpx.Client(base_url=f"http://127.0.0.1:{ports['8042']}", timeout=PATIENCE_S)

    @contextmanager
    def forwarding(script):
        (folder / "forward.lua").write_text(script)
        with running(f"{connect}\n{start}", folder, env):
            wait_for(lambda: answers(orthanc))
            yield

    with running(serve, folder, env):
        wait_for(lambda: is_ready(url) and accepts_associations(ports["11112"]))
        yield SimpleNamespace(mandiscan=mandiscan, orthanc=orthanc, lua=lua, forwarding=forwarding)


def exchange(site, tmp_path, source):
    """Give Orthanc a panoramic and a scan, and check what comes back."""
    for datasets, label in [([panoramic(2.4)], "low_bmd_suspected"), (jaw_slices(), "no_bone_changes")]:
        for dataset in datasets:
            study = site.orthanc.post("/instances", content=as_bytes(dataset)).json()["ParentStudy"]

        def reports(study=study):
            series = site.orthanc.get(f"/studies/{study}/series").json()
            found = [one for one in series if one["MainDicomTags"].get("SeriesNumber", "").startswith("900")]
            return len(found) == 3 and [one["Instances"][0] for one in found]

        files = [site.orthanc.get(f"/instances/{id}/file").content for id in wait_for(reports)]
        assert sorted(parse(file).Modality for file in files) == ["DOC", "OT", "SR"]
        assert any(label in (check_valid(file, tmp_path) or "") for file in files)

        # Orthanc forwards our reports as well, and that is the end of it.
        for uid in (parse(file).SOPInstanceUID for file in files):
            wait_for(lambda uid=uid: site.mandiscan.get(f"/v1/skipped/{uid}").json()["code"] == "own_report")
        query = {"study_uid": dataset.StudyInstanceUID}
        (analysis,) = site.mandiscan.get("/v1/analyses", params=query).json()["items"]
        assert (analysis["source"], analysis["file_count"]) == (source, len(datasets))
        address = f"/v1/analyses/{analysis['id']}"
        wait_for(lambda at=address: site.mandiscan.get(at).json()["deliveries"][0]["state"] == "delivered")


def test_in_by_stow_and_back_by_c_store(site, tmp_path):
    with site.forwarding(site.lua):
        exchange(site, tmp_path, "stow")


def test_in_by_c_store_and_back_by_stow(site, tmp_path):
    with site.forwarding(
        site.lua.replace("/dicom-web/servers/mandiscan/stow", "/modalities/mandiscan/store")
    ):
        assert site.orthanc.post("/modalities/mandiscan/echo", json={}).is_success
        destination = {"type": "stow", "url": f"{site.orthanc.base_url}/dicom-web"}
        site.mandiscan.put("/v1/destinations/orthanc", json=destination).raise_for_status()
        exchange(site, tmp_path, "cstore")
