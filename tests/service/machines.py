"""Two APIs and two workers, each on a host of its own, that share only Redis and S3.

test_machines.py runs this in a new network namespace, which is the hosts' switch and reaches nothing else.
"""

import http.client
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from mandiscan.backend import keyspace, metrics
from mandiscan.backend.store import Store
from mandiscan.cases import records
from mandiscan.runtime.settings import MB, Settings
from mandiscan_cli.private_redis import DURABLE
from tests.support.parts import Part
from tests.support.service import (
    MANDISCAN,
    POISONED,
    Clinic,
    environment,
    is_ready,
    panoramic_dicom,
    scan_files,
    wait_for,
)

HUB = "10.77.0.1"
CONNECTIONS = {"REDIS_URL": f"redis://{HUB}:6379", "STORAGE_URL": "s3://studies/mandiscan"}
AWS = {
    "AWS_ENDPOINT_URL": f"http://{HUB}:8333",
    "AWS_ACCESS_KEY_ID": "test-access",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def ip(words, inside=()):
    subprocess.run([*inside, "ip", *words.split()], check=True)


def host(stack, folder, name, number, command):
    """Run a command on a new host, with a folder of its own."""
    (home := folder / name).mkdir()
    holder = stack.enter_context(Part(["unshare", "--net", "sleep", "600"], os.environ, home / "host.log"))
    namespace = Path(f"/proc/{holder.process.pid}/ns/net")
    wait_for(lambda: namespace.readlink() != Path("/proc/self/ns/net").readlink())
    inside = ["nsenter", f"--net={namespace}"]
    ip(f"link add {name} type veth peer name eth0 netns {holder.process.pid}")
    ip(f"link set {name} master switch up")
    ip(f"address add 10.77.0.{number}/24 dev eth0", inside)
    ip("link set eth0 up", inside)
    env = environment(**CONNECTIONS, HOST=f"10.77.0.{number}", WORKERS=1, LEASE_S=3, UPLOAD_IDLE_S=2)
    return stack.enter_context(Part([*inside, *command], env | {"TMPDIR": str(home)}, home / "part.log"))


def seaweed(folder):
    (folder / "s3").mkdir()
    secret = {"accessKey": AWS["AWS_ACCESS_KEY_ID"], "secretKey": AWS["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "test", "credentials": [secret], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [f"-ip={HUB}", "-dir=s3", "-master.telemetry=false", "-master.volumeSizeLimitMB=100"]
    options += ["-volume.max=20", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock"]
    return Part(["weed", "server", *options, "-filer.localSocket=filer.sock"], os.environ, folder / "s3.log")


def make_bucket(s3):
    with suppress(Exception):
        s3.makedirs("studies", exist_ok=True)
        # SeaweedFS takes small files for some seconds before it takes one in blocks.
        with s3.open("studies/probe", "wb", block_size=5 * MB) as probe:
            probe.write(bytes(12 * MB))
        s3.rm_file("studies/probe")
        return True
    return False


def cut_off_a_worker_in_mid_job(store, first, second, workers):
    id = first.submit(*scan_files(), reference="until go").json()["id"]
    wait_for(
        lambda: (
            second.client().get(f"/v1/analyses/{id}").json()["progress"] == {"stage": "reading", "share": 0.5}
        )
    )
    victim, survivor = sorted(
        workers, key=lambda worker: not list(worker.log.parent.glob("mandiscan-scratch-*"))
    )
    ip(f"link set {victim.log.parent.name} down")
    for worker in workers:
        (worker.log.parent / "go").touch()
    analysis = second.ended(id)
    assert (analysis["status"], records.read(store, id).attempts) == ("succeeded", 2), analysis

    ip(f"link set {victim.log.parent.name} up")
    wait_for(lambda: victim.events("attempt abandoned"))
    assert first.ended(id) == analysis
    assert store.redis.hget(keyspace.OUTCOME_COUNTS, "cbct succeeded") == "1"
    survivor.kill()
    assert first.client().get(f"/v1/analyses/{id}/overlay.png").content.startswith(b"\x89PNG")
    assert first.analyse(panoramic_dicom())["status"] == "succeeded"


def kill_an_api_in_mid_upload(s3, clinic, api):
    def unfinished():
        return s3.call_s3("list_multipart_uploads", Bucket="studies", Prefix="mandiscan/").get("Uploads")

    connection = http.client.HTTPConnection(clinic.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {clinic.key()}", "Content-Length": 99 * MB}
    connection.request("POST", "/v1/analyses", bytes(30 * MB), headers)
    wait_for(unfinished)
    api.kill()
    wait_for(lambda: not unfinished(), 60)


def back_up_and_restore(store, folder, id):
    """From S3 into a folder, and from there into another prefix and database."""
    elsewhere = {"REDIS_URL": f"{CONNECTIONS['REDIS_URL']}/1", "STORAGE_URL": "s3://studies/restored"}
    for command, connections in (("backup", CONNECTIONS), ("restore", elsewhere)):
        subprocess.run(
            [*MANDISCAN, command, folder / "copies/first"], env=environment(**connections), check=True
        )
    copy = Store(Settings(**{name.lower(): value for name, value in elsewhere.items()}))
    assert records.read(copy, id) == records.read(store, id)
    name = records.read(copy, id).files[0].name
    assert copy.storage.get(name) == store.storage.get(name) is not None


def main(stack, folder):
    os.environ.update(AWS)
    for words in (
        "link set lo up",
        "link add switch type bridge",
        f"address add {HUB}/24 dev switch",
        "link set switch up",
    ):
        ip(words)
    s3_server = stack.enter_context(seaweed(folder))
    redis = ["redis-server", "--bind", HUB, "--protected-mode", "no", *DURABLE]
    stack.enter_context(Part(redis, os.environ, folder / "redis.log"))
    apis = [host(stack, folder, f"api{number}", number, [*MANDISCAN, "api"]) for number in (2, 3)]
    workers = [host(stack, folder, f"worker{number}", number, [*POISONED, "worker"]) for number in (4, 5)]
    store = Store(Settings(**{name.lower(): value for name, value in CONNECTIONS.items()}))
    s3 = store.storage.s3
    wait_for(lambda: make_bucket(s3))
    first, second = Clinic("http://10.77.0.2:8000", store), Clinic("http://10.77.0.3:8000", store)
    second.name = first.name
    wait_for(lambda: is_ready(first.url) and is_ready(second.url) and len(metrics.workers_alive(store)) == 2)

    # Padded past two of S3's blocks.
    analysis = second.ended(first.submit(panoramic_dicom(2.4) + bytes(20 * MB)).json()["id"])
    assert analysis["result"]["diagnosis"]["refer"], analysis
    assert second.client().get(f"/v1/analyses/{analysis['id']}/report.pdf").content.startswith(b"%PDF")
    cut_off_a_worker_in_mid_job(store, first, second, workers)
    kill_an_api_in_mid_upload(s3, second, apis[1])

    back_up_and_restore(store, folder, analysis["id"])

    # At once, with no wait for the sweeper.
    deleted = records.read(store, analysis["id"])
    its_files = [f"studies/mandiscan/v1/{name}" for name in (deleted.files[0].name, deleted.reports_folder)]
    assert all(map(s3.find, its_files))
    first.client().delete(f"/v1/analyses/{deleted.id}").raise_for_status()
    assert not any(map(s3.find, its_files))
    for item in first.client().get("/v1/analyses").json()["items"]:
        first.client().delete(f"/v1/analyses/{item['id']}").raise_for_status()
    wait_for(lambda: not s3.find("studies/mandiscan/"), 30)
    assert not list(folder.glob("*/mandiscan-*")), "a host kept files on its own disk"

    s3_server.kill()
    started = time.monotonic()
    refused = first.submit(panoramic_dicom())
    assert (refused.status_code, refused.json()["code"]) == (503, "storage_unavailable")
    print(f"With S3 down, an upload was refused in {time.monotonic() - started:.1f} s.")


if __name__ == "__main__":
    with ExitStack() as parts:
        main(parts, Path(sys.argv[1]))
