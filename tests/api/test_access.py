import json
import re
import socket
import stat
import subprocess

import httpx
import pytest

from tests.support.service import MANDISCAN, panoramic_dicom

OPEN = {"/v1/sign-in", "/v1/sessions", "/healthz", "/readyz", "/"}
ROLES = ("submit", "read", "staff", "admin")


@pytest.fixture(scope="module")
def routes(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths for method in paths[path] if path not in OPEN]


def filled(path, id="0" * 32):
    return re.sub(r"\{\w+\}", "preview.jpg", path.replace("{id}", id))


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Bearer", "Basic !!", "Basic dXNlcjo="])
def test_every_route_needs_a_key(service, routes, authorization):
    assert len(routes) > 20
    headers = {"Authorization": authorization} if authorization else {}
    with httpx.Client(base_url=service.url, headers=headers) as stranger:
        for method, path in routes:
            response = stranger.request(method, filled(path))
            assert response.status_code == 401, (method, path)
            assert response.headers["content-type"] == "application/problem+json"
            assert "www-authenticate" in response.headers


def test_no_route_shows_or_touches_another_clinics_analysis(service, clinic, routes):
    analysis = clinic.analyse(panoramic_dicom(), patient_id="ONLY-OURS")
    other = service.new_clinic()
    for method, path in routes:
        response = other.client().request(method, filled(path, analysis["id"]))
        if path.startswith("/v1/analyses/{id}"):
            assert response.status_code == 404, (method, path)
        assert analysis["id"] not in response.text
        assert "ONLY-OURS" not in response.text
    assert other.client().get("/v1/analyses?patient_id=ONLY-OURS").json()["items"] == []
    assert clinic.ended(analysis["id"]) == analysis


def test_clinics_do_not_collide_on_uids_or_idempotency_keys(service):
    clinics = [service.new_clinic(), service.new_clinic()]
    for clinic in clinics:
        clinic.submit(panoramic_dicom(), headers={"Idempotency-Key": "same"})
        headers = {"Content-Type": "application/dicom"}
        clinic.client().post(
            "/dicomweb/studies", content=panoramic_dicom(), headers=headers
        ).raise_for_status()
    ours, theirs = (
        [item["id"] for item in each.client().get("/v1/analyses").json()["items"]] for each in clinics
    )
    assert len({*ours, *theirs}) == 4
    for id in ours:
        clinics[0].client().delete(f"/v1/analyses/{id}").raise_for_status()
    for id in theirs:
        assert clinics[1].ended(id)["superseded_by"] is None
        assert clinics[1].client().get(f"/v1/analyses/{id}/preview.jpg").status_code == 200


def test_each_role_can_do_what_it_is_for_and_no_more(clinic):
    def statuses(method, path, **request):
        return [clinic.client(role).request(method, path, **request).status_code for role in ROLES]

    address = clinic.submit(b"sent by the admin").headers["location"]
    assert statuses("POST", "/v1/analyses", content=b"image") == [202, 403, 202, 202]
    assert statuses("GET", address) == [404, 200, 200, 200]
    assert [len(clinic.client(role).get("/v1/analyses").json()["items"]) for role in ROLES] == [1, 4, 4, 4]
    assert statuses("GET", "/v1/audit") == [403, 403, 403, 200]
    assert statuses("GET", "/metrics") == [403, 200, 200, 200]
    assert statuses("DELETE", address) == [403, 403, 403, 204]


def test_the_key_works_as_a_basic_password(clinic):
    assert httpx.get(f"{clinic.url}/v1/me", auth=("pacs", clinic.key())).json()["clinic"] == clinic.name


@pytest.mark.parametrize("path", ["/v1/analyses", "/dicomweb/studies"])
@pytest.mark.parametrize("expect", ["", "Expect: 100-continue\r\n"])
def test_an_upload_with_no_key_is_refused_before_its_body(service, path, expect):
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), 30) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: a\r\n{expect}Content-Length: 9999999\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_keys_are_created_listed_and_revoked_and_never_stored(service, clinic):
    def keys(*arguments):
        return subprocess.run(
            [*MANDISCAN, "keys", *arguments], env=service.env, capture_output=True, text=True
        )

    secret = keys("create", "--clinic", clinic.name, "--role", "read", "--name", "viewer").stdout.strip()
    me = httpx.get(f"{service.url}/v1/me", auth=("", secret)).json()
    assert (me["clinic"], me["role"], me["name"]) == (clinic.name, "read", "viewer")
    assert me in json.loads(keys("list", "--json").stdout)
    assert secret.encode() not in service.redis_bytes()
    assert keys("revoke", me["id"]).returncode == 0
    assert httpx.get(f"{service.url}/v1/me", auth=("", secret)).status_code == 401
    assert "no such key" in keys("revoke", me["id"]).stderr


def test_the_audit_trail_says_who_sent_read_and_deleted(clinic):
    who = {role: clinic.client(role).get("/v1/me").json()["id"] for role in ROLES}
    id = clinic.submit(b"image", role="submit").json()["id"]
    clinic.client("read").get(f"/v1/analyses/{id}")
    clinic.client("staff").get("/v1/analyses")
    clinic.client().delete(f"/v1/analyses/{id}")
    first = clinic.client().get("/v1/audit?limit=2").json()
    rest = clinic.client().get("/v1/audit", params={"cursor": first["next"]}).json()
    assert [
        (line["actor"], line["action"]) for line in first["items"] + rest["items"] if line["subject"] == id
    ] == [
        (who["admin"], "deleted"),
        (who["staff"], "listed"),
        (who["read"], "read"),
        (who["submit"], "submitted"),
    ]


def test_logs_metrics_and_audit_hold_no_patient_and_no_key(service, clinic):
    client, options = clinic.client(), {"patient_name": "Secretname^A", "patient_id": "SECRETID"}
    for image in (panoramic_dicom(), panoramic_dicom()[:900]):
        sent = client.post("/v1/analyses?wait=100", files={"file": ("secretfile.dcm", image)}, data=options)
        client.get(f"{sent.headers['location']}/report.pdf")
    client.post("/v1/analyses", params=options | {"age": "SECRETID"}, content=b"image")
    for path in (
        "/v1/analyses?patient_id=SECRETID",
        "/v1/analyses/SECRETID",
        f"/SECRETID?key={clinic.key()}",
    ):
        client.get(path)
    written = service.log.read_text() + client.get("/metrics").text + client.get("/v1/audit").text
    assert not re.search("secretname|secretid|secretfile|msk_", written, re.IGNORECASE)
    assert all({"time", "level", "event"} <= json.loads(line).keys() for line in service.log.open())


def test_data_files_are_private_to_their_owner(service, clinic):
    clinic.client().get(f"/v1/analyses/{clinic.analyse(panoramic_dicom())['id']}/preview.jpg")
    paths = [service.data_dir, service.store.settings.redis_socket, *service.data_dir.rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_no_other_origin_is_allowed_by_default(clinic):
    response = clinic.client().get("/v1/me", headers={"Origin": "https://clinic.example"})
    assert "access-control-allow-origin" not in response.headers
