"""Sign-in with OpenID Connect, in a real browser and by bearer token, against a real provider."""

import base64
import json
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from joserfc.jwk import OctKey
from playwright.sync_api import expect

from mandiscan.backend import keyspace
from mandiscan.client import Client
from mandiscan.runtime.settings import Settings
from mandiscan_api.sign_in import provider as providers
from mandiscan_api.sign_in.people import TokenRefused
from tests.support import oidc
from tests.support.browser import DESKTOP
from tests.support.service import PATIENCE_S, free_port, wait_for

SAVED_KEY = "sessionStorage.getItem('mandiscan.key.v1')"


@pytest.fixture(scope="module")
def hospital(service):
    clinic, port = service.new_clinic(), free_port()
    url = f"http://127.0.0.1:{port}"
    accounts = {
        "anna": {"name": "Dr Anna Nowak", "roles": ["dentists", "CN=IT,OU=Groups"], "clinic": clinic.name},
        "bo": {"name": "Bo Porter", "roles": ["porters"], "clinic": clinic.name},
        "robot": {"roles": ["dentists"], "clinic": clinic.name},
    }
    with (
        oidc.provider(free_port(), f"{url}/", accounts) as issuer,
        oidc.second_api(service, port, TRUSTED_PROXIES="127.0.0.0/8", **oidc.sign_in_settings(issuer, url)),
        httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False) as http,
    ):
        yield SimpleNamespace(
            clinic=clinic,
            url=url,
            issuer=issuer,
            http=http,
            dentist={"roles": ["dentists"], "clinic": clinic.name},
            me=lambda token: http.get("/v1/me", headers={"Authorization": f"Bearer {token}"}),
        )


@pytest.fixture
def tab(browser, hospital):
    with browser.new_context(base_url=hospital.url, viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE_S * 500)
        yield context.new_page()


def log_in(tab, account, press="Log in"):
    tab.get_by_role("button", name="Continue with your staff account").click()
    tab.get_by_label("Account").fill(account)
    tab.get_by_role("button", name=press).click()


def test_a_person_signs_in_is_audited_by_name_and_signs_out(tab, hospital):
    asked = []
    tab.on("request", lambda request: "/auth?" in request.url and asked.append(request.url))
    tab.goto("/#settings=audit")
    log_in(tab, "anna")
    expect(tab.locator("#bar")).to_contain_text(f"Dr Anna Nowak · {hospital.clinic.name} · Administrator")
    expect(tab.get_by_role("row").filter(has_text="Signed in").first).to_contain_text(
        "Dr Anna Nowak127.0.0.1"
    )
    assert tab.url == f"{hospital.url}/#settings=audit"
    query = parse_qs(urlsplit(asked[0]).query)
    assert (query["response_type"], query["code_challenge_method"]) == (["code"], ["S256"])

    token = tab.evaluate(SAVED_KEY)
    assert hospital.me(token).json()["kind"] == "person"
    tab.get_by_role("button", name="Sign out").click()
    wait_for(lambda: hospital.me(token).status_code == 401)

    # The provider still knows Anna's browser, yet the next user is asked who they are.
    log_in(tab, "bo")
    expect(tab.get_by_role("alert")).to_contain_text("Your account has no role in Mandiscan")
    assert tab.evaluate(SAVED_KEY) is None


def test_the_screen_clears_when_the_session_ends(tab, hospital):
    tab.clock.install()
    tab.goto("/")
    log_in(tab, "anna")
    expect(tab.get_by_role("heading", name="Studies")).to_be_visible()
    redis = hospital.clinic.store.redis
    (session,) = redis.keys(keyspace.session("*"))
    assert 7.9 * 3600 < redis.ttl(session) <= 8 * 3600
    redis.expire(session, 0)
    tab.clock.fast_forward(61_000)
    expect(tab.get_by_role("alert")).to_contain_text("Your session has ended")


def test_a_cancelled_or_unasked_sign_in_gives_nothing(tab):
    tab.goto("/")
    log_in(tab, "anna", press="Cancel")
    expect(tab.get_by_role("alert")).to_contain_text("cancelled")
    tab.goto("/?code=anothers&state=anothers")
    expect(tab.get_by_role("alert")).to_contain_text("not begun in this tab")


def test_a_code_works_once_and_only_with_its_verifier_and_issuer(hospital):
    def answer():
        start = hospital.http.post("/v1/sign-in").json()
        with httpx.Client(follow_redirects=True, trust_env=False) as user:
            back = user.post(user.get(start["url"]).url, data={"account": "anna"}).url.params
        return {"code": back["code"], "iss": back["iss"], "verifier": start["verifier"]}

    def status(body):
        return hospital.http.post("/v1/sessions", json=body).status_code

    for change in ({"verifier": "v" * 43}, {"iss": "https://other.test"}, {"iss": None}):
        assert status(answer() | change) == 401
    good = answer()
    assert [status(good), status(good)] == [201, 401]


