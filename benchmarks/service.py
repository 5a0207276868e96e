"""The service's speed and memory, through HTTP, against a real `mandiscan serve`.

python -m benchmarks.service [--image PANORAMIC.png] [latency burst backlog stream parts listing memory]
"""

import http.client
import json
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import cv2
import numpy as np
import psutil

from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.runtime.settings import MB
from tests.support.crowd import store_analyses
from tests.support.service import panoramic_dicom, running_service


class Client:
    """One kept-alive connection. The client shares the cores, so it must cost as little as it can."""

    def __init__(self, clinic):
        self.connection = http.client.HTTPConnection(clinic.url.removeprefix("http://"))
        self.headers = {"Authorization": f"Bearer {clinic.key()}"}

    def ask(self, method, path, body=None, headers=None):
        self.connection.request(method, path, body, self.headers | (headers or {}))
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status < 300, answer
        return answer

    def submit(self, body, headers=None):
        return json.loads(self.ask("POST", "/v1/analyses", body, headers))["id"]

    def result(self, id):
        return json.loads(self.ask("GET", f"/v1/analyses/{id}?wait=300"))


def times_ms(action, repeats):
    def once():
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return [once() for _ in range(repeats)]


def decode_ms(image):
    encoded = np.frombuffer(image, np.uint8)
    return statistics.median(times_ms(lambda: cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED), 20))


def cpu_ms(service):
    def spent(process):
        return 1000 * sum(process.cpu_times()[:2])

    parts = {name: psutil.Process(service.pid(name)) for name in ("api", "redis", "panoramic", "sweeper")}
    analysis = sum(map(spent, parts["panoramic"].children()))
    return {name: spent(process) for name, process in parts.items()} | {"analysis": analysis}


def latency(service, image):
    client = Client(service.new_clinic())

    def analyse():
        assert client.result(client.submit(image))["status"] == "succeeded"

    first, *rest = times_ms(analyse, 41)
    median, decode = statistics.median(rest), decode_ms(image)
    print(f"Upload to polled result: median {median:.0f} ms, first job {first:.0f} ms")
    print(f"  {median / decode:.1f} bare decodes of {decode:.0f} ms (target 2.5)")


def burst(service, image, jobs=200):
    clinic = service.new_clinic()
    clients = [Client(clinic) for _ in range(4)]

    def send(client):
        ids = [client.submit(image) for _ in range(jobs // len(clients))]
        assert all(client.result(id)["status"] == "succeeded" for id in ids)

    before, started = cpu_ms(service), time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(send, clients))
    each_ms = 1000 * (time.perf_counter() - started) / jobs
    spent = ", ".join(f"{name} {(ms - before[name]) / jobs:.1f}" for name, ms in cpu_ms(service).items())
    print(f"Burst of {jobs}: {1000 / each_ms:.1f} a second, one in {each_ms / decode_ms(image):.2f} decodes")
    print(f"  (target 1.3); CPU ms for each: {spent}")


def backlog(service, image):
    for jobs in (100, 1000):
        burst(service, image, jobs)


def stream(service, image, size_mb=1024):
    clinic = service.new_clinic()
    poller, api = Client(clinic), psutil.Process(service.pid("api"))
    id = poller.result(poller.submit(image))["id"]
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="scan"\r\n\r\n'
    body = [head, *[np.random.default_rng(0).bytes(MB)] * size_mb, b"\r\n--b--\r\n"]
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": sum(map(len, body))}
    upload = threading.Thread(target=Client(clinic).submit, args=(body, headers))
    polls_ms, memory = [], [api.memory_info().rss]
    started = time.perf_counter()
    upload.start()
    while upload.is_alive():
        polls_ms += times_ms(lambda: poller.ask("GET", f"/v1/analyses/{id}"), 1)
        memory.append(api.memory_info().rss)
        time.sleep(0.005)
    print(f"{size_mb} MB upload: {time.perf_counter() - started:.1f} s")
    print(f"  p99 of {len(polls_ms)} polls {np.percentile(polls_ms, 99):.1f} ms (target 50)")
    print(f"  the API grew by {(max(memory) - memory[0]) / MB:.0f} MB (target 100)")


def parts(service, _):
    client = Client(service.new_clinic())
    part = (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="s"\r\n\r\n' + bytes(50_000) + b"\r\n"
    )
    for count in (300, 3000):
        started = time.perf_counter()
        client.submit([part * count, b"--b--"], {"Content-Type": "multipart/form-data; boundary=b"})
        print(f"{count} parts of 50 kB, safe on disk: {time.perf_counter() - started:.2f} s")


def listing(service, image):
    clinic = service.new_clinic()
    client = Client(clinic)
    id = client.result(client.submit(image))["id"]
    queries = {
        "poll": f"/v1/analyses/{id}",
        "newest": "/v1/analyses?limit=10",
        "patient": "/v1/analyses?patient_id=P7",
        "name": "/v1/analyses?limit=10&q=ann",
        "dates": "/v1/analyses?limit=10&date_from=2020-01-03&date_to=2020-03-20",
        "referred, name, dates": "/v1/analyses?limit=3&refer=true&q=ann&date_from=2020-01-03",
    }
    empty = service.store.redis.info("memory")["used_memory"]
    for numbers in (range(100), range(100, 100_000)):
        store_analyses(service.store, clinic.name, numbers, like=id)
        client.connection.close()  # it has been idle for minutes
        medians = {
            name: statistics.median(times_ms(lambda path=path: client.ask("GET", path), 100))
            for name, path in queries.items()
        }
        print(
            f"{numbers.stop} analyses, ms: " + "; ".join(f"{name} {ms:.1f}" for name, ms in medians.items())
        )
    used = service.store.redis.info("memory")["used_memory"] - empty
    print(f"  Redis holds {used / numbers.stop / 1000:.1f} kB for each")


def memory(service, _, jobs=2000):
    client, pool = Client(service.new_clinic()), psutil.Process(service.pid("panoramic"))
    images = [panoramic_dicom(2 + seed / 2, seed, 0.16) for seed in range(5)]
    for done in range(100, jobs + 1, 100):
        for id in [client.submit(images[number % len(images)]) for number in range(100)]:
            assert client.result(id)["status"] == "succeeded"
        if done in (100, jobs // 2, jobs):
            sizes = [round(process.memory_info().rss / MB) for process in (pool, *pool.children())]
            print(f"After {done} jobs, MB resident in the pool and its processes: {sizes}")


MEASURES = {
    measure.__name__: measure for measure in (latency, burst, backlog, stream, parts, listing, memory)
}


@click.command(help=__doc__)
@click.option("--image", type=click.File("rb"), help="A panoramic PNG. A phantom by default.")
@click.argument("measures", nargs=-1, type=click.Choice(list(MEASURES)))
def main(image, measures):
    cv2.setNumThreads(0)
    png = image.read() if image else cv2.imencode(".png", draw_panoramic().pixels)[1].tobytes()
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder)) as service:
        for name in measures or MEASURES:
            MEASURES[name](service, png)


if __name__ == "__main__":
    main()
