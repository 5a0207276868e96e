"""Keeps studies flowing in by REST, STOW-RS and C-STORE while parts are killed, frozen or left without disk.

unshare --map-root-user --mount python -m benchmarks.faults [--jobs 1000] [--faults 56]

Redis and the files share a small tmpfs, which only this mount namespace sees. Exits 1 if a promise is broken.
"""

import io
import itertools
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import httpx
import psutil
import pydicom
from pydicom.uid import generate_uid
from pynetdicom import AE

from mandiscan import analyse
from mandiscan.backend import keyspace, metrics
from mandiscan.backend.store import Store
from mandiscan.jobs import queues
from mandiscan.runtime.settings import MB, Settings
from mandiscan_cli.private_redis import DURABLE
from tests.support.parts import Part
from tests.support.service import MANDISCAN, environment, free_port, is_ready, panoramic_dicom, wait_for

KEY = "fault-benchmark-key"
RESUME_TARGET_S = 15
BURST = 9  # sent before each fault, so that it strikes in mid-job and in mid-upload
STEADY_GAP_S = 1


class Site:
    """Redis, an API, a DICOM listener and two workers."""

    def __init__(self, folder, disk, lease_s):
        self.disk, self.lease_s = disk, lease_s
        redis_port, port, self.dicom_port = free_port(), free_port(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        settings = {"REDIS_URL": f"redis://127.0.0.1:{redis_port}", "STORAGE_URL": str(disk / "files")}
        self.store = Store(Settings(**{name.lower(): value for name, value in settings.items()}))
        settings |= {"PORT": port, "DICOM_PORT": self.dicom_port, "DICOM_CALLERS": "BENCH@127.0.0.1"}
        env = environment(
            **settings, API_KEY=KEY, WORKERS=1, LEASE_S=lease_s, UPLOAD_IDLE_S=3, MIN_FREE_MB=16
        )
        commands = {
            "redis": ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--dir", disk, *DURABLE],
            "api": [*MANDISCAN, "api"],
            "dicom": [*MANDISCAN, "dicom"],
            "worker-1": [*MANDISCAN, "worker"],
            "worker-2": [*MANDISCAN, "worker"],
        }
        self.parts = {name: Part(command, env, folder / f"{name}.log") for name, command in commands.items()}
        self.workers = [self.parts["worker-1"], self.parts["worker-2"]]

    def wait_until_back(self):
        """Start what has died, as a container runtime would, and wait for it to say that it is ready."""
        for part in self.parts.values():
            if part.process.poll() is not None:
                part.start()
        wait_for(self.store.answers)
        pids = {str(worker.process.pid) for worker in self.workers}
        wait_for(lambda: pids <= {name.rpartition(":")[2] for name in metrics.workers_alive(self.store)})
        wait_for(lambda: is_ready(self.url))

    def running_jobs(self):
        return self.store.redis.zcard("due:lease")

    def kill(self, *names):
        for name in names:
            self.parts[name].signal(signal.SIGKILL)
        for name in names:
            self.parts[name].kill()

    def kill_children(self):
        for worker in self.workers:
            for child in worker.pool("panoramic").children():
                with suppress(psutil.NoSuchProcess):
                    child.kill()

    def freeze_worker(self):
        self.workers[0].signal(signal.SIGSTOP)
        time.sleep(self.lease_s + 2)  # until its job has gone to the other, so that it wakes as a stale owner
        self.workers[0].signal(signal.SIGCONT)

    def fill_disk(self):
        def resize(size_bytes):
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", f"remount,size={size_bytes}", "tmpfs", self.disk], check=True
            )

        total, used, _ = shutil.disk_usage(self.disk)
        resize(used + 64 * MB)  # so that filling it is quick
        filler = self.disk / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while file.write(bytes(MB)):
                pass
        time.sleep(3)
        filler.unlink()
        resize(total)

    def faults(self):
        return {
            "kill a worker's child": self.kill_children,
            "kill a worker": lambda: self.kill("worker-2"),
            "kill the API and the listener": lambda: self.kill("api", "dicom"),
            "kill Redis": lambda: self.kill("redis"),
            "kill everything": lambda: self.kill(*self.parts),
            "freeze a worker": self.freeze_worker,
            "fill the disk": self.fill_disk,
        }


