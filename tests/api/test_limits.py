"""An API with tight limits and no worker, so that what it accepts stays queued."""

import http.client
import signal
import socket
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import psutil
import pytest

from mandiscan.cases import retention, search
from mandiscan.cases.search import Search
from mandiscan.pacs.hooks import on_change
from mandiscan.runtime.settings import MB, Settings
from mandiscan_cli.private_redis import connected
from tests.support.parts import Part
from tests.support.service import MANDISCAN, Clinic, environment, free_port, wait_for

LIMITS = {"MAX_UPLOAD_MB": 300, "MAX_FILES": 5, "MAX_QUEUE": 3, "UPLOAD_IDLE_S": 2, "REQUESTS_PER_S": 4}
ORIGIN = "https://clinic.example"


def start_api(store, command=MANDISCAN, **settings):
    port = free_port()
    env = environment(DATA_DIR=store.settings.data_dir, PORT=port, **settings)
    api = Part([*command, "api"], env, store.settings.data_dir / f"api-{port}.log").start()
    api.url = f"http://127.0.0.1:{port}"
    wait_for(lambda: is_alive(api.url))
    return api


def is_alive(url):
    try:
        return httpx.get(f"{url}/healthz", verify=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with connected(Settings(data_dir=tmp_path_factory.mktemp("limits"))) as private:
        yield private


@pytest.fixture(scope="module")
def api(store):
    api = start_api(store, CORS_ORIGINS=f"{ORIGIN}/, https://other.example", **LIMITS)
    yield api
    api.kill()


@pytest.fixture
def clinic(api, store):
    clinic = Clinic(api.url, store)
    yield clinic
    for id in search.find(store, clinic.name, Search())[0]:
        retention.delete(store, id, "test", on_change)
    wait_for(lambda: not uploads(store), 20)


def uploads(store):
    return list((store.settings.data_dir / "files").glob("*/uploads/*"))


def begin_upload(clinic, length):
    connection = http.client.HTTPConnection(clinic.url.removeprefix("http://"), timeout=60)
    connection.request(
        "POST", "/v1/analyses", None, {"Authorization": f"Bearer {clinic.key()}", "Content-Length": length}
    )
    return connection


def problem(response):
    return response.status_code, response.json()["code"], "retry-after" in response.headers


def test_a_stated_size_past_the_limit_is_refused_unread(clinic):
    assert begin_upload(clinic, 301 * MB).getresponse().status == 413


def test_a_stream_past_the_limit_is_refused_in_little_memory(api, clinic):
    process, sizes = psutil.Process(api.process.pid), []

    def megabytes():
        for _ in range(302):
            sizes.append(process.memory_info().rss)
            yield bytes(MB)

    response = clinic.client().post("/v1/analyses", content=megabytes())
    assert problem(response) == (413, "upload_too_large", False)
    assert max(sizes) - sizes[0] < 50 * MB


def test_a_json_body_has_a_cap_of_its_own(clinic):
    response = clinic.client().post(
        "/v1/units", content=bytes(17 * MB), headers={"Content-Type": "application/json"}
    )
    assert problem(response) == (413, "body_too_large", False)


def test_too_many_files_are_refused(clinic):
    assert clinic.submit(*[b"slice"] * 5).status_code == 202
    assert problem(clinic.submit(*[b"slice"] * 6)) == (413, "too_many_parts", False)


def test_a_full_queue_asks_its_own_clinic_alone_for_a_retry(clinic):
    assert [clinic.submit(b"image").status_code for _ in range(3)] == [202] * 3
    assert problem(clinic.submit(b"image")) == (503, "queue_full", True)
    other = Clinic(clinic.url, clinic.store)
    assert other.client().delete(other.submit(b"image").headers["location"]).status_code == 204
    metrics = clinic.client().get("/metrics").text
    assert 'mandiscan_queue_depth{queue="panoramic"} 3.0' in metrics
    assert 'mandiscan_oldest_waiting_seconds{queue="panoramic"} 0.0\n' not in metrics


def test_a_dropped_upload_is_cleaned_up(clinic, store):
    connection = begin_upload(clinic, 9 * MB)
    connection.send(bytes(3 * MB))
    wait_for(lambda: uploads(store))
    connection.sock.shutdown(socket.SHUT_RDWR)
    wait_for(lambda: not uploads(store))
    assert clinic.client().get("/v1/analyses").json()["items"] == []


def test_a_stalled_upload_is_cut_off(clinic):
    connection = begin_upload(clinic, 100)
    connection.send(b"the start")
    assert connection.getresponse().status == 408


def test_waiting_ends_with_the_time_or_with_a_deletion(clinic):
    accepted = clinic.submit(b"image", wait=0.1)
    assert (accepted.status_code, accepted.json()["status"]) == (202, "queued")
    address = accepted.headers["location"]
    assert problem(clinic.client().get(f"{address}/overlay.png")) == (409, "not_ended", False)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(clinic.client().get, f"{address}?wait=100")
        clinic.client().delete(address)
        assert waiting.result().status_code == 404


def test_with_no_worker_the_api_is_alive_but_not_ready(api):
    assert problem(httpx.get(f"{api.url}/readyz")) == (503, "no_worker", True)


def test_each_key_has_its_own_rate_limit(clinic):
    answers = [clinic.client().get("/v1/me") for _ in range(120)]
    assert all(answer.is_success for answer in answers[:40])
    assert (429, "rate_limited", True) in [problem(answer) for answer in answers if answer.is_error]
    assert clinic.client("read").get("/v1/me").is_success


def test_only_configured_origins_are_allowed(api, clinic):
    asks = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,idempotency-key",
    }
    for origin, allowed in ((ORIGIN, ORIGIN), ("https://stranger.example", None)):
        preflight = httpx.options(f"{api.url}/v1/analyses", headers=asks | {"Origin": origin})
        assert preflight.headers.get("access-control-allow-origin") == allowed
    assert (
        "Location"
        in clinic.submit(b"image", headers={"Origin": ORIGIN}).headers["access-control-expose-headers"]
    )


