import gzip

import cv2
import nibabel
import numpy as np
import pytest

from mandiscan.cases import retention
from mandiscan.phantoms.cbct import draw_jaw
from mandiscan.phantoms.cbct_anatomy import Lesion
from mandiscan.phantoms.cbct_series import series_datasets
from tests.api.test_reanalyses import again
from tests.reports.test_pdf import words
from tests.support.instances import as_bytes, check_valid, panoramic
from tests.support.outcomes import decide
from tests.support.pictures import MM_PER_PX, bare_png
from tests.support.service import PATIENCE_S


def edit(clinic, analysis, role="staff", keep_referral=False, **edits):
    query = {"wait": PATIENCE_S, "keep_referral": keep_referral}
    return clinic.client(role).post(f"/v1/analyses/{analysis['id']}/edits", params=query, json=edits)


def fetch(clinic, analysis, name):
    return clinic.client().get(f"/v1/analyses/{analysis['id']}/{name}").raise_for_status()


def widened(analysis, side, times):
    traced = analysis["result"]["sides"][side]
    lower, upper = (np.array(traced[f"{name}_margin"]) for name in ("lower", "upper"))
    return {f"margins_{side}": {"upper": (lower + times * (upper - lower)).tolist()}}


def label(result):
    return result["diagnosis"]["label"]


def test_a_dragged_margin_outlasts_a_new_scale_a_new_age_and_the_images(clinic):
    first = clinic.analyse(bare_png(2.4), mm_per_px=MM_PER_PX, age=60)
    right = edit(clinic, first, **widened(first, "right", 1.5)).json()
    both = edit(clinic, right, **widened(first, "left", 1.5)).json()
    assert both["automatic"] == first["result"]
    assert both["result"]["mcw"]["mm"] == pytest.approx(1.5 * first["result"]["mcw"]["mm"], abs=0.05)
    assert (label(first["result"]), label(both["result"])) == ("low_bmd_suspected", "intermediate")
    assert both["changed"] == [{"option": "margins_left", "before": None, "after": "drawn by hand"}]

    scaled = again(clinic, both, mm_per_px=1.1 * MM_PER_PX).json()
    assert scaled["result"]["mcw"]["mm"] == pytest.approx(1.1 * both["result"]["mcw"]["mm"], abs=0.02)
    assert scaled["automatic"]["mcw"]["mm"] == pytest.approx(1.1 * first["result"]["mcw"]["mm"], abs=0.1)

    retention._expire(clinic.store, scaled["id"])
    older = again(clinic, scaled, age=71).json()
    assert older["result"]["sides"] == scaled["result"]["sides"]
    assert decide(clinic, older, "confirmed").json()["verdict_changed"]
    assert clinic.client().get("/v1/statistics").json()["total"]["agreement"] == 0

    back = edit(clinic, older, margins_right=None, margins_left=None).json()
    assert (back["automatic"], back["result"], back["review"]) == (None, older["automatic"], None)


def test_every_report_says_what_was_done_by_hand(clinic, tmp_path):
    first = clinic.analyse(as_bytes(panoramic(3.6)))
    x, y = map(round, first["result"]["sides"]["right"]["site"])
    moved = again(clinic, first, site_right=[x - 20, y]).json()
    assert "site was placed by hand on the right" in words(fetch(clinic, moved, "report.pdf").content)

    edited = edit(clinic, moved, dropped_side="left", erosion_grade="C3").json()
    result, said = edited["result"], edited["result"]["wordings"]["by_hand"]
    assert (result["sides"]["left"], result["mci"]["grade"]) == (None, "C3")
    assert result["mcw"]["mm"] == moved["result"]["sides"]["right"]["mcw_mm"]
    assert result["diagnosis"]["refer"]
    left_mm = first["result"]["sides"]["left"]["mcw_mm"]
    for part in ("placed by hand", f"left out (software: {left_mm:.2f} mm)", "by eye: C3 (software: C1)"):
        assert part in said
    for name in ("report.pdf", "letter.pdf"):
        assert said in words(fetch(clinic, edited, name).content)
    for name in ("sr.dcm", "overlay.dcm", "fhir.json"):
        assert said.encode() in fetch(clinic, edited, name).content
    check_valid(fetch(clinic, edited, "sr.dcm").content, tmp_path)


def test_a_caliper_measures_a_refused_image_once_it_has_a_scale(clinic, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (600, 1200), np.uint8)
    refused = clinic.analyse(cv2.imencode(".png", noise)[1].tobytes(), age=70)
    unscaled = edit(clinic, refused, caliper_right=[[400, 480], [409, 492]]).json()
    assert (unscaled["error"]["code"], unscaled["current"]) == ("scale_unknown", False)

    measured = again(clinic, unscaled, mm_per_px=0.18).json()
    assert (measured["current"], measured["automatic"], measured["result"]["mcw"]["mm"]) == (True, None, 2.7)
    assert measured["result"]["diagnosis"]["refer"]
    assert "software alone gave no result" in words(fetch(clinic, measured, "report.pdf").content)
    check_valid(fetch(clinic, measured, "sr.dcm").content, tmp_path)

    both = edit(clinic, again(clinic, measured, age=71).json(), caliper_left=[[800, 490], [800, 465]]).json()
    assert (both["result"]["mcw"]["mm"], label(both["result"])) == (3.6, "intermediate")
    assert refused["error"]["code"] in [warning["code"] for warning in both["result"]["warnings"]]