class Traffic:
    """Each study has a patient ID of its own, and is sent again until it is accepted, as a PACS would."""

    def __init__(self, site):
        self.site = site
        self.images = [panoramic_dicom(2.2 + 0.6 * seed, seed, 0.2) for seed in range(4)]
        self.widths_mm = [analyse(image).mcw.mm for image in self.images]
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=site.url, headers=headers, timeout=30, trust_env=False)
        self.numbers, self.outbox = itertools.count(), queue.Queue()
        self.sent, self.answers = [], Counter()
        self.stopping = threading.Event()
        for work in (self._trickle, *[self._send_all] * 3):
            threading.Thread(target=work, daemon=True).start()

    def add(self, count):
        for number in itertools.islice(self.numbers, count):
            self.sent.append(number)
            self.outbox.put(number)

    def _trickle(self):
        while not self.stopping.wait(STEADY_GAP_S):
            self.add(1)

    def _send_all(self):
        while True:
            number = self.outbox.get()
            dataset = pydicom.dcmread(io.BytesIO(self.images[number % len(self.images)]))
            dataset.PatientID = f"P{number}"
            dataset.StudyInstanceUID, dataset.SeriesInstanceUID = generate_uid(), generate_uid()
            dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()
            send = (self._rest, self._stow, self._cstore)[number % 3]
            while True:
                answer = "no answer"
                with suppress(httpx.TransportError, RuntimeError):
                    answer = send(dataset)
                self.answers[answer] += 1
                if answer in ("REST 202", "STOW-RS 200", "C-STORE 0000"):
                    break
                time.sleep(0.3)
            self.outbox.task_done()

    def _post(self, path, dataset):
        dataset.save_as(file := io.BytesIO())
        headers = {"Content-Type": "application/dicom", "Idempotency-Key": dataset.PatientID}
        return self.http.post(path, content=file.getvalue(), headers=headers).status_code

    def _rest(self, dataset):
        return f"REST {self._post('/v1/analyses', dataset)}"

    def _stow(self, dataset):
        return f"STOW-RS {self._post('/dicomweb/studies', dataset)}"

    def _cstore(self, dataset):
        caller = AE("BENCH")
        caller.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
        association = caller.associate("127.0.0.1", self.site.dicom_port, ae_title="MANDISCAN")
        status = association.send_c_store(dataset).get("Status")
        association.release()
        return "no answer" if status is None else f"C-STORE {status:04X}"

    def analyses(self, **filters):
        page = {"next": None}
        while True:
            cursor = {"cursor": page["next"]} if page["next"] else {}
            page = self.http.get("/v1/analyses", params=filters | cursor).raise_for_status().json()
            yield from page["items"]
            if not page["next"]:
                return

    def wait_until_ended(self, numbers):
        def ended(number):
            with suppress(httpx.HTTPError):
                return any(analysis["ended_at"] for analysis in self.analyses(patient_id=f"P{number}"))
            return False

        for number in numbers:
            wait_for(lambda number=number: ended(number))


def strike(site, traffic, fault, since):
    """Seconds until every study sent so far has ended: from the parts being back, and from the fault."""
    traffic.add(BURST)
    give_up = time.monotonic() + 1
    while site.running_jobs() < len(site.workers) and time.monotonic() < give_up:
        time.sleep(0.002)
    struck = time.monotonic()
    fault()
    site.wait_until_back()
    back = time.monotonic()
    traffic.add(1)
    traffic.wait_until_ended(traffic.sent[since:])
    return time.monotonic() - back, time.monotonic() - struck


def broken_promises(site, traffic):
    analyses = list(traffic.analyses(limit=200))
    by_patient = Counter(analysis["patient"]["id"] for analysis in analyses)
    expected_mm = {f"P{number}": traffic.widths_mm[number % len(traffic.images)] for number in traffic.sent}
    endings = sum(map(int, site.store.redis.hvals(keyspace.OUTCOME_COUNTS)))

    def stray_files():
        return sum(path.is_file() for path in (site.disk / "files").rglob("*")) - len(analyses)

    with suppress(AssertionError):
        wait_for(lambda: not stray_files(), 30)
    return {
        "lost": sum(patient not in by_patient for patient in expected_mm),
        "analysed twice": sum(count > 1 for count in by_patient.values()),
        "not ended exactly once": abs(endings - len(analyses)) + queues.depth(site.store),
        "failed": sum(not analysis["result"] for analysis in analyses),
        "wrong width": sum(
            bool(analysis["result"])
            and analysis["result"]["mcw"]["mm"] != expected_mm[analysis["patient"]["id"]]
            for analysis in analyses
        ),
        "stray files": abs(stray_files()),
        "answers of 500": sum(count for answer, count in traffic.answers.items() if answer.endswith(" 500")),
    }


@contextmanager
def small_disk(place, size_mb):
    place.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", place], check=True)
    try:
        yield place
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


@click.command(help=__doc__)
@click.option("--jobs", default=1000, help="At least this many studies.")
@click.option("--faults", default=56, help="The seven kinds are taken in turn.")
@click.option("--lease-s", default=Settings.model_fields["lease_s"].default, type=float)
@click.option("--logs", type=click.Path(path_type=Path), help="Keep the parts' logs in this folder.")
def main(jobs, faults, lease_s, logs):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disk = stack.enter_context(small_disk(folder / "disk", 400 + jobs + 40 * faults))
        site = Site(logs or folder, disk, lease_s)
        for part in site.parts.values():
            stack.enter_context(part)
        site.wait_until_back()
        traffic = Traffic(site)

        resumed_s, since = defaultdict(list), 0
        for name, fault in itertools.islice(itertools.cycle(site.faults().items()), faults):
            sent_before = len(traffic.sent)
            resumed_s[name].append(strike(site, traffic, fault, since))
            since = sent_before
        traffic.stopping.set()
        traffic.add(max(jobs - len(traffic.sent), 0))
        traffic.wait_until_ended(traffic.sent[since:])
        traffic.outbox.join()

        broken = broken_promises(site, traffic)
        print(
            f"{len(traffic.sent)} studies, {faults} faults. Answers: {dict(sorted(traffic.answers.items()))}"
        )
        for event in ("lease lost", "message lost; sent again", "attempt abandoned"):
            print(f"{event}: {sum(len(worker.events(event)) for worker in site.workers)}")
        print(
            f"Worst seconds to catch up, from the parts being back (target {RESUME_TARGET_S}) and the fault:"
        )
        for name, times in resumed_s.items():
            from_back, from_fault = map(max, zip(*times, strict=True))
            print(f"  {name:32}{len(times):3} times {from_back:6.1f} {from_fault:6.1f}")
        print("Broken promises: " + ", ".join(f"{name} {count}" for name, count in broken.items()))
    raise SystemExit(any(broken.values()))


if __name__ == "__main__":
    main()
