"""Data is kept for as long as was promised, and no longer."""

import shutil
import signal
import subprocess

import psutil

from tests.support.service import (
    MANDISCAN,
    environment,
    panoramic_dicom,
    running_service,
    scan_files,
    wait_for,
)


def test_deletion_and_retention_leave_what_was_promised(tmp_path):
    with running_service(tmp_path, SCRUB_AFTER_S=0.5) as service:
        clinic = service.new_clinic()
        client = clinic.client()
        deleted = clinic.analyse(*scan_files(), patient_id="GONE", headers={"Idempotency-Key": "a"})["id"]
        client.get(f"/v1/analyses/{deleted}/report.pdf").raise_for_status()
        wait_for(lambda: {"viewer.json", "slices.jpg"} <= {path.name for path in service.stored_files()})
        service.store.redis.config_set("rdbcompression", "no")  # so that a search of the file means something
        assert service.redis_bytes().count(deleted.encode()) > 10
        client.delete(f"/v1/analyses/{deleted}")
        assert service.stored_files() == []
        audited = sum(line["subject"] == deleted for line in client.get("/v1/audit").json()["items"])
        wait_for(lambda: service.redis_bytes().count(deleted.encode()) == audited)

        kept = clinic.analyse(panoramic_dicom())
        address = f"/v1/analyses/{kept['id']}"
        client.get(f"{address}/overlay.png").raise_for_status()
        service.stop()
        service.env["MANDISCAN_RETENTION_DAYS"] = "0.00001"
        service.start()
        wait_for(lambda: not service.stored_files())
        assert client.get(address).json() == kept | {"images_kept": False}
        assert client.get(f"{address}/overlay.png").json()["code"] == "images_expired"
        wait_for(lambda: "mandiscan_storage_used_bytes 0.0" in client.get("/metrics").text)


def test_both_kinds_of_backup_restore_results_keys_and_open_jobs(tmp_path):
    snapshot, running = tmp_path / "snapshot/data", tmp_path / "running/data"
    with running_service(tmp_path / "original", LEASE_S=2) as original:
        clinic = original.new_clinic()
        ended = clinic.analyse(panoramic_dicom())
        pool = psutil.Process(original.pid("panoramic"))
        pool.suspend()
        queued = clinic.submit(panoramic_dicom(2.4)).json()["id"]

        for command, data_dir in (("backup", original.data_dir), ("restore", running)):
            words = [*MANDISCAN, command, "--data-dir", data_dir, tmp_path / "backup"]
            subprocess.run(words, env=environment(), check=True)

        parts = psutil.Process(original.process.pid).children(recursive=True)
        for part in parts:  # as an atomic snapshot of the volume would see it
            part.send_signal(signal.SIGSTOP)
        shutil.copytree(original.data_dir, snapshot, ignore=shutil.ignore_patterns("socket"))
        original.process.kill()
    shutil.rmtree(original.data_dir)

    for backup in (snapshot, running):
        with running_service(backup.parent) as restored:
            clinic.client().base_url = restored.url
            assert clinic.ended(ended["id"]) == ended
            assert clinic.client().get(f"/v1/analyses/{ended['id']}/overlay.png").status_code == 200
            assert clinic.ended(queued)["result"]["diagnosis"]["refer"]
