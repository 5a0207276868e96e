import csv

import numpy as np
import pytest

from mandiscan.cases.summaries import ROW
from mandiscan.client import Client
from mandiscan.outcomes.accuracy import accuracy_of
from mandiscan.outcomes.drift import drift_of
from mandiscan.schemas.units import unit_of
from tests.support.cohorts import run, run_json
from tests.support.outcomes import OTHER_UNIT, UNIT, add_case, correct, review
from tests.support.service import panoramic_dicom
from tests.support.subjects import scan_result


def figures(clinic, **selection):
    return clinic.client("read").get("/v1/statistics", params=selection).json()


def picked(counts, *names):
    return tuple(counts[name] for name in names)


def screened(refers, ill, examined):
    rows = np.zeros(len(refers), ROW)
    rows["patient"], rows["decided"], rows["refers"] = range(len(rows)), True, refers
    rows["t_score"] = np.where(examined, np.where(ill, -2.5, -2.4), np.nan)
    return rows


def test_counts_by_month_and_unit(clinic):
    correct(clinic, add_case(clinic, 4.5), 2.4)
    add_case(clinic, 3.6, follow_up={"state": "referred", "due_on": "2026-04-01"})
    add_case(clinic, None, day="2026-04-30", unit=OTHER_UNIT)
    add_case(clinic, result=scan_result(), day="2026-04-01", unit=None)
    add_case(clinic, 1.5, patient={"age": 20})
    add_case(clinic, sample="panoramic")
    add_case(clinic, None, status="queued", error=None)

    found = figures(clinic)
    assert picked(found["total"], "studies", "refused", "referrals", "overdue") == (5, 1, 2, 1)
    assert picked(found["total"], "refusal_rate", "referral_rate", "agreement") == (0.2, 0.5, None)
    assert [picked(month, "month", "studies", "median_width_mm") for month in found["months"]] == [
        ("2026-03", 3, 3.0),
        ("2026-04", 2, None),
    ]
    assert [picked(unit, "id", "name", "studies") for unit in found["units"]] == [
        (UNIT.id, "Acme Pan 1", 3),
        (OTHER_UNIT.id, "Bolt Wide", 1),
        (None, "Other or unknown units", 1),
    ]
    assert found["samples_left_out"] == 1
    selections = [{"unit": UNIT.id}, {"kind": "cbct"}, {"date_from": "2026-04-30"}, {"date_to": "2026-04-01"}]
    assert [figures(clinic, **each)["total"]["studies"] for each in selections] == [3, 1, 1, 4]
    assert figures(clinic, samples=True)["total"]["studies"] == 6


def test_a_rejected_result_counts_against_agreement_and_in_no_finding(clinic):
    reviews = [review("confirmed"), review("confirmed", verdict_changed=True), review("rejected"), None]
    for number, each in enumerate(reviews):
        add_case(clinic, id=f"P{number}", review=each, t_score=-3)
    found = figures(clinic)
    assert picked(found["total"], "reviewed", "rejected", "agreement", "referrals") == (3, 1, 0.3333, 3)
    assert found["accuracy"]["undecided"]["examined"] == 1
    assert "P2," not in clinic.client().get("/v1/cohort.csv").text


def test_a_new_clinic_and_a_submit_key(clinic):
    found = figures(clinic)
    assert (found["total"]["studies"], found["months"], found["units"]) == (0, [], [])
    assert found["accuracy"]["statement"].startswith("No DXA result")
    for path in ("statistics", "cohort.csv", "overdue-referrals"):
        assert clinic.client("submit").get(f"/v1/{path}").status_code == 403


def test_cropped_pictures_do_not_each_get_a_row(clinic):
    for width in range(1000, 1023):
        add_case(clinic, unit=unit_of(None, None, size_px=(width, 500)))
    assert [unit["studies"] for unit in figures(clinic)["units"]] == [1] * 20 + [3]


def test_each_patient_counts_once_and_only_with_a_verdict(clinic):
    add_case(clinic, 2.4, t_score=-3, day="2020-01-01")
    add_case(clinic, 3.6)
    add_case(clinic, 3.6, patient={"issuer": "Other"}, t_score=0)
    add_case(clinic, None, id="P3", t_score=-3)
    add_case(clinic, result=scan_result(), id="P4", t_score=-3)
    accuracy = figures(clinic)["accuracy"]
    groups = [tuple(accuracy[name].values()) for name in ("referred", "unreferred", "undecided")]
    assert groups == [(1, 1, 1), (1, 1, 0), (1, 1, 1)]


