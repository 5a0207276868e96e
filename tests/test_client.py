import http.server
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from pydantic import ValidationError

from mandiscan import Refusal, analyse
from mandiscan.client import Client, ServiceError
from tests.support.servers import http_server
from tests.support.service import free_port, panoramic_dicom


@pytest.fixture
def client(clinic):
    with Client(clinic.url, clinic.key()) as connected:
        yield connected


@contextmanager
def unreliable_proxy(url, faults):
    """Passes uploads on. For each fault in turn it answers 503 itself, or loses the service's answer.

    To a poll it repeats its last answer.
    """
    seen, answers = [], []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            seen.append(self.headers["Idempotency-Key"])
            fault = faults.pop(0) if faults else None
            if fault == "busy":
                answer = httpx.Response(503, content=b"<html>")
            else:
                headers = {
                    name: self.headers[name] for name in ("Authorization", "Content-Type", "Idempotency-Key")
                }
                answer = httpx.post(url + self.path, content=body, headers=headers, timeout=120)
            if fault != "lost":
                answers.append(answer)
                self.do_GET()

        def do_GET(self):
            self.send_response(answers[-1].status_code)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(answers[-1].content)

    with http_server(Handler) as address:
        yield address, seen


def test_submit_wait_download_and_delete(client):
    options = {"age": 71, "antiresorptive": False, "mm_per_px": "0,12"}
    analysis = client.wait(client.submit(panoramic_dicom(), **options).id)
    assert analysis.result.mcw == analyse(panoramic_dicom(), **options).mcw
    assert (analysis.patient.age, analysis.patient.antiresorptive) == (71, False)
    assert client.download(analysis.id, "overlay.png").startswith(b"\x89PNG")
    client.delete(analysis.id)
    with pytest.raises(ServiceError) as caught:
        client.get(analysis.id)
    assert caught.value.status == 404


def test_a_refused_image_is_an_analysis_with_an_error(client):
    analysis = client.wait(client.submit(b"%PDF-1.7", roi_left=(1, 2, 30, 40)).id)
    assert (analysis.status, analysis.error.code) == ("failed", "unsupported_format")
    assert analysis.options.roi_left == (1, 2, 30, 40)


def test_list_follows_the_pages(client):
    ids = [client.submit(b"x", reference="odd" if number % 2 else "even").id for number in range(5)]
    assert [analysis.id for analysis in client.list(limit=2)] == ids[::-1]
    assert [analysis.id for analysis in client.list(reference="odd")] == [ids[3], ids[1]]


def test_a_folder_is_streamed_with_one_file_open_at_a_time(client, tmp_path, monkeypatch):
    for number in range(40):
        (tmp_path / f"{number}\udcff").write_bytes(bytes(500_000))
    streams, open_at_once, real_open = [], [], Path.open

    def counting_open(path, *arguments):
        streams.append(real_open(path, *arguments))
        open_at_once.append(sum(not stream.closed for stream in streams))
        return streams[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", counting_open)
        tracemalloc.start()
        analysis = client.submit(tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (analysis.file_count, max(open_at_once)) == (40, 1)
    assert peak < 5_000_000


def test_retries_make_one_analysis(client, clinic, tmp_path):
    (tmp_path / "image").write_bytes(b"x" * 100_000)
    with unreliable_proxy(clinic.url, ["busy", "lost"]) as (url, seen), Client(url, clinic.key()) as through:
        analysis = through.submit(tmp_path / "image")
    assert (len(seen), len(set(seen))) == (3, 1)
    assert [listed.id for listed in client.list()] == [analysis.id]


def test_retries_end(clinic, tmp_path):
    (tmp_path / "image").write_bytes(b"x")
    with unreliable_proxy(clinic.url, ["busy"] * 9) as (url, seen), pytest.raises(ServiceError) as caught:
        Client(url, clinic.key(), retries=2).submit(tmp_path / "image")
    assert (caught.value.status, len(seen)) == (503, 3)


def test_the_callers_own_idempotency_key(client):
    assert len({client.submit(b"x", idempotency_key="visit-7").id for _ in range(2)}) == 1


def test_wait_gives_up_in_time(clinic, tmp_path):
    (tmp_path / "image").write_bytes(b"x")
    with unreliable_proxy(clinic.url, []) as (url, _), Client(url, clinic.key()) as stale:
        queued = stale.submit(tmp_path / "image")
        with pytest.raises(TimeoutError, match="queued"):
            stale.wait(queued.id, timeout_s=0.05)


def test_errors_name_their_cause(client, clinic, tmp_path):
    with pytest.raises(ServiceError) as caught:
        Client(clinic.url, "wrong\nkey").submit(bytes(20_000_000))
    assert caught.value.status == 401
    with pytest.raises(ServiceError, match="cannot be reached"):
        Client(f"http://127.0.0.1:{free_port()}", "key", retries=0).get("0")
    with pytest.raises(ServiceError) as caught:
        client.download("..", "me")
    assert caught.value.status in (404, 422)
    with pytest.raises(ValidationError, match="mm_per_px"):
        client.submit(b"x", mm_per_px=-1)
    for source in (tmp_path / "absent", tmp_path):
        with pytest.raises(Refusal):
            client.submit(source)


def test_a_case_is_corrected_read_and_erased(client):
    first = client.wait(client.submit(b"not an image", patient_id="WRONG", age=60).id)

    second = client.wait(client.reanalyse(first.id, patient_id="RIGHT", age=None, site_left=(9, 9)).id)

    assert (second.options.age, second.options.site_left) == (None, (9, 9))
    with pytest.raises(ServiceError) as caught:
        client.reanalyse(first.id, age=70)
    assert (caught.value.status, caught.value.code) == (409, "not_current")
    case = client.get_case(first.case_id)
    assert (case.current_id, [one.patient.id for one in case.revisions]) == (second.id, ["RIGHT", "WRONG"])
    assert client.settle_patient(case.id, "other").revisions[0].withdrawal.reason == "wrong_patient"
    client.delete_case(case.id)
    assert list(client.list(current="all")) == []
