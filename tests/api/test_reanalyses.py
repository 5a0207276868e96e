import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.cases import retention
from mandiscan.cases.corrections import changed_options
from mandiscan.schemas.options import Options
from tests.support.instances import parse
from tests.support.pictures import MM_PER_PX, bare_png, dicom_without_magnification
from tests.support.service import PATIENCE_S, panoramic_dicom, scan_files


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
    assert clinic.ended(first["id"]) == first | {
        "superseded_by": second["id"],
        "current": False,
        "stage": None,
    }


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


def listed(clinic, **query):
    return [item["id"] for item in clinic.client().get("/v1/analyses", params=query).json()["items"]]


def test_one_result_stands_at_a_time_and_deleting_it_brings_back_the_one_before(clinic):
    first = clinic.analyse(bare_png())
    second = again(clinic, first, patient_name="Wrong").json()
    third = again(clinic, second, patient_name="Right").json()

    assert listed(clinic) == [third["id"]]
    assert listed(clinic, current="all") == [third["id"], second["id"], first["id"]]
    clinic.client().delete(f"/v1/analyses/{second['id']}")
    assert listed(clinic) == [third["id"]]
    history = clinic.client().get(f"/v1/cases/{first['case_id']}")
    assert second["id"] not in history.text
    assert "Wrong" not in history.text
    assert history.json()["revisions"][0]["supersedes"] == first["id"]
    clinic.client().delete(f"/v1/analyses/{third['id']}")
    revived = clinic.ended(first["id"])
    assert revived["result"]["warnings"].pop(0)["code"] == "correction_deleted"
    assert revived == first


def test_a_correction_from_a_second_tab_is_refused_and_the_referral_stands(clinic):
    first = clinic.analyse(bare_png(2))
    second = again(clinic, first, mm_per_px=MM_PER_PX).json()

    refused = again(clinic, first, patient_name="Silva^Ana")

    assert refused.status_code == 409
    assert (refused.json()["code"], refused.json()["current_id"]) == ("not_current", second["id"])
    assert second["id"] in refused.json()["detail"]
    assert listed(clinic, refer=True) == [second["id"]]


def test_a_run_of_the_papers_method_does_not_replace_a_referral(clinic):
    first = clinic.analyse(bare_png(2), mm_per_px=MM_PER_PX)

    paper = again(clinic, first, method="paper").json()

    assert (paper["status"], paper["current"]) == ("succeeded", False)
    assert listed(clinic, refer=True) == [first["id"]]


def test_a_refused_images_patient_can_be_corrected(clinic):
    first = clinic.analyse(b"not an image", patient_id="WRONG")

    second = again(clinic, first, patient_id="RIGHT").json()

    assert (listed(clinic, patient_id="WRONG"), listed(clinic, patient_id="RIGHT")) == ([], [second["id"]])


def test_deleting_a_case_revives_nothing_and_ends_its_links(clinic, service):
    first = clinic.analyse(b"not an image", patient_id="WRONG", role="staff")
    link = clinic.client().post(f"/v1/analyses/{first['id']}/links").json()["analysis"]
    again(clinic, first, patient_id="RIGHT")
    case = f"/v1/cases/{first['case_id']}"

    for stranger in (service.new_clinic().client(), clinic.client("submit")):
        assert stranger.get(case).status_code == 404
    assert service.new_clinic().client().delete(case).status_code == 404
    assert clinic.client("staff").delete(case).status_code == 403
    assert clinic.client().delete(case).status_code == 204

    assert listed(clinic, current="all") == []
    assert [clinic.client().get(path).status_code for path in (case, link)] == [404, 404]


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


MEASURED = ("scale", "mcw", "sides", "features")


def test_a_changed_age_is_judged_again_after_the_images_have_expired(clinic):
    first = clinic.analyse(panoramic_dicom(2, 7, 0.16))
    retention._expire(clinic.store, first["id"])

    young = again(clinic, first, age=30, weight_kg=50).json()
    assert (young["current"], young["result"]["diagnosis"]["label"]) == (True, "not_applicable")
    assert [young["result"][name] for name in MEASURED] == [first["result"][name] for name in MEASURED]

    as_in_header = again(clinic, young, age=None, weight_kg=None).json()
    assert (as_in_header["patient"], as_in_header["result"]) == (first["patient"], first["result"])
    report = parse(clinic.client().get(f"/v1/analyses/{as_in_header['id']}/sr.dcm").content)
    (source,) = (
        report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    )
    assert [source.ReferencedSOPInstanceUID] == first["result"]["provenance"]["sources"][0]["instance_uids"]

    by_svm = again(clinic, as_in_header, model="hac-svm-simulated").json()
    assert by_svm["result"]["diagnosis"]["model"]["score"] > 0.5
    assert "hac-svm-simulated.json" in by_svm["result"]["provenance"]["weights"]
    assert again(clinic, by_svm, magnification=1.3).json()["code"] == "images_expired"


def test_a_corrected_name_does_not_bring_in_the_model_activated_since(clinic):
    first = clinic.analyse(bare_png(), mm_per_px=MM_PER_PX)
    clinic.client().post("/v1/models/hac-svm-simulated/activate").raise_for_status()

    renamed = again(clinic, first, patient_name="Right").json()

    assert renamed["result"] == first["result"]
    assert again(clinic, renamed).json()["result"]["diagnosis"]["model"]["name"] == "hac-svm-simulated"


def test_a_scan_that_is_judged_again_keeps_its_pictures(clinic):
    first = clinic.analyse(*scan_files())

    second = again(clinic, first, antiresorptive=True).json()

    assert second["result"]["warnings"][-1]["code"] == "antiresorptive"
    overlays = [
        clinic.client().get(f"/v1/analyses/{one['id']}/overlay.png").content for one in (first, second)
    ]
    assert overlays[0] == overlays[1]
    assert overlays[0].startswith(b"\x89PNG")
