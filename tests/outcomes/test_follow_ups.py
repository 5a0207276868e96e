from datetime import timedelta

import pytest

from mandiscan.schemas.follow_up import today
from tests.support.outcomes import add_case, correct, follow


def shown(clinic, record):
    return clinic.client().get(f"/v1/analyses/{record.id}").json()["follow_up"]


def overdue(clinic):
    return [each["id"] for each in clinic.client().get("/v1/overdue-referrals").json()["items"]]


def test_a_referral_waits_and_is_then_examined(clinic):
    record = add_case(clinic)
    assert shown(clinic, record) is None
    clinic.client().put("/v1/clinic", json={"overdue_after_days": 30})
    referred = follow(clinic, record, state="referred").json()
    assert (referred["due_on"], referred["overdue"]) == (str(today() + timedelta(30)), False)

    follow(clinic, record, state="examined", t_score="\N{MINUS SIGN}2,7", dxa_date="2026-05-01")
    examined = shown(clinic, record)
    assert (examined["t_score"], examined["dxa_date"], examined["due_on"]) == (-2.7, "2026-05-01", None)
    assert examined["referred_on"] == str(today())
    assert clinic.client("staff").delete(f"/v1/cases/{record.case_id}/follow-up").status_code == 204
    assert shown(clinic, record) is None


def test_overdue_referrals_stand_out_until_something_comes_of_them(clinic):
    late, later, _ = (
        add_case(clinic, follow_up={"state": "referred", "due_on": str(today() - timedelta(days))})
        for days in (1, 40, 0)
    )
    assert overdue(clinic) == [later.id, late.id]
    assert follow(clinic, late, state="referred", note="Rang her again").json()["overdue"]
    follow(clinic, later, state="declined")
    assert overdue(clinic) == [late.id]


@pytest.mark.parametrize(
    "body",
    [
        {"state": "cured"},
        {"state": "examined", "t_score": -27},
        {"state": "examined", "t_score": "nan"},
        {"state": "examined", "t_score": True},
        {"state": "examined", "dxa_date": "03/04/2026"},
        {"state": "examined", "dxa_date": "2999-01-01"},
        {"state": "declined", "t_score": -1},
    ],
    ids=str,
)
def test_a_faulty_follow_up_changes_nothing(clinic, body):
    record = add_case(clinic, t_score=0)
    assert follow(clinic, record, **body).status_code == 422
    assert shown(clinic, record)["t_score"] == 0


def test_only_the_clinics_staff_record_one(clinic, service):
    record = add_case(clinic)
    assert [follow(clinic, record, role, state="referred").status_code for role in ("read", "submit")] == [
        403
    ] * 2
    assert follow(service.new_clinic(), record, state="referred").status_code == 404


def test_a_share_link_shows_no_follow_up(clinic):
    record = add_case(clinic, follow_up={"state": "declined", "note": "Cannot afford it"})
    link = clinic.client().post(f"/v1/analyses/{record.id}/links").json()["analysis"]
    assert clinic.client().get(link).json()["follow_up"] is None


def test_a_t_score_stays_with_the_case_but_never_passes_to_another_patient(clinic):
    def examined():
        return clinic.client().get("/v1/statistics").json()["total"]["examined"]

    record = correct(clinic, add_case(clinic, t_score=-3), 2.6)
    assert (shown(clinic, record)["other_patient"], examined()) == (False, 1)
    other = correct(clinic, record, id="P2")
    assert (shown(clinic, other)["other_patient"], examined()) == (True, 0)
    follow(clinic, other, state="examined", t_score=-1)
    assert (shown(clinic, record), examined()) == (None, 1)


def test_the_same_id_of_another_issuer_is_another_patient(clinic):
    record = add_case(clinic, t_score=-3, patient={"issuer": "North"})
    corrected = (correct(clinic, record, patient={"issuer": name}) for name in (None, "NORTH", "South"))
    assert [shown(clinic, one)["other_patient"] for one in corrected] == [False, False, True]


def test_deleting_a_case_erases_its_outcome_and_its_share_of_the_figures(clinic):
    admin = clinic.client()
    add_case(clinic, id="P2", t_score=0)
    before = admin.get("/v1/statistics").json(), admin.get("/v1/cohort.csv").text
    record = add_case(clinic, follow_up={"state": "examined", "t_score": -3, "note": "Fell in May"})
    assert admin.get("/v1/statistics").json() != before[0]
    admin.delete(f"/v1/cases/{record.case_id}")
    assert (admin.get("/v1/statistics").json(), admin.get("/v1/cohort.csv").text) == before
    assert not clinic.store.redis.keys(f"*{record.case_id}*")
    assert "Fell" not in admin.get("/v1/audit").text
