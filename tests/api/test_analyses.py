import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mandiscan import analyse
from mandiscan.cases import records
from mandiscan.classifiers.catalogue import SHIPPED_FOLDER
from tests.support.service import panoramic_dicom, scan_files


def listed(clinic, role="admin", **filters):
    page = clinic.client(role).get("/v1/analyses", params=filters).raise_for_status().json()
    return [analysis["id"] for analysis in page["items"]]


def test_an_upload_is_polled_to_the_result_that_the_library_gives(clinic):
    accepted = clinic.submit(panoramic_dicom(2.4), reference="order 7")
    assert accepted.status_code == 202
    assert accepted.json()["status"] == "queued"
    analysis = clinic.client().get(accepted.headers["location"], params={"wait": 100}).json()
    assert analysis["status"] == "succeeded"
    assert analysis["result"] == analyse(panoramic_dicom(2.4)).model_dump(mode="json")
    assert (analysis["reference"], analysis["patient"]["sex"], analysis["error"]) == ("order 7", "F", None)
    assert not {"clinic", "files", "owner", "sender"} & analysis.keys()


@pytest.mark.parametrize("content_type", ["application/dicom", "application/x-www-form-urlencoded", None])
def test_a_bare_body_takes_its_options_from_the_query(clinic, content_type):
    response = clinic.client().post(
        "/v1/analyses?wait=100&mm_per_px=0,11&patient_name=Müller^Åsa",
        content=panoramic_dicom(),
        headers={"Content-Type": content_type} if content_type else {},
    )
    assert response.status_code == 200
    assert response.json()["result"]["scale"]["mm_per_px"] == 0.11
    assert response.json()["patient"]["name"] == "Müller^Åsa"


def test_a_scan_gives_one_result_as_files_or_as_a_zip(clinic):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for number, file in enumerate(scan_files()):
            zipped.writestr(f"{number}.dcm", file)
    loose, packed = clinic.analyse(*scan_files()), clinic.analyse(archive.getvalue())
    assert loose["result"]["kind"] == "cbct"
    assert loose["result"] == packed["result"]
    assert {records.read(clinic.store, each["id"]).queue for each in (loose, packed)} == {"cbct"}
    for name, start in (("overlay.png", b"\x89PNG"), ("slices.jpg", b"\xff\xd8"), ("viewer.json", b"{")):
        assert clinic.client().get(f"/v1/analyses/{loose['id']}/{name}").content.startswith(start)
    assert clinic.client().get(f"/v1/analyses/{loose['id']}/preview.jpg").status_code == 404


def test_a_scan_in_one_small_file_is_moved_to_the_scans_queue(clinic):
    record = records.read(clinic.store, clinic.analyse(scan_files()[len(scan_files()) // 2])["id"])
    assert (record.queue, record.attempts) == ("cbct", 1)


def test_a_refused_file_says_why_and_keeps_its_patient(clinic):
    analysis = clinic.analyse(panoramic_dicom()[:-200_000])
    assert (analysis["status"], analysis["result"]) == ("failed", None)
    assert analysis["error"]["code"] not in ("internal_error", "worker_lost")
    assert analysis["patient"]["sex"] == "F"
    assert clinic.client().get(f"/v1/analyses/{analysis['id']}/overlay.png").status_code == 404


def test_a_model_is_a_name_and_never_a_path(clinic):
    response = clinic.submit(panoramic_dicom(), model=str(SHIPPED_FOLDER / "hac-svm-simulated.json"))
    assert (response.status_code, response.json()["code"]) == (422, "model_not_found")


def test_reports_are_rendered_once_and_unknown_names_are_not_found(clinic):
    address = f"/v1/analyses/{clinic.analyse(panoramic_dicom())['id']}"
    first, again = (clinic.client().get(f"{address}/overlay.png") for _ in range(2))
    assert (first.headers["content-type"], first.headers["cache-control"]) == ("image/png", "no-store")
    assert first.content.startswith(b"\x89PNG")
    assert first.content == again.content
    for name in ("lines.csv", "nothing.png", "overlay.png%0A", "..%2Foverlay.png", "evidence"):
        assert clinic.client().get(f"{address}/{name}").status_code == 404


def test_the_list_is_newest_first_in_pages_and_filters(clinic):
    ids = [clinic.analyse(b"no image", patient_id=f"P{n % 2}", reference=f"r{n}")["id"] for n in range(4)]
    ids.append(clinic.analyse(panoramic_dicom(2.4), patient_name="Müller^Anna")["id"])
    first = clinic.client().get("/v1/analyses?limit=3").json()
    rest = clinic.client().get("/v1/analyses", params={"cursor": first["next"]}).json()
    assert [analysis["id"] for analysis in first["items"] + rest["items"]] == ids[::-1]
    assert rest["next"] is None
    assert listed(clinic, patient_id="P1") == [ids[3], ids[1]]
    assert listed(clinic, reference="r2", status="failed") == [ids[2]]
    assert listed(clinic, study_uid=first["items"][0]["study"]["uid"]) == [ids[4]]
    assert listed(clinic, q="ann MULL", refer=True, date_from="2020-01-01") == [ids[4]]
    assert listed(clinic, date_to="2020-01-01") == []
    for mistake in ("patientid=P1", "date_to=0", "date_to=31.01.2020", "cursor=x"):
        assert clinic.client().get(f"/v1/analyses?{mistake}").status_code == 422
    assert clinic.client().put(f"/v1/analyses/{ids[0]}").headers["allow"] == "GET, DELETE"


def test_retries_with_one_idempotency_key_make_one_job(clinic):
    def send(_=None):
        return clinic.submit(panoramic_dicom(), age=70, headers={"Idempotency-Key": "a"}).json()["id"]

    clinic.client()
    with ThreadPoolExecutor(6) as threads:
        (id,) = set(threads.map(send, range(6)))
    assert listed(clinic) == [id]
    for file, age in ((panoramic_dicom(2.4), 70), (panoramic_dicom(), 71)):
        other = clinic.submit(file, age=age, headers={"Idempotency-Key": "a"})
        assert (other.status_code, other.json()["code"]) == (422, "idempotency_key_reused")
    clinic.client().delete(f"/v1/analyses/{id}")
    assert send() != id


def test_metrics_count_outcomes_stages_and_bytes(clinic):
    def scrape():
        families = text_string_to_metric_families(clinic.client("read").get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    before = scrape()
    clinic.analyse(panoramic_dicom())
    after = scrape()
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    assert grown["mandiscan_analyses_total", "panoramic", "succeeded"] >= 1
    for stage in ("waiting", "reading", "measuring"):
        assert grown["mandiscan_stage_seconds_count", "panoramic", stage] >= 1
    assert after["mandiscan_storage_used_bytes",] >= len(panoramic_dicom())
    assert after["mandiscan_workers",] == 1


def test_the_reference_page_loads_nothing_from_elsewhere_and_describes_everything(service):
    page = httpx.get(f"{service.url}/docs").text
    assert "swagger-ui-bundle.js" in page
    assert "https://" not in page
    document = httpx.get(f"{service.url}/openapi.json").json()
    assert "HTTPValidationError" not in document["components"]["schemas"]
    assert "code" in document["components"]["schemas"]["ProblemDocument"]["required"]
    routes = [route for methods in document["paths"].values() for route in methods.values()]
    assert [route["operationId"] for route in routes if not route.get("description")] == []
