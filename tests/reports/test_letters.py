import io
import subprocess
from datetime import UTC, datetime
from typing import get_args

import pytest
from PIL import Image

from mandiscan.cases import views
from mandiscan.cases.records import CaseRecord
from mandiscan.reports.letters.for_doctor import render_doctors_letter
from mandiscan.reports.letters.for_patient import render_patients_letter
from mandiscan.reports.letters.letter import Letter
from mandiscan.schemas.profile import Profile
from mandiscan.schemas.results.cbct import CbctDiagnosis
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.schemas.results.panoramic import Label
from mandiscan.schemas.withdrawal import Withdrawal
from tests.support.instances import pdf_text
from tests.support.outcomes import add_case, correct, follow, made_up, review
from tests.support.outside import program
from tests.support.subjects import scan_result

CLINIC = Profile(name="Riverside Dental", address="12 Mill Lane\r\n\r\nBath", contact="01225 000000")


def words(pdf):
    text = pdf_text(pdf)
    assert text.count("\f") == 1, "a letter is one page"
    return " ".join(text.split())


def letters(record, clinic=CLINIC, **more):
    record.current = True
    analysis = views.analysis_of(record, CaseRecord(id="c", clinic="c"))
    letter = Letter(analysis, clinic, datetime(2026, 3, 5, tzinfo=UTC), of_scan=record.is_scan, **more)
    return words(render_doctors_letter(letter)), words(render_patients_letter(letter))


def fetched(clinic, record, name="letter.pdf"):
    return clinic.client("read").get(f"/v1/analyses/{record.id}/{name}").content


def picture(size, format="PNG", mode="RGB", colour="teal"):
    Image.new(mode, size, colour).save(file := io.BytesIO(), format)
    return file.getvalue()


def test_a_referral_says_who_why_and_what_to_do():
    doctor, patient = letters(made_up("c", 2.4, patient={"birth_date": "1966-02-01"}))
    for text in (
        "Riverside Dental 12 Mill Lane Bath",
        "Doe, Jane",
        "1 February 1966",
        "4 March 2026",
        NOTICE,
    ):
        assert text in doctor
        assert text in patient
    for text in (
        "Referral for bone densitometry",
        "2.40 mm (95% interval",
        "consider DXA",
        "no clinician has",
    ):
        assert text in doctor
    assert "Ask your family doctor about a bone density scan" in patient
    assert " mm" not in patient


def test_a_result_that_does_not_refer_is_no_referral_and_no_all_clear():
    doctor, patient = letters(made_up("c", 4.5))
    assert "for your information" in doctor
    assert "does not rule out osteoporosis" in doctor
    assert "Referral" not in doctor
    assert "consider DXA" not in doctor
    assert "cannot promise" in patient
    assert "bone density scan" not in patient


def test_a_patient_of_unknown_age_is_told_whom_the_check_is_for():
    patient = letters(made_up("c", 4.5, patient={"age": None}))[1]
    assert "only for people of 45 or more" in patient
    assert "If you are a woman of 65 or more" in patient


@pytest.mark.parametrize("mm", [4.5, None])
def test_a_woman_of_70_is_advised_dxa_whatever_the_radiograph_shows(mm):
    doctor, patient = letters(made_up("c", mm, patient={"age": 70}))
    assert "DXA is advised by age or weight" in doctor
    assert "a scan is still advised" in patient


@pytest.mark.parametrize("record", [{"result": scan_result()}, {"mm": None, "queue": "cbct"}])
def test_a_scans_letters_are_not_about_bone_density(record):
    doctor, patient = letters(made_up("c", **record, patient={"age": 70}))
    assert ("maxillofacial surgeon" in doctor) == ("See a jaw surgeon" in patient) == ("result" in record)
    assert "DXA" not in doctor + patient


@pytest.mark.parametrize("label", get_args(Label) + get_args(CbctDiagnosis.model_fields["label"].annotation))
def test_every_verdict_has_words_for_the_patient(label):
    record = made_up("c")
    record.result.diagnosis.label = label
    assert "What to do" in letters(record)[1]


def test_a_confirmed_result_names_its_reviewer_and_a_rejected_one_is_withdrawn():
    assert all("Dr Ōta has" in text for text in letters(made_up("c", review=review("confirmed"))))
    doctor, patient = letters(made_up("c", review=review("rejected", note="Traced the hyoid")))
    assert "Our reviewer has rejected it" in doctor
    assert "no longer holds" in patient
    assert not any(text in doctor + patient for text in ("2.40", "DXA", "hyoid"))