def test_with_only_referred_patients_examined_sensitivity_is_not_known():
    refers = np.arange(500) < 100
    accuracy = accuracy_of(screened(refers, np.arange(500) < 40, np.arange(500) < 109))
    assert (accuracy.enough, accuracy.sensitivity, accuracy.specificity) == (False, None, None)
    assert "Too few unreferred patients were examined" in accuracy.statement
    assert accuracy.ppv.value == 0.4
    assert accuracy.ppv.interval == pytest.approx((0.308, 0.498), abs=0.005)  # Jeffreys's, of 40 in 100


def test_with_everybody_examined_the_figures_are_the_plain_ones():
    refers, ill = np.repeat([[1, 1], [1, 0], [0, 0], [0, 1]], [30, 20, 140, 10], axis=0).T
    found = accuracy_of(screened(refers, ill, True))
    values = [each.value for each in (found.sensitivity, found.specificity, found.ppv, found.npv)]
    assert values == [0.75, 0.875, 0.6, 0.933]


def test_the_intervals_hold_the_truth_though_few_unreferred_patients_are_examined():
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        ill = rng.random(1000) < 0.2
        refers = rng.random(1000) < np.where(ill, 0.6, 0.15)
        found = accuracy_of(screened(refers, ill, rng.random(1000) < np.where(refers, 0.8, 0.06)))
        truths = [(found.sensitivity.interval, 0.6), (found.specificity.interval, 0.85)]
        held.append([low <= truth <= high for (low, high), truth in truths])
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.045)


@pytest.mark.parametrize(("factor", "drifted"), [(1, False), (1.02, False), (1.25, True), (0.85, True)])
def test_a_changed_scale_shows_as_drift(factor, drifted):
    rows = np.zeros(4000, ROW)
    rows["day"] = np.datetime64("2026-12-31") - np.arange(len(rows)) // 10
    rows["width_mm"] = np.random.default_rng(0).lognormal(1.2, 0.22, len(rows))
    rows["width_mm"][:900] *= factor
    drift = drift_of(rows)
    assert drift.drifted == drifted
    assert drift.interval[0] < factor - 1 < drift.interval[1]
    assert drift_of(rows[:920]) is None


def test_from_recorded_outcomes_to_an_active_model_with_no_file_edited(clinic, tmp_path):
    """In this clinic osteoporosis reaches up to 3.8 mm, which the published limit misses."""
    ids = ["=1+1", 'a,"b";', "Ünal 山田", None, "N/A", "Total", *(f"{number:04}" for number in range(1, 15))]
    for number, id in enumerate(ids):
        add_case(clinic, 3.3 + number % 2 * 1.3 + number / 40, id=id, t_score=0 if number % 2 else -3)
    add_case(clinic, 4.8, id="0001", patient={"issuer": "Other"}, t_score=0)
    for left_out in ({"t_score": None}, {"mm": None}, {"result": scan_result()}, {"sample": "panoramic"}):
        add_case(clinic, **{"id": "X", "t_score": -3} | left_out)

    table, model = tmp_path / "cohort.csv", tmp_path / "own.json"
    with Client(clinic.url, clinic.key()) as client:
        table.write_bytes(client.cohort_csv())
        assert client.statistics().accuracy.sensitivity is None
    assert next(csv.DictReader(table.open(encoding="utf-8")))["patient_id"] == "'=1+1"
    card = run_json("train", table, "--name", "own", "-o", model)["card"]
    assert (card["patients"], card["positive_patients"]) == (21, 10)

    image = panoramic_dicom(3.6)
    assert not clinic.analyse(image, age=60)["result"]["diagnosis"]["refer"]
    run(
        "models",
        "upload",
        model,
        "--activate",
        env={"MANDISCAN_URL": clinic.url, "MANDISCAN_API_KEY": clinic.key()},
    )
    diagnosis = clinic.analyse(image, age=60)["result"]["diagnosis"]
    assert (diagnosis["model"]["name"], diagnosis["refer"]) == ("own", True)


def test_the_units_to_filter_by_are_those_of_the_cases_busiest_first(clinic):
    def names():
        return clinic.client("read").get("/v1/units/names").json()["items"]

    assert names() == []
    add_case(clinic, unit=None)
    add_case(clinic)
    for _ in range(2):
        add_case(clinic, None, unit=OTHER_UNIT)  # refused, so it has no scale
    assert names() == [{"id": unit.id, "name": unit.name} for unit in (OTHER_UNIT, UNIT)]
    assert clinic.client("submit").get("/v1/units/names").status_code == 403
