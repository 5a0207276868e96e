"""A site's own Redis, as a network should have it: with TLS and a password."""

import os
import subprocess

import pytest
from kombu.exceptions import OperationalError

from mandiscan.backend.store import Store
from mandiscan.runtime.settings import Settings
from tests.support.outside import program
from tests.support.parts import Part
from tests.support.service import free_port, panoramic_dicom, running_service


def test_serve_uses_a_redis_with_tls_and_checks_its_certificate(tmp_path):
    port, certificate, key = free_port(), tmp_path / "redis.crt", tmp_path / "redis.key"
    subject = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = [program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", *subject]
    subprocess.run([*make, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", 0, "--requirepass", "p@ss"]
    tls = [
        "--tls-port",
        port,
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ]
    url = f"rediss://:p%40ss@127.0.0.1:{port}/3"
    with (
        Part([*redis, *tls], os.environ, tmp_path / "redis.log"),
        running_service(tmp_path, REDIS_URL=f"{url}?ssl_ca_certs={certificate}") as service,
    ):
        assert service.new_clinic().analyse(panoramic_dicom())["status"] == "succeeded"
        assert list(service.store.redis.info("keyspace")) == ["db3"]
        assert "no append-only file" in service.log.read_text()

        distrustful = Store(Settings(redis_url=url))
        assert not distrustful.answers()
        with pytest.raises(OperationalError, match="certificate"):
            distrustful.celery.send_task("analyse", ignore_result=True)