def test_the_providers_access_token_and_keys_both_work(hospital):
    grant = {"grant_type": "client_credentials", "resource": oidc.AUDIENCE}
    issued = httpx.post(f"{hospital.issuer}/token", data=grant, auth=("robot", "robot"), trust_env=False)
    token = issued.json()["access_token"]
    me = hospital.me(token).json()
    assert (me["kind"], me["clinic"], me["role"], me["name"]) == (
        "person",
        hospital.clinic.name,
        "staff",
        "robot",
    )
    with Client(hospital.url, token) as client:
        assert list(client.list()) == []
    assert hospital.me(hospital.clinic.key()).json()["kind"] == "key"


def test_expired_foreign_and_unsigned_tokens_are_refused(hospital):
    def token(**changes):
        return oidc.signed(hospital.issuer, **hospital.dentist | changes)

    def encoded(part):
        return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")

    header, claims, signature = token().split(".")
    admin_claims = token(roles=["CN=IT,OU=Groups"]).split(".")[1]
    bad = {
        "expired": token(exp=time.time() - 60),
        "never expiring": token(exp=None),
        "not yet valid": token(nbf=time.time() + 300),
        "of nobody": token(sub=None),
        "another issuer": token(iss="https://other.test"),
        "another audience": token(aud="https://other.test/api"),
        "another key": token(key=oidc.signing_key("second")),
        "another key under our key's id": token(key=oidc.signing_key("second"), header={"kid": "first"}),
        "an ID token": token(aud=["mandiscan", oidc.AUDIENCE], header={"typ": "JWT"}),
        "a logout token": token(header={"typ": "logout+jwt"}),
        "a shared secret": token(key=OctKey.generate_key(256), header={"alg": "HS256", "kid": "first"}),
        "unsigned": f"{encoded({'alg': 'none', 'typ': 'at+jwt'})}.{claims}.",
        "without its signature": f"{header}.{claims}.",
        "changed": f"{header}.{admin_claims}.{signature}",
        **{
            f"header {odd}": f"{encoded(odd)}.{claims}.{signature}" for odd in ([], 1, {}, {"alg": []}, "alg")
        },
        "noise": "a.b.c",
    }
    assert hospital.me(token()).status_code == hospital.me(token(header={"typ": "JWT"})).status_code == 200
    assert {name: hospital.me(one).status_code for name, one in bad.items()} == dict.fromkeys(bad, 401)
    assert 'error="invalid_token"' in hospital.me(bad["expired"]).headers["www-authenticate"]
    for unmapped in ({"roles": ["porters"]}, {"roles": None}, {"clinic": None}):
        assert hospital.me(token(**unmapped)).json()["code"] == "no_role"


def test_a_trusted_proxy_gives_the_callers_address(hospital):
    token = oidc.signed(hospital.issuer, **hospital.dentist)
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": "198.51.100.9, 192.0.2.7"}
    hospital.http.get("/v1/cohort.csv", headers=headers).raise_for_status()
    (line,) = hospital.clinic.client().get("/v1/audit?action=exported cohort").json()["items"]
    assert (line["actor_name"], line["address"]) == ("anna", "192.0.2.7")


def test_it_is_off_unless_configured(hospital, clinic):
    assert clinic.client().get("/v1/sign-in").json() == {"provider": None}
    assert clinic.client().post("/v1/sign-in").status_code == 404
    headers = {"Authorization": f"Bearer {oidc.signed(hospital.issuer, **hospital.dentist)}"}
    assert clinic.client().get("/v1/me", headers=headers).status_code == 401


def test_a_new_signing_key_is_fetched_and_the_old_serves_while_the_provider_is_down(monkeypatch):
    monkeypatch.setattr(providers, "ASK_AGAIN_S", 0)
    port, page, second = free_port(), "http://127.0.0.1/", oidc.signing_key("second")
    with oidc.provider(port, page, {}) as issuer:
        settings = {name.lower(): value for name, value in oidc.sign_in_settings(issuer, page).items()}
        provider = providers.Provider(Settings(**settings))
        assert provider.access_claims(oidc.signed(issuer))["sub"] == "anna"
    with pytest.raises(TokenRefused):
        provider.access_claims(oidc.signed(issuer, second))
    assert provider.access_claims(oidc.signed(issuer))["sub"] == "anna"
    with oidc.provider(port, page, {}, second):
        assert provider.access_claims(oidc.signed(issuer, second))["sub"] == "anna"
        with pytest.raises(TokenRefused):
            provider.access_claims(oidc.signed(issuer))
