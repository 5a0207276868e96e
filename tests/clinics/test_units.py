import pytest

from mandiscan.clinics import keys, sessions, units
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.saved_units import ClinicUnit
from mandiscan.schemas.units import unit_of


def person(store, role):
    return sessions.start(store, Principal(kind="person", id=f"person-{role}", clinic="north", role=role))[1]


def revoked_key(store, role):
    key = keys.create(store, "north", role)[1]
    keys.revoke(store, key.id)
    return key


@pytest.mark.parametrize("make_owner", [person, revoked_key])
@pytest.mark.parametrize(("role", "is_for_colleagues"), [("submit", False), ("staff", True)])
def test_a_scale_of_the_role_submit_never_becomes_the_clinics(store, make_owner, role, is_for_colleagues):
    owner = make_owner(store, role)
    saved = units.save(store, "north", ClinicUnit(mm_per_px=0.1, key_id=owner.id))

    units.assign(store, "north", saved.id, unit_of(None, None, size_px=(2900, 1250)))

    assert units.for_key(store, "north", owner.id)[0].size_px == (2900, 1250)
    assert bool(units.for_key(store, "north", "a colleague")) == is_for_colleagues
