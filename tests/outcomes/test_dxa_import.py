from datetime import date

import pytest

from mandiscan.client import Client
from mandiscan.outcomes.dxa_table import read_dxa_table
from mandiscan.schemas.errors import Refusal
from tests.support.outcomes import add_case
from tests.support.subjects import scan_result

HEADER = "Patient ID,T-score L1-L4,Femoral neck T-score,Scan date,Date of birth,Issuer\n"


def send(clinic, rows, **options):
    return clinic.client("staff").post("/v1/t-scores", content=HEADER + rows, params=options)


def t_score(clinic, record):
    return (clinic.client().get(f"/v1/analyses/{record.id}").json()["follow_up"] or {}).get("t_score")


def left_out(response):
    return {each["row"]: each["code"] for each in response.json()["left_out"]}


def dates(*cells, order=None):
    table = "patient_id;t_score;dxa_date\n" + "".join(f"P;0;{cell}\n" for cell in cells)
    return [row.dxa_date for row in read_dxa_table(table.encode(), order)[1]]


def test_each_t_score_goes_to_the_patients_nearest_panoramic(clinic, tmp_path):
    old, near = (add_case(clinic, 4, id="0048212", day=day) for day in ("2021-02-01", "2026-03-04"))
    passed_over = [add_case(clinic, None, id="0048212"), add_case(clinic, result=scan_result(), id="0048212")]
    (table := tmp_path / "dxa.csv").write_text(
        HEADER + "48212,-1.9,-2.6,2026-04-01\n48212,-1.1,,2021-01-01\n"
    )
    with Client(clinic.url, clinic.key("staff")) as client:
        assert (client.import_t_scores(table, dry_run=True).imported, t_score(clinic, near)) == (2, None)
        assert client.import_t_scores(table).imported == 2
        again = client.import_t_scores(table.read_bytes())
        assert client.priors(near.id)[0].follow_up.dxa_date == date(2021, 1, 1)
        assert client.set_follow_up(passed_over[1].case_id, "referred", due_on=date(2026, 1, 1)).overdue
    assert (again.imported, again.unchanged, again.left_out) == (0, 2, [])
    assert [t_score(clinic, each) for each in (old, near, *passed_over)] == [-1.1, -2.6, None, None]


def test_a_doubtful_row_is_left_out_and_named(clinic, service):
    add_case(service.new_clinic(), id="stranger")
    cases = [
        add_case(clinic, id="born", patient={"birth_date": "1955-04-12"}),
        *(add_case(clinic, id="shared", patient={"issuer": issuer}) for issuer in "AB"),
        *(add_case(clinic, id=id) for id in ("42", "042", "late", "twice")),
        *(add_case(clinic, id="undated", day=day) for day in ("2020-01-01", "2026-01-01")),
    ]
    rows = {
        "stranger,-3": "no_case",
        "born,": "incomplete",
        ",-3": "incomplete",
        "born,-3,,,1956-04-12": "other_birth_date",
        "shared,-3": "several_patients",
        "shared,-3,,,,C": "no_case",
        "42,-3": "several_patients",
        "late,-3,,2019-01-01": "too_far_apart",
        "undated,-3": "date_needed",
        "twice,-3,,2026-04-01": "other_row",
        "twice,-1,,2026-04-01": "other_row",
    }
    assert left_out(send(clinic, "\n".join(rows))) == dict(enumerate(rows.values(), 2))
    assert {t_score(clinic, case) for case in cases} == {None}
    assert send(clinic, "born,-3,,,12.04.55\nshared,-2,,,,b").json()["imported"] == 2
    assert [t_score(clinic, case) for case in cases[:3]] == [-3, None, -2]


def test_a_recorded_t_score_is_overwritten_only_on_request(clinic):
    record = add_case(clinic, t_score=-1)
    assert (left_out(send(clinic, "P1,-3")), t_score(clinic, record)) == ({2: "has_t_score"}, -1)
    send(clinic, "P1,-3", replace=True)
    assert t_score(clinic, record) == -3


def test_one_faulty_cell_stops_the_whole_table(clinic):
    record = add_case(clinic)
    response = send(clinic, "P1,-3\nP2,-27")
    assert (response.status_code, t_score(clinic, record)) == (422, None)
    assert "Row 3: t_score_spine is '-27'" in response.json()["detail"]


def test_a_column_that_may_be_a_row_number_names_no_patient():
    with pytest.raises(Refusal, match="names `patient_id`"):
        read_dxa_table(b"ID,T-score\n1,-3", None)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-04",
        "20260304",
        "2026/3/4",
        "4.3.2026",
        "04.03.26",
        "4-Mar-26",
        "March 4, 2026",
        "2026-03-04 09:30",
    ],
)
def test_a_date_as_people_write_it(cell):
    assert dates(cell) == [date(2026, 3, 4)]


def test_the_order_of_day_and_month_is_never_guessed():
    assert dates("03/04/2026", "25/04/2026")[0] == date(2026, 4, 3)
    assert dates("03/04/2026", "04/25/2026")[0] == dates("03/04/2026", order="mdy")[0] == date(2026, 3, 4)
    for cells in (["03/04/2026"], ["03/04/2026", "25/04/2026", "04/25/2026"]):
        with pytest.raises(Refusal, match=r"Row 2: dxa_date is '03/04/2026'\. Give date_order"):
            dates(*cells)


@pytest.mark.parametrize("cell", ["46085", "2026", "March 2026", "31.02.2026", "1112026", "2999-01-01"])
def test_what_is_no_date_is_named(cell):
    with pytest.raises(Refusal, match="Row 2: "):
        dates(cell)
