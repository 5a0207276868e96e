"""The set-up of the guide for PACS administrators, run as it is written but for its port numbers."""

import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from mandiscan.reports.dicom.filing import analysis_named_in
from tests.support.instances import as_bytes, check_valid, panoramic, parse
from tests.support.outside import REPOSITORY, program
from tests.support.pacs import accepts_associations, jaw_slices, rejected_by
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
    guide = (REPOSITORY / "docs/guides/pacs-administrator.md").read_text(encoding="utf-8")
    example = guide.split("## Example: Orthanc")[1].split("\n## ")[0]
    example = re.sub("|".join(ports), lambda written: str(ports[written[0]]), example)
    serve, connect, configuration, lua, start = re.findall(r"```\w+\n(.*?)\n```", example, re.S)
    (folder / "orthanc.json").write_text(configuration)
    env = environment(API_KEY=KEY, PORT=ports["8000"], WORKERS=1, SERIES_QUIET_S=2) | {"KEY": KEY}
    env["PATH"] = f"{Path(sys.executable).parent}:{Path(program('Orthanc')).parent}:{env['PATH']}"
    url = f"http://127.0.0.1:{ports['8000']}"
    mandiscan = httpx.Client(base_url=url, auth=("", KEY), timeout=PATIENCE_S)
    plain = {"Accept-Encoding": "identity"}  # Orthanc is slow to compress
    orthanc = httpx.Client(base_url=f"http://127.0.0.1:{ports['8042']}", headers=plain, timeout=PATIENCE_S)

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


def instances_of(site, patient_id):
    query = {"Level": "Instance", "Query": {"PatientID": patient_id}}
    found = site.orthanc.post("/tools/find", json=query).json()
    return [parse(site.orthanc.get(f"/instances/{id}/file").content) for id in found]


@pytest.mark.parametrize(("uids", "width_mm"), [("new", 2.1), ("kept", 2.2)])
def test_a_wrong_patient_is_corrected_in_orthanc(site, tmp_path, uids, width_mm):
    wrong_id, right_id = f"WRONG-{uids}", f"RIGHT-{uids}"
    image = panoramic(width_mm, PatientID=wrong_id, PatientName="Wrong^Wilma")

    def current(patient_id):
        return site.mandiscan.get("/v1/analyses", params={"patient_id": patient_id}).json()["items"]

    def standing_reports(patient_id):
        """Orthanc files a rejection note, but does not act on it."""
        found = instances_of(site, patient_id)
        rejected = {uid for note in found if note.Modality == "KO" for _, uid in rejected_by(note)}
        ours = (one for one in found if one.Modality in ("SR", "OT", "DOC"))
        return [one for one in ours if one.SOPInstanceUID not in rejected]

    with site.forwarding(site.lua):
        patient = site.orthanc.post("/instances", content=as_bytes(image)).json()["ParentPatient"]
        wait_for(lambda: len(standing_reports(wrong_id)) == 3)
        (first,) = current(wrong_id)
        change = {"Replace": {"PatientID": right_id, "PatientName": "Right^Rita"}, "Force": True}
        if uids == "kept":
            change["Keep"] = ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"]
        site.orthanc.post(f"/patients/{patient}/modify", json=change).raise_for_status()
        if uids == "kept":
            site.orthanc.delete(f"/patients/{patient}").raise_for_status()

        wait_for(
            lambda: current(wrong_id) == [] and [one["status"] for one in current(right_id)] == ["succeeded"]
        )
        (right,) = current(right_id)
        assert (right["conflicts"], right["result"]["diagnosis"]["refer"]) == ([], True)
        assert (right["study"]["uid"] == image.StudyInstanceUID) == (uids == "kept")

        # Orthanc has carried the first reports along. Only the new ones are left standing.
        wait_for(lambda: [analysis_named_in(one) for one in standing_reports(right_id)] == [right["id"]] * 3)
        wait_for(lambda: standing_reports(wrong_id) == [])
        assert uids == "new" or instances_of(site, wrong_id) == []
        for report in instances_of(site, right_id):
            if analysis_named_in(report) != first["id"] and report.SOPClassUID != image.SOPClassUID:
                check_valid(as_bytes(report), tmp_path)


def test_a_signed_report_follows_the_first_and_a_rejection_takes_both_back(site, tmp_path):
    def filed(modality, count):
        def found():
            return [one for one in instances_of(site, "SIGNED") if one.Modality == modality]

        wait_for(lambda: len(found()) == count)
        return sorted(found(), key=lambda one: one.InstanceNumber)

    with site.forwarding(site.lua):
        site.orthanc.post("/instances", content=as_bytes(panoramic(2.3, PatientID="SIGNED")))
        reviews = f"/v1/analyses/{analysis_named_in(filed('SR', 1)[0])}/reviews"
        site.mandiscan.post(reviews, json={"decision": "confirmed"}).raise_for_status()
        unsigned, signed = filed("SR", 2)
        assert (unsigned.VerificationFlag, signed.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
        assert unsigned.SOPInstanceUID in str(signed.PredecessorDocumentsSequence)
        assert "Confirmed by" in check_valid(as_bytes(signed), tmp_path)

        site.mandiscan.post(reviews, json={"decision": "rejected"}).raise_for_status()

        def rejected():
            notes = (one for one in instances_of(site, "SIGNED") if one.Modality == "KO")
            return {uid for note in notes for _, uid in rejected_by(note)}

        wait_for(lambda: rejected() >= {unsigned.SOPInstanceUID, signed.SOPInstanceUID})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_name_and_id_in_an_undeclared_character_set_stay_one_patient(site, real_data):
    image = parse((real_data / "field-cases/undeclared-windows-1251.dcm").read_bytes())
    name, image.PatientID = image.get_item("PatientName").value, "ИБ-1234".encode("cp1251")
    with site.forwarding(site.lua):
        patient = site.orthanc.post("/instances", content=as_bytes(image)).json()["ParentPatient"]
        filed = wait_for(
            lambda: (found := site.orthanc.get(f"/patients/{patient}/instances").json())[3:] and found
        )
        files = [parse(site.orthanc.get(f"/instances/{one['ID']}/file").content) for one in filed]
    assert [one.get_item("PatientName").value for one in files] == [name] * 4