def test_with_redis_full_uploads_are_refused_but_reads_and_deletions_work(clinic, store):
    address = clinic.submit(b"image").headers["location"]
    store.redis.config_set("maxmemory", 1)
    try:
        assert problem(clinic.submit(b"image")) == (507, "storage_full", True)
        assert clinic.client().get(address).status_code == 200
        assert len(clinic.client().get("/v1/analyses").json()["items"]) == 1
        assert clinic.client().delete(address).status_code == 204
        assert (clinic.client().get(address).status_code, uploads(store)) == (404, [])
        assert clinic.client().get("/v1/audit").json()["items"][0]["action"] == "deleted"
    finally:
        store.redis.config_set("maxmemory", 0)


def test_with_redis_frozen_an_upload_is_not_accepted(clinic, store):
    clinic.key()
    redis = psutil.Process(store.redis.info()["process_id"])
    redis.send_signal(signal.SIGSTOP)
    try:
        assert problem(clinic.submit(b"image")) == (503, "redis_unavailable", True)
    finally:
        redis.send_signal(signal.SIGCONT)
    assert clinic.submit(b"image").status_code == 202


@pytest.mark.parametrize(
    ("settings", "status", "code"),
    [
        ({"MIN_FREE_MB": 10**12}, 507, "storage_full"),
        ({"STORAGE_URL": f"{__file__}/is-no-folder"}, 503, "storage_unavailable"),
        ({"REDIS_URL": f"unix://{__file__}/is-no-socket"}, 503, "redis_unavailable"),
    ],
)
def test_with_no_room_no_storage_or_no_redis_an_upload_is_not_accepted(store, settings, status, code):
    api = start_api(store, **settings)
    try:
        assert problem(Clinic(api.url, store).submit(b"image")) == (status, code, True)
    finally:
        api.kill()


def connect(api, opening=b""):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(api.url).port), timeout=30)
    connection.sendall(opening)
    return connection


def until_closed(connection):
    heard = b""
    with connection, suppress(ConnectionResetError):
        while piece := connection.recv(MB):
            heard += piece
    return heard


def json_head(length, more=""):
    head = f"POST /v1/analyses/any/reanalyses HTTP/1.1\r\nContent-Type: application/json\r\n{more}"
    return f"{head}Content-Length: {length}\r\n\r\n".encode()


@pytest.mark.parametrize(("length", "status"), [(16 * MB, b"413"), (MB // 2, b"401")])
def test_a_json_body_without_a_key_is_refused_unread(api, length, status):
    with connect(api, json_head(length)) as connection:
        assert connection.recv(MB).split()[1] == status


@pytest.mark.parametrize("opening", [b"GET /", b"GET /healthz HTTP/1.1\r\nLong: "])
def test_a_long_head_is_refused_before_it_ends(api, opening):
    assert until_closed(connect(api, opening.ljust(64 * 1024, b"x"))).startswith(b"HTTP/1.1 431")


def test_endless_trailers_end_the_connection(api):
    connection = connect(api, b"POST /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nLong: ")
    with connection, pytest.raises(ConnectionError):
        connection.sendall(b"x" * 50 * MB)


def test_silent_stalled_and_dripping_connections_are_closed(api):
    openings = [b"", b"GET /healthz HTTP/1.1\r\nSlow: ", json_head(4000), json_head(MB // 2)]
    silent = [connect(api, opening) for opening in openings]

    def drip(opening):
        with connect(api, opening) as connection, suppress(ConnectionError):
            for _ in range(300):
                connection.sendall(b" ")
                time.sleep(0.1)
            return "still open"
        return "closed"

    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(drip, openings[1:])) == {"closed"}
    assert [until_closed(one)[9:12] for one in silent] == [b"", b"", b"408", b"401"]


def test_a_crowd_without_keys_displaces_neither_an_upload_nor_a_newcomer(store):
    api = start_api(store, ["sh", "-c", 'ulimit -n 150 && exec "$@"', "sh", *MANDISCAN])
    try:
        clinic = Clinic(api.url, store)
        upload = begin_upload(clinic, 5)
        wait_for(lambda: uploads(store))
        crowd = [connect(api) for _ in range(200)]
        assert is_alive(api.url)
        assert psutil.Process(api.process.pid).num_fds() < 100
        upload.send(b"image")
        accepted = upload.getresponse()
        assert accepted.status == 202
        clinic.client().delete(accepted.headers["location"])
        for connection in crowd:
            connection.close()
    finally:
        api.kill()


def test_a_compressed_body_is_held_to_the_limit_once_inflated(clinic):
    packer = zlib.compressobj(1, wbits=31)
    body = b"".join(packer.compress(bytes(MB)) for _ in range(301)) + packer.flush()
    post = partial(clinic.client().post, "/v1/analyses", headers={"Content-Encoding": "gzip"})
    assert problem(post(content=body)) == (413, "upload_too_large", False)
    assert problem(post(content=body[:100])) == (400, "truncated_body", False)
    assert problem(post(content=b"plain bytes")) == (400, "bad_request", False)
