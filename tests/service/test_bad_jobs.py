"""Jobs that crash, hang, swell or dawdle harm nothing else."""

import pytest

from mandiscan.cases import records
from tests.support.service import POISONED, panoramic_dicom, running_service, scan_files, wait_for


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"PANORAMIC_TIME_LIMIT_S": 2, "JOB_MEMORY_MB": 2048, "LEASE_S": 2, "WORKERS": 3}
    with running_service(tmp_path_factory.mktemp("poisoned"), POISONED, **limits) as running:
        yield running


def test_a_file_that_harms_its_worker_fails_alone_after_bounded_tries(service, clinic):
    image = panoramic_dicom(mm_per_px=0.2)
    ids = {
        cue: clinic.submit(image, reference=cue).json()["id"]
        for cue in ("hang-in-c", "crash", "hang", "swell", "swell-in-opencv", "bug")
    }
    assert clinic.analyse(image)["status"] == "succeeded"
    outcomes = {
        cue: (clinic.ended(id)["error"]["code"], records.read(service.store, id).attempts)
        for cue, id in ids.items()
    }
    assert outcomes == {
        "hang-in-c": ("worker_lost", 3),
        "crash": ("worker_lost", 3),
        "hang": ("time_limit", 1),
        "swell": ("memory_limit", 1),
        "swell-in-opencv": ("memory_limit", 1),
        "bug": ("internal_error", 1),
    }
    assert "Secretname" not in service.log.read_text()
    assert clinic.client().get(f"/v1/analyses/{ids['crash']}/preview.jpg").status_code == 404
    assert clinic.analyse(image)["status"] == "succeeded"


def test_a_panoramic_does_not_wait_behind_scans_which_show_progress(clinic, tmp_path):
    ids = [clinic.submit(*scan_files(), reference=f"until {tmp_path}/go").json()["id"] for _ in range(3)]
    halfway = {"stage": "reading", "share": 0.5}
    wait_for(lambda: clinic.client().get(f"/v1/analyses/{ids[0]}").json()["progress"] == halfway)
    assert clinic.analyse(panoramic_dicom(mm_per_px=0.2))["status"] == "succeeded"
    assert len(clinic.client().get("/v1/analyses?status=queued").json()["items"]) == 2
    (tmp_path / "go").touch()
    assert [clinic.ended(id)["status"] for id in ids] == ["succeeded"] * 3


def test_deleting_in_mid_analysis_stops_the_job_and_leaves_nothing(service, clinic, tmp_path):
    def folders():  # not files: a worker may still be drawing an earlier scan's pictures
        return {path.parent for path in service.stored_files()}

    before = folders()
    address = clinic.submit(*scan_files(), reference=f"until {tmp_path}/never").headers["location"]
    wait_for(lambda: clinic.client().get(address).json()["status"] == "running")
    assert clinic.client().delete(address).status_code == 204
    wait_for(lambda: address[-32:] in [event["analysis"] for event in service.events("attempt abandoned")])
    assert folders() == before
    assert clinic.client().get(address).status_code == 404
