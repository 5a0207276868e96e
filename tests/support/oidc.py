"""A real OpenID provider, and an API that trusts it."""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.outside import missing, program
from tests.support.service import MANDISCAN, environment, is_ready, wait_for

MODULES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mandiscan-ci/oidc/node_modules")
AUDIENCE = "https://mandiscan.test/api"
ROLES = "dentists=staff, CN=IT,OU=Groups=admin"


@cache
def signing_key(name="first"):
    return RSAKey.generate_key(2048, {"kid": name, "use": "sig"})


def signed(issuer, key=None, header=(), **claims):
    """An access token, as the provider would sign it."""
    key = key or signing_key()
    usual = {"iss": issuer, "aud": AUDIENCE, "sub": "anna", "exp": time.time() + 600}
    stated = {name: value for name, value in (usual | claims).items() if value is not None}
    header = {"alg": "RS256", "typ": "at+jwt", "kid": key.kid} | dict(header)
    return jwt.encode(header, stated, key)


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).is_success


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def provider(port, page, accounts, key=None):
    """Yields its issuer."""
    if not MODULES.is_dir():
        missing("oidc-provider is not installed: .ci/run does that")
    setup = {
        "jwks": {"keys": [(key or signing_key()).as_dict(private=True)]},
        "page": page,
        "accounts": accounts,
    }
    command = [program("node"), Path(__file__).with_name("oidc_provider.cjs"), str(port), json.dumps(setup)]
    issuer = f"http://127.0.0.1:{port}"
    with _running(command, env=os.environ | {"NODE_PATH": str(MODULES)}) as process:
        wait_for(lambda: process.poll() is not None or _answers(f"{issuer}/jwks"))
        assert process.poll() is None
        yield issuer


def sign_in_settings(issuer, url):
    return {
        "PUBLIC_URL": url,
        "OIDC_ISSUER": issuer,
        "OIDC_CLIENT_ID": "mandiscan",
        "OIDC_CLIENT_SECRET": "a secret: 100% +safe",
        "OIDC_AUDIENCE": AUDIENCE,
        "OIDC_ROLES": ROLES,
        "OIDC_CLINIC_CLAIM": "clinic",
    }


@contextmanager
def second_api(service, port, **settings):
    """One more API on a running service's data. Yields its address."""
    url = f"http://127.0.0.1:{port}"
    with _running(
        [*MANDISCAN, "api"], env=environment(DATA_DIR=service.data_dir, PORT=port, **settings)
    ) as process:
        wait_for(lambda: process.poll() is not None or is_ready(url))
        assert process.poll() is None
        yield url