def test_an_edit_that_cannot_be_used_leaves_the_result_standing(clinic):
    first = clinic.analyse(bare_png(2.4), mm_per_px=MM_PER_PX)
    crossed = edit(clinic, first, **widened(first, "right", -1)).json()
    assert (crossed["error"]["code"], crossed["result"], crossed["automatic"]) == (
        "edit_unusable",
        None,
        None,
    )
    assert edit(clinic, first, dismissed_regions=[1]).status_code == 422
    assert edit(clinic, first, dropped_side="left", caliper_left=[[1, 1], [2, 2]]).status_code == 422
    assert edit(clinic, first, "submit", dropped_side="left").status_code == 403
    assert edit(clinic, first, dropped_side=None).json() == first == clinic.ended(first["id"])


def test_a_site_on_the_chin_does_not_replace_a_referral_and_a_site_can_be_taken_back(clinic):
    first = clinic.analyse(bare_png(2.4), mm_per_px=MM_PER_PX)
    x, y = map(round, first["result"]["sides"]["right"]["site"])
    chin = again(clinic, first, site_right=[first["result"]["size_px"][0] // 2, y]).json()
    assert chin["error"]["code"] == again(clinic, chin, age=70).json()["error"]["code"] == "site_misplaced"
    assert clinic.ended(first["id"]) == first

    dropped = edit(clinic, first, dropped_side="right").json()
    moved = again(clinic, dropped, site_right=[x - 30, y]).json()
    assert (moved["edits"]["dropped_side"], moved["result"]["sides"]["right"]["placed_by_hand"]) == (
        None,
        True,
    )
    assert again(clinic, moved, site_right=None).json()["result"] == first["result"]


def test_a_correction_that_withdraws_a_referral_can_be_held_until_it_is_adopted(clinic):
    first = clinic.analyse(bare_png(2.4), mm_per_px=MM_PER_PX, age=70)

    def correct(analysis, age):
        path, query = f"/v1/analyses/{analysis['id']}/reanalyses", {"wait": PATIENCE_S, "keep_referral": True}
        return clinic.client().post(path, params=query, json={"age": age}).json()

    def adopt(analysis):
        return clinic.client().post(f"/v1/analyses/{analysis['id']}/adoption")

    held = correct(first, 7)
    assert (held["held"], held["current"], label(held["result"])) == (True, False, "not_applicable")
    assert clinic.ended(first["id"]) == first
    assert decide(clinic, held, "confirmed").status_code == 409

    second = correct(first, 77)
    assert (second["held"], second["current"]) == (False, True)
    assert adopt(held).json()["code"] == "not_current"

    adopted = adopt(correct(second, 37)).json()
    assert (adopted["held"], adopted["current"], adopted["supersedes"]) == (False, True, second["id"])
    assert adopt(adopted).json() == adopted


def test_not_known_clears_a_headers_age_and_sex_until_one_is_stated(clinic):
    first = clinic.analyse(as_bytes(panoramic(PatientSex="M", PatientBirthDate="", PatientAge="030Y")))
    cleared = again(clinic, first, not_known="age,sex").json()
    assert (cleared["patient"]["age"], cleared["patient"]["sex"]) == (None, None)
    assert (label(first["result"]), label(cleared["result"])) == ("not_applicable", "intermediate")
    aged = again(clinic, cleared, age=70).json()
    assert (aged["patient"]["age"], aged["patient"]["sex"], aged["options"]["not_known"]) == (
        70,
        None,
        ["sex"],
    )
    restored = again(clinic, aged, not_known=None).json()
    assert (restored["patient"]["age"], restored["patient"]["sex"]) == (70, "M")
    assert again(clinic, restored, not_known=["age"]).json()["patient"]["age"] is None


def test_a_dismissed_region_leaves_the_verdict_the_pictures_and_the_labels(clinic):
    jaw = draw_jaw(voxel_mm=0.8, lesions=[Lesion("sclerotic", -35), Lesion("sclerotic", 35)])
    first = clinic.analyse(*map(as_bytes, series_datasets(jaw.volume)))
    found = first["result"]["regions"]
    assert len(found) == 2

    def labels(analysis):
        file = gzip.decompress(fetch(clinic, analysis, "mask.nii.gz").content)
        return np.asarray(nibabel.Nifti1Image.from_bytes(file).dataobj)

    second = edit(clinic, first, dismissed_regions=[1]).json()
    assert (second["result"]["regions"], second["automatic"]["regions"]) == (found[1:], found)
    shown = [fetch(clinic, analysis, "viewer.json").json()["regions"] for analysis in (first, second)]
    assert shown[1] == shown[0][1:]
    before, after = labels(first), labels(second)
    assert after.max() == 2
    assert np.count_nonzero((before == 3) != (after == 2)) < 0.01 * np.count_nonzero(before == 3)

    measured_again = again(clinic, second).json()
    assert measured_again["result"]["regions"] == found[1:]
    held = edit(clinic, measured_again, keep_referral=True, dismissed_regions=[2, 1]).json()
    assert (held["held"], label(held["result"])) == (True, "no_bone_changes")
    assert "dismissed 2 regions" in words(fetch(clinic, held, "report.pdf").content, pages=2)
