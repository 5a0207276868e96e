from mandiscan.judging import measurements
from mandiscan.judging.measurements import PANORAMIC, REGION, SCAN, Quantity, interval_ends
from mandiscan.reports.dicom.sr import render_sr
from mandiscan.reports.health_record.fhir import render_bundle
from mandiscan.reports.health_record.oru import render_oru
from mandiscan.reports.pdf import render_pdf
from mandiscan_cli import table
from mandiscan_cli.summary import summary
from tests.support.instances import pdf_text
from tests.support.subjects import panoramic_result, scan_result, subject


def test_a_new_quantity_reaches_every_report(monkeypatch):
    monkeypatch.setattr(measurements, "SCAN", (*SCAN, Quantity("novel", "Novel", "mm3", lambda _: 71.25)))
    monkeypatch.setattr(
        measurements, "REGION", (*REGION, Quantity("texture", "Texture", None, lambda _: "coarse"))
    )
    about = subject(scan_result(1))
    for text in (
        pdf_text(render_pdf(about, None)),
        render_sr(about).decode("latin-1"),
        render_oru(about).text,
        render_bundle(about, None).decode(),
        summary(about.header, about.result, None, None),
    ):
        assert all(words in text for words in ("Novel", "71.25", "Texture", "Coarse"))


def test_the_table_has_every_measurement_of_the_whole_jaw():
    for result in (panoramic_result(), scan_result()):
        about = subject(result)
        cells = table.row("file", about.header, result, None)
        assert set(cells) <= set(table.COLUMNS)
        assert all(each.value in cells.values() for each in result.measurements if not each.region)


def test_codes_are_distinct_and_fit_dicom():
    for quantities in (PANORAMIC, SCAN + REGION):
        assert len({each.code for each in quantities}) == len(quantities)
        assert all(len(each.code) <= 16 and len(each.name) <= 64 for each in quantities)
    assert [end.code for end in interval_ends(panoramic_result().measurements[0])] == ["mcw_low", "mcw_high"]
