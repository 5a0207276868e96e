import base64
from dataclasses import replace

import hl7
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mandiscan.reports.health_record.oru import Route, render_oru
from mandiscan.schemas.header import Header, Patient, Study
from tests.support.health_record import results_of, valid_oru
from tests.support.outcomes import review
from tests.support.subjects import panoramic_result, scan_result, subject

HEADER = Header(
    patient=Patient(
        id="48212", issuer="STMARY", name="Doe^Jane^Ann^Dr^Jr=山田^花子", birth_date="1958-02-03", sex="F"
    ),
    study=Study(uid="1.2.3", accession_number="A77", date="2026-03-04"),
)


def message(result, pdf=None, **more):
    return valid_oru(
        render_oru(replace(subject(result, **more), header=HEADER), Route("DENTAL", "EHR"), pdf).text
    )


def test_a_referral_is_filed_under_its_patient_and_order():
    oru = message(panoramic_result(), b"%PDF")
    assert [str(oru.segment("MSH")[number]) for number in (4, 5, 9)] == ["DENTAL", "EHR", "ORU^R01^ORU_R01"]
    assert [str(oru.segment("PID")[number]) for number in (3, 5, 7, 8)] == [
        "48212^^^STMARY^MR",
        "Doe^Jane^Ann^Jr^Dr^^L^A~山田^花子^^^^^L^I",
        "19580203",
        "F",
    ]
    assert [str(oru.segment("OBR")[number]) for number in (7, 18)] == ["20260304", "A77"]
    found = results_of(oru)
    assert [found[code] for code in ("mcw", "mcw_low", "mcw_left")] == [
        ("2.41", "P"),
        ("2.1", "P"),
        ("", "X"),
    ]
    assert found["verdict"][0].startswith("low_bmd_suspected^")
    assert [str(obx[3][0][0]) for obx in oru.segments("OBX") if str(obx[8]) == "A"] == ["verdict"]
    assert "DXA is recommended for every woman" in found["report"][0]
    assert base64.b64decode(found["pdf"][0].rpartition("^")[2]) == b"%PDF"
    assert found["widths_excess"][0] == "-0.0000000333333"


@pytest.mark.parametrize(
    ("status", "of_report", "of_results"),
    [("preliminary", "P", "P"), ("final", "F", "F"), ("corrected", "C", "C"), ("withdrawn", "X", "W")],
)
def test_each_status(status, of_report, of_results):
    oru = message(scan_result(1), status=status, review=review("confirmed", "Dr Lee"))
    assert str(oru.segment("OBR")[25]) == of_report
    assert results_of(oru)["region_length1"] == ("" if status == "withdrawn" else "7.5", of_results)


def test_a_correction_keeps_the_order_number_and_deletes_what_has_gone():
    first = message(scan_result(2), id="a0", case_id="c")
    second = message(scan_result(1), case_id="c", earlier_measurements=scan_result(2).measurements)
    assert str(first.segment("OBR")[3]) == str(second.segment("OBR")[3])
    assert first["MSH.10"] != second["MSH.10"]
    assert [results_of(second)[f"region_length{number}"][1] for number in (1, 2)] == ["P", "D"]


def test_a_refusal_has_no_results_and_is_no_negative():
    oru = valid_oru(render_oru(subject(None, name=None)).text)
    assert str(oru.segment("OBR")[25]) == "X"
    assert "not a negative result" in results_of(oru)["report"][0]


@given(st.text(st.sampled_from('|^&~\\"FXé山 1'), min_size=1, max_size=12))
@example('""')
@example("\\F\\")
def test_text_stays_text(text):
    oru = hl7.parse(render_oru(subject(None, patient_id=text)).text)
    assert (oru["PID.3.1.1"], oru["PID.3.1.5"]) == (text, "MR")


def test_no_text_ends_a_segment_or_a_frame():
    text = render_oru(subject(None, review=review("confirmed", "A\rPID|2\n\x1c\x0b"))).text
    assert len(valid_oru(text).segments("PID")) == 1
    assert not set(text) & set("\n\x1c\x0b")
