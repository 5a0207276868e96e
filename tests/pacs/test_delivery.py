import io
import json
import os
import signal
import socket
import ssl
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import psutil
import pytest
from pydicom import dcmread
from pydicom.uid import ComprehensiveSRStorage, SecondaryCaptureImageStorage
from pynetdicom import build_context

from tests.support.instances import as_bytes, panoramic, pdf_text
from tests.support.manual import DOCS, blocks
from tests.support.pacs import archive, certificate, jaw_slices, latest, listed, stow
from tests.support.servers import http_server
from tests.support.service import free_port, running_service, wait_for

SECRET = "sixteen-or-more-characters"


def add_destination(clinic, name="pacs", **fields):
    clinic.client().put(f"/v1/destinations/{name}", json=fields).raise_for_status()


def add_archive(clinic, **more):
    port = free_port()
    add_destination(clinic, type="cstore", host="127.0.0.1", port=port, ae_title="ARCHIVE", **more)
    return port


def delivery(clinic, id, until=lambda one: one["state"] != "pending"):
    return wait_for(lambda: next(filter(until, clinic.ended(id)["deliveries"]), None))


def tried(one):
    return one["attempts"] > 0


def receipt(request):
    """What a STOW-RS server says once it has stored the file in this request."""
    if b"DICM" not in request:
        return b""
    file = request.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0]
    taken = {"00081155": {"vr": "UI", "Value": [dcmread(io.BytesIO(file)).SOPInstanceUID]}}
    return json.dumps({"00081199": {"vr": "SQ", "Value": [taken]}}).encode()


