import pytest

from mandiscan.cases import views
from mandiscan.cases.records import CaseRecord
from mandiscan.clinics import keys
from mandiscan.outcomes.priors import change_between
from tests.support.outcomes import OTHER_UNIT, add_case, correct, made_up, review
from tests.support.subjects import panoramic_result, scan_result


def priors(clinic, record, role="admin"):
    return clinic.client(role).get(f"/v1/analyses/{record.id}/priors").json()["items"]


def measured(mm, source="dicom", sides=("right",), left_mm=None, **fields):
    result = panoramic_result(mm=mm)
    result.scale.source, side = source, result.sides.right
    result.sides.right = side if "right" in sides else None
    result.sides.left = side.model_copy(update={"mcw_mm": left_mm or mm}) if "left" in sides else None
    return shown(made_up("c", result=result, **fields))


def shown(record):
    return views.analysis_of(record, CaseRecord(id="c", clinic="c"))


def test_priors_are_the_current_results_of_this_patients_earlier_cases(clinic, service):
    now = add_case(clinic, 2.24, day="2026-06-01")
    oldest = correct(clinic, add_case(clinic, 3.5, day="2020-01-01"), 2.3, day="2020-01-01")
    earlier = add_case(clinic, 2.73, day="2024-01-01")
    add_case(clinic, day="2026-07-01")
    add_case(clinic, day="2019-01-01", patient={"issuer": "Other hospital"})
    correct(clinic, add_case(clinic, day="2019-01-01"), id="P2", day="2019-01-01")
    add_case(service.new_clinic(), day="2019-01-01")
    found = [(each["id"], each["change"]["verdict"]) for each in priors(clinic, now)]
    assert found == [(earlier.id, "thinner"), (oldest.id, "within_error")]


@pytest.mark.parametrize("id", [None, "ANONYMOUS", "000", "unknown"])
def test_a_missing_id_joins_no_strangers(clinic, id):
    add_case(clinic, id=id, day="2020-01-01")
    assert priors(clinic, add_case(clinic, id=id)) == []


def test_a_link_opens_no_priors_and_a_submit_key_only_its_own(clinic):
    sender = keys.authenticate(clinic.store, clinic.key("submit")).id
    add_case(clinic, day="2020-01-01")
    own, now = add_case(clinic, day="2021-01-01", sender=sender), add_case(clinic, sender=sender)
    assert [each["id"] for each in priors(clinic, now, "submit")] == [own.id]
    token = clinic.client().post(f"/v1/analyses/{now.id}/links").json()["token"]
    by_link = clinic.client().get(
        f"/v1/analyses/{now.id}/priors?token={token}", headers={"Authorization": ""}
    )
    assert by_link.status_code == 401


@pytest.mark.parametrize(
    ("now_mm", "verdict"),
    [(2.57, "thinner"), (2.58, "within_error"), (3.42, "within_error"), (3.43, "thicker")],
)
def test_a_change_is_real_only_beyond_both_errors(now_mm, verdict):
    change = change_between(measured(3), measured(now_mm))  # each from 0.31 below to 0.29 above
    assert (change.verdict, change.error_mm) == (verdict, 0.42)
    assert change.difference_mm == pytest.approx(now_mm - 3)


def test_only_the_sides_that_both_images_show_are_compared():
    change = change_between(measured(3, sides=("right", "left"), left_mm=5), measured(3))
    assert (change.verdict, change.difference_mm) == ("within_error", 0)


def test_one_units_assumed_magnification_is_the_same_both_times():
    assumed = "assumed_magnification"
    assert change_between(measured(3, assumed), measured(2, assumed)).verdict == "thinner"
    across = change_between(measured(3, assumed), measured(2, assumed, unit=OTHER_UNIT))
    assert "scales cannot be compared" in across.statement


@pytest.mark.parametrize(
    ("earlier", "why"),
    [
        (lambda: measured(4, "anatomy"), "scales cannot be compared"),
        (lambda: measured(4, "assumed_magnification"), "scales cannot be compared"),
        (lambda: measured(4, sides=("left",)), "different sides"),
        (lambda: measured(4, patient={"birth_date": "1961-01-01"}), "dates of birth differ"),
        (lambda: measured(4, review=review("rejected")), "rejected"),
        (lambda: shown(made_up("c", None)), "two measured panoramics"),
        (lambda: shown(made_up("c", result=scan_result())), "two measured panoramics"),
    ],
)
def test_what_cannot_be_compared_gives_no_number(earlier, why):
    change = change_between(earlier(), measured(2, patient={"birth_date": "1960-01-01"}))
    assert (change.verdict, change.difference_mm) == ("not_comparable", None)
    assert why in change.statement
