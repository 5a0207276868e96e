"""The audit trail answers who saw a patient, what someone did, and what was refused."""

import csv
import io
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from mandiscan.backend import keyspace
from mandiscan.client import Client, ServiceError
from mandiscan.clinics import keys
from tests.support.service import wait_for


@pytest.fixture
def admin(clinic):
    with Client(clinic.url, clinic.key()) as client:
        yield client


def ask(clinic, secret, path, method="GET", **headers):
    return httpx.request(
        method, clinic.url + path, auth=("", secret), headers=headers, trust_env=False, verify=False
    )


def test_who_saw_this_patient_and_what_did_this_person_do(clinic, admin):
    nurse, doctor = admin.create_key("=Nurse Zoë", "read"), admin.create_key("Dr Li", "staff")
    ask(clinic, doctor.secret, "/v1/worklist.csv")  # before there was such a patient
    ours, _ = (clinic.submit(b"image", patient_id=id).json() for id in ("SEEN-1", "SEEN-2"))
    ask(clinic, nurse.secret, f"/v1/analyses/{ours['id']}")
    ask(clinic, doctor.secret, "/v1/analyses?patient_id=SEEN-2")
    ask(clinic, doctor.secret, "/v1/analyses")
    ask(clinic, nurse.secret, "/v1/cohort.csv")
    admin.revoke_key(nurse.id)

    assert [(line.actor_name, line.action) for line in admin.audit(patient_id="SEEN-1", limit=1)] == [
        ("=Nurse Zoë", "exported cohort"),
        ("Dr Li", "listed"),
        ("=Nurse Zoë", "read"),
        (None, "submitted"),
    ]
    assert list(admin.audit(patient_id="SEEN-1", issuer="elsewhere")) == []
    export, read = admin.audit(actor="zoË")
    assert (read.action, read.subject, read.address) == ("read", ours["id"], "127.0.0.1")
    assert list(admin.audit(actor=nurse.id, since=export.time.isoformat())) == [export]
    assert list(admin.audit(actor=nurse.id, until=export.time.isoformat())) == [read]
    (row,) = csv.DictReader(io.StringIO(admin.audit_csv(actor=nurse.id, action="read").decode("utf-8-sig")))
    assert (row["actor_name"], row["subject"]) == ("'=Nurse Zoë", ours["id"])

    admin.delete_case(ours["case_id"])
    assert list(admin.audit(patient_id="SEEN-1")) == []
    assert next(admin.audit(analysis_id=ours["id"])).action == "deleted"
    assert "SEEN" not in str(clinic.store.redis.xrange(keyspace.audit(clinic.name)))


def test_which_attempts_were_refused_and_from_where(service, clinic, admin):
    id = clinic.submit(b"image").json()["id"]
    reader, revoked = admin.create_key("Reader", "read"), admin.create_key("Left us", "staff")
    expired = keys.create(clinic.store, clinic.name, "read", "Old", datetime.now(UTC))[0]
    admin.revoke_key(revoked.id)
    assert ask(clinic, reader.secret, f"/v1/analyses/{id}", "DELETE").status_code == 403
    assert (
        ask(clinic, revoked.secret, "/v1/analyses/SECRET", **{"X-Forwarded-For": "192.0.2.1"}).status_code
        == 401
    )
    assert ask(clinic, expired, "/v1/me").status_code == 401
    assert ask(clinic, service.new_clinic().key(), f"/v1/analyses/{id}").status_code == 404

    wait_for(lambda: len(list(admin.audit(action="refused"))) == 4)
    found = {
        (one.actor_name, one.reason, one.request, one.subject)
        for one in admin.audit(action="refused", limit=1, address="127.0.0.1")
    }
    assert found == {
        ("Reader", "forbidden", "DELETE /v1/analyses/{id}", id),
        ("Left us", "revoked_key", "GET /v1/analyses/{id}", ""),
        ("Old", "expired_key", "GET /v1/me", ""),
        (None, "not_visible", "GET /v1/analyses/{id}", id),
    }


def test_a_key_expires_with_its_links_and_is_its_clinics_alone(service, clinic, admin):
    id = clinic.submit(b"image").json()["id"]
    key = admin.create_key("Locum", "staff", expires_at=datetime.now(UTC) + timedelta(days=1))
    link = ask(clinic, key.secret, f"/v1/analyses/{id}/links", "POST").json()["analysis"]
    assert ask(clinic, "", link).status_code == 200
    own, made = admin.keys()
    assert (own.expires_at, made.expires_at) == (None, key.expires_at)
    assert key.secret not in clinic.client().get("/v1/keys").text
    assert service.new_clinic().client().delete(f"/v1/keys/{key.id}").status_code == 404
    assert clinic.client("staff").post("/v1/keys", json={"name": "Me", "role": "admin"}).status_code == 403
    with pytest.raises(ServiceError, match="cannot revoke itself"):
        admin.revoke_key(own.id)
    with pytest.raises(ServiceError, match="has passed"):
        admin.create_key("Late", "read", expires_at=datetime(2020, 1, 1, tzinfo=UTC))

    stored = keys.StoredKey.model_validate_json(clinic.store.redis.hget(keyspace.API_KEYS, key.id))
    stored.key.expires_at = datetime.now(UTC)
    clinic.store.redis.hset(keyspace.API_KEYS, key.id, stored.model_dump_json())
    assert ask(clinic, key.secret, "/v1/me").status_code == ask(clinic, "", link).status_code == 401