@contextmanager
def web_server(*answers):
    """Gives these (status, body) in turn, then 200. Yields its address and the requests."""
    requests, waiting = [], list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            status, body = waiting.pop(0) if waiting else (200, receipt(requests[-1][2]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with http_server(Handler) as address:
        yield address, requests


def test_destinations_are_an_admins_and_their_secrets_stay_hidden(clinic):
    hook = {"type": "webhook", "url": "http://127.0.0.1/hook", "secret": SECRET}
    for role in ("submit", "read", "staff"):
        assert clinic.client(role).put("/v1/destinations/hook", json=hook).status_code == 403
        assert clinic.client(role).get("/v1/destinations").status_code == 403
    for wrong in (
        {"url": "file:///x"},
        {"url": "http://a:b@127.0.0.1"},
        {"secret": "short"},
        {"ca_pem": "é"},
    ):
        assert clinic.client().put("/v1/destinations/hook", json=hook | wrong).status_code == 422
    add_destination(clinic, "hook", **hook)
    shown = clinic.client().get("/v1/destinations")
    assert list(shown.json()) == ["hook"]
    assert SECRET not in shown.text
    assert clinic.client().put("/v1/destinations/hook", json=shown.json()["hook"]).status_code == 422
    other = clinic.service.new_clinic().client()
    assert (other.get("/v1/destinations").json(), other.delete("/v1/destinations/hook").status_code) == (
        {},
        404,
    )
    assert clinic.client().delete("/v1/destinations/hook").status_code == 204


def test_a_webhook_is_signed_retried_and_never_redirected(clinic):
    manual = {}
    (check,) = [one for one in blocks(DOCS / "guides/developer.md") if "is_from_mandiscan" in one.code]
    exec(check.code, manual)
    with web_server((500, b""), (307, b"")) as (url, requests):
        add_destination(clinic, type="webhook", url=f"{url}/hook", secret=SECRET)
        analysis = clinic.analyse(as_bytes(panoramic()))
        assert delivery(clinic, analysis["id"])["attempts"] == 3
    assert [path for path, _, _ in requests] == ["/hook"] * 3
    _, headers, body = requests[-1]
    assert json.loads(body)["result"] == analysis["result"]
    assert manual["is_from_mandiscan"](SECRET, headers, body)
    assert not manual["is_from_mandiscan"](SECRET, headers, body + b" ")


def test_a_listed_failure_or_a_login_page_is_retried_with_the_same_file(clinic):
    failed = json.dumps({"00081198": {"vr": "SQ", "Value": [{}]}}).encode()
    with web_server((202, failed), (200, b"<html><p>Sign in")) as (url, requests):
        add_destination(clinic, type="stow", url=f"{url}/web/", token="t", reports=["sr.dcm"])
        stow(clinic, panoramic())
        assert delivery(clinic, latest(clinic)["id"])["sent"] == ["sr.dcm"]
    (path, headers, first), _, (_, _, second) = requests
    assert (path, headers["Authorization"]) == ("/web/studies", "Bearer t")
    assert first[40:-40] == second[40:-40]  # all but the boundaries


def test_an_address_that_the_operator_has_not_allowed_is_not_called(clinic):
    with socket.create_server(("127.0.0.2", 0)) as inner:
        add_destination(
            clinic, type="webhook", url=f"http://127.0.0.2:{inner.getsockname()[1]}", secret=SECRET
        )
        assert (
            "may not reach" in delivery(clinic, clinic.analyse(as_bytes(panoramic()))["id"], tried)["error"]
        )
        clinic.client().delete("/v1/destinations/pacs")
        inner.setblocking(False)
        with pytest.raises(BlockingIOError):
            inner.accept()


def test_a_corrected_result_follows_the_first_to_the_archive(clinic):
    with archive(add_archive(clinic, reports=["sr.dcm"])) as received:
        stow(clinic, panoramic())
        first = latest(clinic)["id"]
        delivery(clinic, first)
        again = clinic.client().post(f"/v1/analyses/{first}/reanalyses", json={"mm_per_px": 0.09})
        delivery(clinic, again.raise_for_status().json()["id"])
    earlier, later = received
    (series,) = later.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID


def test_a_panoramic_that_cannot_be_measured_gets_a_report_saying_so(clinic, tmp_path):
    cert, key = certificate(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cert, key)
    dataset = panoramic(ImagerPixelSpacing=[0.5, 0.5])
    with archive(add_archive(clinic, tls=True, ca_pem=cert.read_text()), tls=tls) as received:
        stow(clinic, dataset)
        analysis = latest(clinic)
        assert analysis["error"]["code"] == "implausible_scale"
        assert delivery(clinic, analysis["id"])["state"] == "delivered"
    assert [(one.Modality, one.StudyInstanceUID) for one in received] == [
        (modality, dataset.StudyInstanceUID) for modality in ("SR", "DOC")
    ]
    assert "Could not be measured" in pdf_text(received[1].EncapsulatedDocument)


def test_an_archive_that_takes_no_pdf_gets_the_rest_once(clinic):
    contexts = [build_context(ComprehensiveSRStorage), build_context(SecondaryCaptureImageStorage)]
    with archive(add_archive(clinic), contexts) as received:
        stow(clinic, panoramic())
        id = latest(clinic)["id"]
        assert (
            "does not take Encapsulated PDF" in delivery(clinic, id, lambda one: one["attempts"] > 1)["error"]
        )
        clinic.client().delete("/v1/destinations/pacs")
        assert delivery(clinic, id)["state"] == "cancelled"
    assert [one.Modality for one in received] == ["SR", "OT"]


def test_a_destination_that_was_silent_is_left_alone_for_a_while(clinic):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        add_destination(
            clinic, type="webhook", url=f"http://127.0.0.1:{silent.getsockname()[1]}", secret=SECRET
        )
        first = clinic.analyse(as_bytes(panoramic()))
        with silent.accept()[0]:
            time.sleep(2)
        # A second call would hang until its time ran out.
        assert "Timeout" not in delivery(clinic, first["id"], lambda one: one["attempts"] > 1)["error"]
        clinic.client().delete("/v1/destinations/pacs")


def test_reports_on_the_wrong_patient_or_a_deleted_analysis_never_go_out(clinic):
    port, dataset = add_archive(clinic, reports=["sr.dcm"]), panoramic(PatientID="WRONG")
    stow(clinic, panoramic(PatientID="DELETED"))
    deleted = latest(clinic)["id"]
    clinic.client().delete(f"/v1/analyses/{deleted}").raise_for_status()
    stow(clinic, dataset)
    wrong = latest(clinic)["id"]
    assert "could not be reached" in delivery(clinic, wrong, tried)["error"]
    dataset.PatientID = "RIGHT"
    stow(clinic, dataset)
    assert delivery(clinic, wrong)["state"] == "cancelled"
    with archive(port) as received:
        delivery(clinic, latest(clinic)["id"])
    assert [(one.PatientID, "PredecessorDocumentsSequence" in one) for one in received] == [("RIGHT", True)]
    assert deleted not in str(clinic.store.redis.zrange(f"due:delivery:{clinic.name}/pacs", 0, -1))


@pytest.mark.parametrize("uploads", [False, True])
def test_a_rest_upload_is_filed_only_where_that_is_wanted(clinic, uploads):
    analysis = clinic.analyse(as_bytes(panoramic()))
    with archive(add_archive(clinic, uploads=uploads, reports=["sr.dcm"])) as received:
        started = clinic.client().post(f"/v1/analyses/{analysis['id']}/deliveries").json()
        assert len(started) == uploads
        wait_for(lambda: len(received) == uploads)


def test_reports_arrive_once_after_the_pacs_was_down_and_everything_was_killed(tmp_path):
    with running_service(tmp_path, WORKERS=1, SERIES_QUIET_S=3, DELIVERY_BACKOFF_S=0.1) as service:
        clinic = service.new_clinic()
        port = add_archive(clinic)
        stow(clinic, panoramic())
        delivery(clinic, latest(clinic)["id"], tried)
        stow(clinic, *jaw_slices())
        serve = psutil.Process(service.process.pid)
        for process in [serve, *serve.children(recursive=True)]:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        service.process.wait()
        service.start()
        with archive(port) as received:
            wait_for(lambda: len(listed(clinic)) == 2)
            assert [delivery(clinic, one["id"])["state"] for one in listed(clinic)] == ["delivered"] * 2
        assert len(received) == len({one.SOPInstanceUID for one in received}) == 6
        assert [one["status"] for one in listed(clinic)] == ["succeeded"] * 2


def test_a_destination_that_never_answers_delays_no_other(clinic):
    other = clinic.service.new_clinic()
    with socket.create_server(("127.0.0.1", 0)) as silent, web_server() as (url, _), ExitStack() as calls:
        add_destination(
            clinic, type="webhook", url=f"http://127.0.0.1:{silent.getsockname()[1]}", secret=SECRET
        )
        backlog = [clinic.analyse(b"no image")["id"] for _ in range(10)]
        for _ in range(8):
            calls.enter_context(silent.accept()[0])
        for sender in (other, clinic):
            add_destination(sender, "hook", type="webhook", url=url, secret=SECRET)
            assert delivery(sender, sender.analyse(b"no image")["id"])["destination"] == "hook"
        assert not any(tried(clinic.ended(id)["deliveries"][0]) for id in backlog)
        clinic.client().delete("/v1/destinations/pacs")
