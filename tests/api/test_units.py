import pytest

from tests.support.pictures import MM_PER_PX, bare_png, dicom_without_magnification

ACME = {"manufacturer": "Acme", "model": "Phantom"}


def save(clinic, role="admin", **unit):
    return clinic.client(role).post("/v1/units", json=unit)


def scale(clinic, file, **options):
    return clinic.analyse(file, **options)["result"]["scale"]


def test_a_unit_applies_to_its_make_and_model_in_its_clinic_until_it_is_removed(clinic, service):
    ours = dicom_without_magnification(Manufacturer="ACME")
    unit = save(clinic, **ACME, magnification=1.3).json()

    assert scale(clinic, ours, role="submit")["mm_per_px"] == pytest.approx(0.15 / 1.3, abs=1e-5)
    assert scale(clinic, ours, magnification=1.2)["mm_per_px"] == pytest.approx(0.15 / 1.2)
    assert scale(clinic, dicom_without_magnification())["source"] == "assumed_magnification"
    neighbour = service.new_clinic()
    assert scale(neighbour, ours)["source"] == "assumed_magnification"
    assert neighbour.client().delete(f"/v1/units/{unit['id']}").status_code == 404
    assert clinic.client().delete(f"/v1/units/{unit['id']}").status_code == 204
    assert scale(clinic, ours)["source"] == "assumed_magnification"


def test_a_default_belongs_to_one_key(clinic):
    sender = clinic.client("submit").get("/v1/me").json()["id"]
    save(clinic, key_id=sender, pixel_spacing_mm=0.15, magnification=1.25)

    assert scale(clinic, bare_png(), role="submit")["mm_per_px"] == pytest.approx(MM_PER_PX)
    assert scale(clinic, bare_png(), role="staff")["source"] == "anatomy"


def test_saving_again_replaces(clinic):
    save(clinic, **ACME, magnification=1.2)
    second = save(clinic, manufacturer=" ACME ", model="phantom", magnification=1.3).json()

    assert clinic.client("read").get("/v1/units").json()["items"] == [second]


def test_a_submitting_key_changes_only_its_own_default(clinic):
    shared, admins = save(clinic, **ACME, magnification=1.3).json(), save(clinic, mm_per_px=0.1).json()

    assert save(clinic, "submit", **ACME, magnification=1.2).status_code == 403
    assert save(clinic, "read", magnification=1.2).status_code == 403
    assert clinic.client("submit").delete(f"/v1/units/{admins['id']}").status_code == 403
    own = save(clinic, "submit", magnification=1.2).json()
    assert clinic.client("submit").get("/v1/units").json()["items"] == [own, shared]


def test_a_unit_that_says_nothing_too_much_or_names_a_strangers_key_is_refused(clinic, service):
    strangers = service.new_clinic().client().get("/v1/me").json()["id"]

    assert save(clinic, **ACME).status_code == 422
    assert save(clinic, mm_per_px=0.08, magnification=1.25).status_code == 422
    assert save(clinic, key_id=strangers, magnification=1.25).json()["code"] == "no_such_key"
