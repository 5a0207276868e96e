import subprocess
import unicodedata
from functools import partial

import pytest
import typst

from mandiscan.judging.upgrade import upgrade_result
from mandiscan.reports.pdf import render_pdf
from mandiscan.schemas.header import Patient
from mandiscan.schemas.results.findings import NOTICE
from tests.support.instances import pdf_text
from tests.support.outside import program
from tests.support.subjects import OVERLAY, panoramic_result, scan_result, subject


def words(pdf, pages=1):
    text = pdf_text(pdf)
    assert text.count("\f") == pages
    return " ".join(text.split())


def test_a_panoramic_report_says_what_a_physician_needs():
    pdf = render_pdf(subject(panoramic_result(warnings=["Only one side was measured."])), OVERLAY)
    text = words(pdf)
    for expected in (
        "Doe, Jane",
        "Female, 67 years",
        "Low bone density suspected",
        "Refer for bone densitometry",
        "2.41 mm (95% interval 2.10 to 2.70 mm)",
        "left: Not measured",
        "Intermediate",
        "From the file's own calibration.",
        "Only one side was measured.",
        "misses about half",
        NOTICE,
    ):
        assert expected in text
    assert b"160    90" in subprocess.check_output([program("pdfimages"), "-list", "-"], input=pdf)


@pytest.mark.parametrize("mm", [2.4, 3.5, 4.5])
def test_only_a_referral_says_refer(mm):
    text = words(render_pdf(subject(panoramic_result(mm=mm)), OVERLAY))
    assert ("Refer for" in text) == (mm < 3)


def test_a_crowded_scan_report_lists_every_region_overleaf():
    warnings = [f"Warning {number} is long, " + "and goes on " * 12 for number in range(5)]
    crowded = subject(scan_result(30, warnings), name="W" * 64, patient_id="9" * 64, supersedes="a0")
    text = words(render_pdf(crowded, OVERLAY), pages=2)
    assert text.count("Sclerotic Left molar") == 30
    for expected in (
        "All 30 regions",
        "Warning 4",
        "never the maxilla",
        "replaces that of analysis a0",
    ):
        assert expected in text


def test_no_referral_does_not_hide_that_a_woman_of_70_needs_dxa():
    text = words(render_pdf(subject(panoramic_result(mm=4.5, patient=Patient(age=70, sex="F"))), OVERLAY))
    assert "No referral on width alone" in text
    assert "Clinical risk: Whatever the radiograph shows, DXA is advised" in text


def test_a_report_names_what_made_the_result_not_what_is_installed():
    stored = panoramic_result().model_dump(exclude={"provenance"})
    assert "Mandiscan 0.1.0 (locator.onnx 288b1e5f" in words(
        render_pdf(subject(upgrade_result(stored, Patient())), None)
    )


def test_a_refusal_is_not_a_negative():
    text = words(render_pdf(subject(None), None))
    assert "Could not be measured The jaw's lower border is cut off." in text
    assert "not a negative result" in text


@pytest.mark.parametrize(
    "name",
    [
        "Müller-Şahin",
        "Nguyễn",
        "Иванова",
        "Παπαδοπούλου",
        "山田",
        "やまだ",
        "ﾔﾏﾀﾞ",
        "张伟",
        "홍길동",
        "שרון",
        "قباني",
        "สมชาย",
        "शर्मा",
    ],
)
def test_a_name_in_any_script_has_its_glyphs(name, monkeypatch):
    # PDF/A forbids the box that stands for a missing glyph, so in that mode Typst refuses a page with one.
    monkeypatch.setattr(typst, "compile", partial(typst.compile, pdf_standards="a-2b"))
    text = pdf_text(render_pdf(subject(None, name=name), None))
    assert set(unicodedata.normalize("NFKC", name)) <= set(unicodedata.normalize("NFKC", text))


def test_markup_in_a_name_stays_text():
    name = '#read("x") *a* $b$ <c> @d'
    assert name in words(render_pdf(subject(None, name=name), None))


def test_characters_that_no_font_has_do_not_cost_the_report():
    assert "Could not be measured" in words(
        render_pdf(subject(None, name="A\x1b\ue000\ufffd\U000f0000B"), None)
    )
