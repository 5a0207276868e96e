import httpx
import pytest

from mandiscan.clinics import keys
from tests.support.instances import as_bytes, panoramic
from tests.support.service import panoramic_dicom, wait_for


@pytest.fixture
def analysis(clinic):
    return clinic.analyse(panoramic_dicom())


@pytest.fixture
def stranger(clinic):
    with httpx.Client(base_url=clinic.url, timeout=60, trust_env=False) as client:
        yield client


def make_link(clinic, analysis, role="admin", **query):
    return clinic.client(role).post(f"/v1/analyses/{analysis['id']}/links", params=query)


def test_a_link_opens_the_analysis_and_its_files_and_is_audited(clinic, analysis, stranger, service):
    link = make_link(clinic, analysis, role="read").json()

    assert stranger.get(link["analysis"]).json() == analysis
    assert stranger.get(link["overlay"]).content.startswith(b"\x89PNG")
    assert stranger.get(link["report"]).content.startswith(b"%PDF")
    trail = clinic.client().get("/v1/audit").text
    assert "made link" in trail
    assert "read by link" in trail
    assert link["token"] not in trail + service.log.read_text() + "".join(service.store.redis.keys("link:*"))


@pytest.mark.parametrize("right", [{"patient_id": "RIGHT-2"}, {}], ids=["another patient", "another name"])
def test_a_link_to_a_correction_tells_nothing_of_the_earlier_patient(clinic, stranger, right):
    image = as_bytes(panoramic(PatientName="Mistaken^Mia", PatientID="MISTAKEN-1" if right else "RIGHT-2"))
    first = clinic.client().post("/v1/analyses?wait=60", files={"file": ("mistaken.dcm", image)}).json()
    old_link = make_link(clinic, first).json()
    path = f"/v1/analyses/{first['id']}/reanalyses?wait=60"
    typed = clinic.client().post(path, json={"patient_name": "Mistaken^Max"}).json()
    path = f"/v1/analyses/{typed['id']}/reanalyses?wait=60"
    second = clinic.client().post(path, json={"patient_name": "Right^Rita"} | right).json()
    link = make_link(clinic, second).json()

    assert stranger.get(link["analysis"]).json()["patient"]["name"] == "Right^Rita"
    for name in ("", "/sr.dcm", "/fhir.json"):
        shown = stranger.get(f"/v1/analyses/{second['id']}{name}", params={"token": link["token"]})
        assert b"mistaken" not in shown.content.lower()
    assert stranger.get(old_link["analysis"]).json()["current"] is False

    assert clinic.client("staff").delete(f"/v1/analyses/{second['id']}/links").status_code == 204
    assert [stranger.get(one["analysis"]).status_code for one in (old_link, link)] == [401, 401]
    assert stranger.get(make_link(clinic, second).json()["analysis"]).is_success


def test_a_link_opens_nothing_else(clinic, analysis, stranger):
    token = make_link(clinic, analysis).json()["token"]
    own, other = (f"/v1/analyses/{one['id']}" for one in (analysis, clinic.analyse(panoramic_dicom())))

    for method, path in [
        ("GET", other),
        ("GET", f"{other}/overlay.png"),
        ("GET", "/v1/analyses"),
        ("DELETE", own),
        ("POST", f"{own}/links"),
        ("POST", f"{own}/reanalyses"),
    ]:
        assert stranger.request(method, path, params={"token": token}).status_code == 401, path
    assert stranger.get(own, headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_a_link_expires(clinic, analysis, stranger):
    link = make_link(clinic, analysis, expires_in_s=1).json()

    wait_for(lambda: stranger.get(link["analysis"]).status_code == 401)
    assert stranger.get(link["overlay"]).json()["code"] == "link_expired"
    assert make_link(clinic, analysis, expires_in_s=8 * 86_400).status_code == 422


def test_a_link_ends_with_its_key_or_its_analysis(clinic, analysis, stranger):
    by_reader, by_admin = (make_link(clinic, analysis, role).json() for role in ("read", "admin"))

    keys.revoke(clinic.store, clinic.client("read").get("/v1/me").json()["id"])
    assert stranger.get(by_reader["analysis"]).status_code == 401
    assert stranger.get(by_admin["analysis"]).status_code == 200
    clinic.client().delete(f"/v1/analyses/{analysis['id']}")
    assert stranger.get(by_admin["overlay"]).status_code == 404


def test_only_a_key_that_sees_an_analysis_can_link_to_it(clinic, analysis, service):
    assert make_link(clinic, analysis, role="submit").status_code == 404
    assert make_link(service.new_clinic(), analysis).status_code == 404
