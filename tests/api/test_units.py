import cv2
import numpy as np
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


def listing(clinic, role="admin"):
    return clinic.client(role).get("/v1/units").json()


def settle(clinic, unit, role="staff", **params):
    answer = clinic.client(role).post(f"/v1/units/{unit['id']}/reanalyses", params=params)
    assert answer.status_code == 202
    return [clinic.ended(id) for id in answer.json()["queued"]]


def again(clinic, analysis, **changes):
    path = f"/v1/analyses/{analysis['id']}/reanalyses"
    return clinic.client().post(path, json=changes, params={"wait": 50}).json()


def other_sized_png():
    pixels = cv2.imdecode(np.frombuffer(bare_png(), np.uint8), cv2.IMREAD_GRAYSCALE)
    return cv2.imencode(".png", pixels[:, 8:])[1].tobytes()


@pytest.mark.parametrize("picture_first", [True, False])
def test_a_scale_with_no_names_goes_to_one_units_pictures_for_the_whole_clinic(clinic, picture_first):
    if picture_first:
        scale(clinic, bare_png(), role="staff")
    saved = save(clinic, "staff", mm_per_px=MM_PER_PX).json()

    assert scale(clinic, dicom_without_magnification(), role="staff")["unit"] is None
    if not picture_first:
        assert scale(clinic, bare_png(), role="staff")["source"] == "request"
    assert scale(clinic, other_sized_png(), role="staff")["source"] == "anatomy"
    colleagues = clinic.analyse(bare_png(), role="submit")
    name = colleagues["study"]["unit"]["name"]
    assert colleagues["result"]["scale"]["unit"] == {"id": saved["id"], "name": name}

    save(clinic, "staff", mm_per_px=0.125)
    assert [unit["mm_per_px"] for unit in listing(clinic)["items"]] == [MM_PER_PX, 0.125]


def test_a_submitting_keys_scale_stays_its_own(clinic):
    sender = clinic.client("submit").get("/v1/me").json()["id"]
    save(clinic, key_id=sender, pixel_spacing_mm=0.15, magnification=1.25)

    assert scale(clinic, bare_png(), role="submit")["mm_per_px"] == pytest.approx(MM_PER_PX)
    assert scale(clinic, bare_png(), role="staff")["source"] == "anatomy"
    assert listing(clinic, "submit")["unsaved"] == []


def test_waiting_results_are_settled_in_one_step_and_only_then(clinic):
    renamed, moved, thick = (clinic.analyse(bare_png(mm), age=70) for mm in (2.8, 2.8, 5.5))
    (seen,) = listing(clinic)["unsaved"]
    assert (seen["id"], seen["cases"], seen["waiting"]) == (thick["study"]["unit"]["id"], 3, 2)

    unit = save(clinic, size_px=seen["size_px"], mm_per_px=MM_PER_PX).json()
    site = [round(value) for value in moved["result"]["sides"]["left"]["site"]]
    corrected = [again(clinic, renamed, patient_name="Silva^Ana"), again(clinic, moved, site_left=site)]
    assert [one["result"]["scale"] for one in corrected] == [renamed["result"]["scale"]] * 2
    assert (unit["waiting"], unit["warning"], listing(clinic)["items"][0]["waiting"]) == (2, None, 2)

    settled = settle(clinic, unit)
    assert {one["rerun_of"] for one in settled} == {one["id"] for one in corrected}
    assert [one["result"]["diagnosis"]["refer"] for one in settled] == [True, True]
    assert settle(clinic, unit) == []
    assert [one["rerun_of"] for one in settle(clinic, unit, all=True)] == [thick["id"]]
    # A scale that is corrected leaves wrong every result that used it.
    assert save(clinic, size_px=seen["size_px"], mm_per_px=0.125).json()["waiting"] == 3


def test_settling_does_not_bring_back_a_rejected_result(clinic):
    rejected, waiting = (clinic.analyse(bare_png(2.8), age=70) for _ in range(2))
    clinic.client().post(f"/v1/analyses/{rejected['id']}/reviews", json={"decision": "rejected"})
    unit = save(clinic, size_px=waiting["study"]["unit"]["size_px"], mm_per_px=MM_PER_PX).json()

    assert unit["waiting"] == 1
    assert [one["rerun_of"] for one in settle(clinic, unit, all=True)] == [waiting["id"]]


def test_a_unit_whose_jaws_are_all_too_large_is_warned_of(clinic):
    unit = save(clinic, **ACME, magnification=1).json()
    results = [clinic.analyse(dicom_without_magnification(Manufacturer="Acme"))["result"] for _ in range(3)]

    warned = ["unit_scale_doubtful" in [warning["code"] for warning in one["warnings"]] for one in results]
    assert (unit["warning"], warned) == (None, [False, False, True])
    assert "too large" in listing(clinic)["items"][0]["warning"]
    assert save(clinic, **ACME, magnification=1.25).json()["warning"] is None


def test_a_magnification_alone_erases_no_pixel_size(clinic):
    save(clinic, **ACME, pixel_spacing_mm=0.1, magnification=1.2)
    save(clinic, size_px=[2900, 1250], mm_per_px=0.08)

    assert save(clinic, **ACME, magnification=1.3).json()["pixel_spacing_mm"] == 0.1
    assert save(clinic, size_px=[2900, 1250], magnification=1.3).status_code == 422


@pytest.mark.parametrize(
    "unit",
    [ACME | {"mm_per_px": 0.959}, {"pixel_spacing_mm": 0.959}, {"size_px": [2900, 1250], "mm_per_px": 0.2}],
)
def test_a_scale_that_no_panoramic_has_is_not_saved(clinic, unit):
    assert save(clinic, **unit).json()["code"] == "implausible_scale"
    assert listing(clinic)["items"] == []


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
