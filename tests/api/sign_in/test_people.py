import pytest
from pydantic import ValidationError

from mandiscan.runtime.settings import Settings
from mandiscan_api.sign_in.people import NoRole, person_of

RULES = "dentists=staff, viewers=read, it=admin@north, CN=Read,OU=Groups=read"


def person(claims, **settings):
    found = person_of({"iss": "https://id.test", "sub": "1"} | claims, Settings(oidc_roles=RULES, **settings))
    return found.clinic, found.role


def test_the_claims_give_one_clinic_and_the_highest_role():
    assert person({"roles": ["viewers", "dentists", "other"]}) == ("default", "staff")
    assert person({"roles": "CN=Read,OU=Groups"}) == ("default", "read")
    assert person({"realm": {"roles": ["it"]}}, oidc_roles_claim="realm.roles") == ("north", "admin")
    assert person({"https://a.test/r": ["it"]}, oidc_roles_claim="https://a.test/r") == ("north", "admin")
    assert person({"roles": ["viewers"], "site": "south"}, oidc_clinic_claim="site") == ("south", "read")


@pytest.mark.parametrize(
    "claims",
    [
        {"roles": ["admin"], "site": "south"},
        {"roles": "former dentists", "site": "south"},
        {"roles": ["dentists"]},
        {"roles": ["dentists"], "site": "south:*"},
        {"roles": ["dentists", "it"], "site": "south"},
    ],
)
def test_no_mapped_role_or_no_single_clinic_gets_nothing(claims):
    with pytest.raises(NoRole):
        person(claims, oidc_clinic_claim="site")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"oidc_issuer": "https://id.test"}, "also needs MANDISCAN_OIDC_CLIENT_ID"),
        ({"oidc_issuer": "http://id.test"}, "https://"),
        ({"oidc_roles": "dentists=stuff"}, "must be like"),
        ({"oidc_roles": "dentists=stuff,it=admin"}, "must be like"),
    ],
)
def test_half_made_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**settings)
