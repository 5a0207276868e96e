import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.cases.revisions import changed_options
from mandiscan.schemas.options import Options
from tests.support.pictures import MM_PER_PX, bare_png, dicom_without_magnification
from tests.support.service import PATIENCE_S


def again(clinic, analysis, role="admin", **changes):
    path = f"/v1/analyses/{analysis['id']}/reanalyses"
    return clinic.client(role).post(path, params={"wait": PATIENCE_S}, json=changes)


def test_the_new_result_says_what_changed_and_the_first_is_kept(clinic):
    first = clinic.analyse(bare_png(), mm_per_px=0.1, patient_id="P1")

    second = again(clinic, first, pixel_spacing_mm=0.15, magnification="1,25").json()

    assert second["result"]["scale"]["mm_per_px"] == pytest.approx(MM_PER_PX)
    assert second["result"]["mcw"]["mm"] == pytest.approx(3.6, abs=0.15)
    assert (second["rerun_of"], second["supersedes"]) == (first["id"], first["id"])
    assert second["patient"]["id"] == "P1"
    assert {change["option"]: (change["before"], change["after"]) for change in second["changed"]} == {
        "mm_per_px": (0.1, None),
        "pixel_spacing_mm": (None, 0.15),
        "magnification": (None, 1.25),
    }
    assert clinic.ended(first["id"]) == first | {"superseded_by": second["id"]}


def test_null_clears_an_option(clinic):
    first = clinic.analyse(bare_png(), mm_per_px=MM_PER_PX)

    assert again(clinic, first, mm_per_px=None).json()["result"]["scale"]["source"] == "anatomy"


def test_a_failed_second_try_does_not_replace_a_referral_but_a_third_made_from_it_does(clinic):
    first = clinic.analyse(bare_png(2), mm_per_px=MM_PER_PX)

    failed = again(clinic, first, mm_per_px=1.2).json()
    assert failed["error"]["code"] == "implausible_scale"
    assert clinic.ended(first["id"]) == first

    third = again(clinic, failed, mm_per_px=0.125).json()
    assert (third["supersedes"], clinic.ended(first["id"])["superseded_by"]) == (first["id"], third["id"])


def test_one_result_stands_at_a_time_and_deleting_it_brings_back_the_one_before(clinic):
    def standing():
        items = clinic.client().get("/v1/analyses").json()["items"]
        return [item["id"] for item in items if not item["superseded_by"]]

    first = clinic.analyse(bare_png())
    second, third = (again(clinic, first, age=age).json() for age in (60, 70))

    assert standing() == [third["id"]]
    clinic.client().delete(f"/v1/analyses/{second['id']}")
    assert standing() == [third["id"]]
    clinic.client().delete(f"/v1/analyses/{third['id']}")
    assert standing() == [first["id"]]


def test_the_images_outlive_the_first_analysis(clinic):
    first = clinic.analyse(bare_png())
    second = again(clinic, first, mm_per_px=MM_PER_PX).json()

    clinic.client().delete(f"/v1/analyses/{first['id']}")

    assert clinic.client().get(f"/v1/analyses/{second['id']}/overlay.png").status_code == 200


def test_a_colleagues_second_try_keeps_the_senders_unit_and_sight(clinic):
    clinic.client("submit").post("/v1/units", json={"magnification": 1.2})
    clinic.client("staff").post("/v1/units", json={"magnification": 1.3})
    first = clinic.analyse(dicom_without_magnification(), role="submit")

    second = again(clinic, first, role="staff", age=70).json()

    assert second["result"]["scale"]["mm_per_px"] == pytest.approx(0.15 / 1.2)
    assert clinic.client("submit").get(f"/v1/analyses/{second['id']}").status_code == 200


def test_bad_changes_and_other_callers_are_refused(clinic, service):
    first = clinic.analyse(b"not an image")

    assert "magnifcation" in again(clinic, first, magnifcation=1.3).json()["detail"]
    assert again(clinic, first, magnifcation=None).status_code == 422
    assert again(clinic, first, role="read").status_code == 403
    assert again(service.new_clinic(), first).status_code == 404
    assert len(clinic.client().get("/v1/analyses").json()["items"]) == 1


@pytest.mark.parametrize(
    ("kind", "label"), [("panoramic", "intermediate"), ("cbct", "bone_changes_suspected")]
)
def test_the_sample_is_analysed_like_an_upload(clinic, kind, label):
    sample = clinic.client("submit").post(f"/v1/samples/{kind}", params={"wait": PATIENCE_S}).json()

    assert (sample["result"]["kind"], sample["result"]["diagnosis"]["label"]) == (kind, label)
    assert again(clinic, sample).json()["study"] == sample["study"]


VALUES = {"mm_per_px": 0.1, "magnification": 1.2, "site_left": "9,9", "roi_left": "1,1,9,9", "age": 60}
some_options = st.sets(st.sampled_from(list(VALUES))).map(
    lambda names: Options(**{n: VALUES[n] for n in names})
)


@given(some_options, some_options)
def test_what_is_stated_always_takes_effect(first, stated):
    changed = changed_options(first, stated, cleared=set())

    assert changed.model_dump(include=stated.model_fields_set) == stated.model_dump(exclude_unset=True)
    assert changed.age == (stated.age or first.age)
    if stated.magnification:
        assert changed.mm_per_px == stated.mm_per_px
    if stated.site_left:
        assert changed.roi_left == stated.roi_left
