import csv
import io
from datetime import timedelta

import pytest

from mandiscan.backend.transactions import transact
from mandiscan.cases import histories, revisions, submission
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.follow_up import today
from tests.support.outcomes import OTHER_UNIT, UNIT, add_case, correct, decide, follow, made_up
from tests.support.subjects import panoramic_result, scan_result

THIN_MM, THICK_MM = 2.4, 4.6


def worklist(clinic, **filters):
    response = clinic.client("read").get("/v1/worklist", params=filters)
    assert response.status_code == 200, response.text
    return response.json()


def listed(clinic, **filters):
    return [analysis["patient"]["id"] for analysis in worklist(clinic, **filters)["items"]]


def counts(clinic, **filters):
    return {stage: count for stage, count in worklist(clinic, **filters)["counts"].items() if count}


def inconclusive():
    result = panoramic_result()
    result.diagnosis.label, result.diagnosis.refer = "inconclusive", False
    return result


def test_a_referral_goes_from_review_through_waiting_to_done(clinic):
    record = add_case(clinic, THIN_MM)
    assert counts(clinic) == {"to_review": 1}
    decide(clinic, {"id": record.id}, "confirmed")
    assert counts(clinic) == {"referred": 1}, "it is not done until somebody knows what became of it"
    follow(clinic, record, state="referred", due_on=str(today()))
    assert (counts(clinic), listed(clinic, overdue=True)) == ({"referred": 1}, [])
    follow(clinic, record, state="referred", due_on=str(today() - timedelta(1)))
    assert (counts(clinic), listed(clinic, overdue=True)) == ({"referred": 1, "overdue": 1}, ["P1"])
    follow(clinic, record, state="examined", t_score=-2.7)
    assert counts(clinic) == {"done": 1}
    clinic.client().delete(f"/v1/cases/{record.case_id}")
    assert counts(clinic) == {}


def test_a_new_revision_is_to_be_reviewed_again(clinic):
    record = add_case(clinic, THICK_MM)
    decide(clinic, {"id": record.id}, "confirmed")
    assert counts(clinic) == {"done": 1}
    later = correct(clinic, record, THIN_MM)
    assert counts(clinic) == {"to_review": 1}
    assert [analysis["id"] for analysis in worklist(clinic)["items"]] == [later.id]


def test_counts_and_rows_follow_the_kind_and_the_unit(clinic):
    add_case(clinic, id="thin")
    add_case(clinic, id="other", unit=OTHER_UNIT)
    add_case(clinic, id="scan", result=scan_result(), unit=OTHER_UNIT)
    add_case(clinic, id="unsure", result=inconclusive())
    add_case(clinic, None, id="refused", unit=None)
    decide(clinic, {"id": add_case(clinic, id="rejected").id}, "rejected")
    assert counts(clinic) == {"to_review": 3, "inconclusive": 1, "not_measured": 1, "done": 1}
    assert counts(clinic, unit=UNIT.id) == {"to_review": 1, "inconclusive": 1, "done": 1}
    assert counts(clinic, unit=OTHER_UNIT.id, kind="cbct") == {"to_review": 1}
    assert listed(clinic, stage="to_review", kind="panoramic") == ["other", "thin"]
    assert listed(clinic, stage="to_review", q="sca") == ["scan"]
    assert listed(clinic, limit=2, cursor=worklist(clinic, limit=2)["next"]) == ["unsure", "scan"]
    referring = clinic.client().get("/v1/analyses", params={"refer": True}).json()["items"]
    assert [analysis["patient"]["id"] for analysis in referring] == ["scan", "other", "thin"]
    assert clinic.client("submit").get("/v1/worklist").status_code == 403


def test_the_table_has_every_row_and_no_formula(clinic):
    for number in range(202):
        last = add_case(clinic, id=f"P{number}", patient={"name": "Łoś^Zoë"})
    decide(clinic, {"id": last.id}, "confirmed", note="=cmd()")
    text = clinic.client().get("/v1/worklist.csv", params={"limit": 1}).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["patient_id"] for row in rows] == [f"P{number}" for number in reversed(range(202))]
    shown = [rows[0][name] for name in ("stage", "patient_name", "mcw_mm", "decision", "review_note")]
    assert shown == ["referred", "Łoś, Zoë", "2.4", "confirmed", "'=cmd()"]


def archived(clinic, *arguments, from_archive=True, **fields):
    def body(tx):
        history, record = submission.new_case(clinic.name), made_up(clinic.name, *arguments, **fields)
        history.case.from_archive, record.case_id = from_archive, history.case.id
        revisions.add_images(history, record)
        histories.save(tx, history, on_change)
        return record

    return transact(clinic.store, body)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_an_archive_gives_the_referrals_of_each_patients_latest_image(clinic, step):
    images = {
        "thinned": [THICK_MM, THIN_MM, THIN_MM],
        "cleared": [THIN_MM, THICK_MM],
        "then refused": [THIN_MM, None],
        "never thin": [THICK_MM],
    }
    for id, widths in images.items():
        for year, mm in list(enumerate(widths, 2020))[::step]:
            archived(clinic, mm, id=id, day=f"{year}-01-01")
    archived(clinic, THICK_MM, id="then refused", day="2025-01-01", patient={"issuer": "another hospital"})
    found = [(one["patient"]["id"], one["study"]["date"][:4]) for one in worklist(clinic)["items"]]
    assert found == [("then refused", "2020"), ("thinned", "2022")]


def test_an_archives_referral_returns_when_the_later_image_no_longer_counts(clinic):
    old = archived(clinic, THIN_MM, day="2020-01-01")
    for undo in (
        lambda new: decide(clinic, {"id": new.id}, "rejected"),
        lambda new: clinic.client().delete(f"/v1/cases/{new.case_id}"),
    ):
        new = archived(clinic, THICK_MM, day="2026-01-01", from_archive=False)
        assert [one["id"] for one in worklist(clinic, stage="to_review")["items"]] == [new.id]
        undo(new)
        assert [one["id"] for one in worklist(clinic, stage="to_review")["items"]] == [old.id]