def test_a_result_of_the_wrong_patient_promises_no_replacement():
    doctor, patient = letters(made_up("c", withdrawal=Withdrawal.of("wrong_patient", 0)))
    assert "The image is of another patient" in doctor
    assert "no longer holds" in patient
    assert not any(text in doctor + patient for text in ("replaced", "corrected", "2.40"))


def test_the_most_that_a_letter_can_hold_stays_on_one_page_as_text():
    clinic = Profile(name="#pagebreak() Клиника " + "W" * 99, address="Long line\n" * 6, paper="us-letter")
    result = scan_result(20, ["A warning that goes on. " * 6] * 6)
    record = made_up("c", result=result, id="7" * 64, patient={"name": "Łukasiewicz^Đặng=山田^花子"})
    doctor, patient = letters(record, clinic, sample=True)
    for text in ("#pagebreak() Клиника", "Łukasiewicz, Đặng / 山田 花子", "simulated jaw, not a patient"):
        assert text in doctor
        assert text in patient
    assert "Region 20" in doctor


def test_a_letter_follows_the_profile_the_follow_up_and_a_correction(clinic):
    record, admin = add_case(clinic), clinic.client()
    assert "Riverside" not in words(fetched(clinic, record))
    admin.put("/v1/clinic", json=admin.get("/v1/clinic").json() | {"name": "Riverside"})
    admin.put("/v1/clinic/logo", files={"file": picture((1400, 280), "JPEG", "CMYK")})
    pdf = fetched(clinic, record)
    assert "Riverside" in words(pdf)
    assert b"720   144" in subprocess.check_output([program("pdfimages"), "-list", "-"], input=pdf)

    follow(clinic, record, state="examined", t_score=-2.7, dxa_date="2026-05-01")
    text = words(fetched(clinic, record))
    assert "a DXA on 1 May 2026, with a lowest T-score of -2.7" in text
    assert "consider DXA" not in text

    new = correct(clinic, record, 4.5, id="P2", patient={"name": "Roe^Ann"})
    old = words(fetched(clinic, record))
    assert "This result is withdrawn" in old
    assert not any(text in old for text in ("2.40", "Referral for", "Roe"))
    assert "no longer holds" in words(fetched(clinic, record, "patient-letter.pdf"))
    assert "replaces any earlier one" in (text := words(fetched(clinic, new)))
    assert "-2.7" not in text


@pytest.mark.parametrize("outcome", [{"state": "examined", "t_score": -2.7}, {"state": "declined"}])
def test_a_links_letters_do_not_tell_what_became_of_the_patient(clinic, outcome):
    record = add_case(clinic)
    token = clinic.client().post(f"/v1/analyses/{record.id}/links").json()["token"]
    follow(clinic, record, **outcome)
    for name in ("letter.pdf", "patient-letter.pdf"):
        text = words(clinic.client().get(f"/v1/analyses/{record.id}/{name}", params={"token": token}).content)
        assert "DXA" in text
        assert not any(told in text for told in ("-2.7", "declined", "been examined"))


def test_only_an_admin_sets_a_profile_and_only_a_picture_is_a_logo(clinic, service):
    admin = clinic.client()
    assert clinic.client("staff").put("/v1/clinic", json={"name": "x"}).status_code == 403
    assert admin.put("/v1/clinic", json={"address": "line\n" * 7}).status_code == 422
    assert admin.put("/v1/clinic/logo", content=picture((9, 9), mode="I;16", colour=32896)).status_code == 204
    for bad in (b"", b"<svg/>", picture((90, 90))[:-40], picture((5000, 5000), mode="1", colour=0)):
        assert admin.put("/v1/clinic/logo", content=bad).json()["code"] == "logo_invalid"
    assert admin.put("/v1/clinic/logo", content=bytes(3 * 2**20)).status_code == 413
    assert Image.open(io.BytesIO(admin.get("/v1/clinic/logo").content)).getpixel((0, 0)) == (
        128,
        128,
        128,
        255,
    )
    assert not service.new_clinic().client().get("/v1/clinic").json()["has_logo"]
    admin.delete("/v1/clinic/logo")
    assert admin.get("/v1/clinic/logo").status_code == 404
