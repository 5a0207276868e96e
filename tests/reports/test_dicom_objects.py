import io
from collections import defaultdict
from dataclasses import replace

import cv2
import highdicom
import numpy as np
import pytest
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from mandiscan.reading import read_header
from mandiscan.reports.dicom.sr import SCHEME, render_sr
from mandiscan.reports.dicom.wrapped import render_encapsulated_pdf, render_secondary_capture
from mandiscan.reports.pdf import render_pdf
from mandiscan.schemas.options import Options
from tests.support.instances import as_bytes, blank_slices, check_valid, panoramic, parse
from tests.support.subjects import OVERLAY, panoramic_result, scan_result, subject

JAPANESE = "Yamada^Tarou=山田^太郎=やまだ^たろう"


def of(about, sources):
    """The subject, as if its result had come from these instances."""
    if not sources:
        return about
    header = read_header([one if isinstance(one, bytes) else as_bytes(one) for one in sources], Options())
    return replace(about, header=header)


def all_objects(about, sources):
    about = of(about, sources)
    return [
        render_sr(about),
        render_secondary_capture(about, OVERLAY),
        render_encapsulated_pdf(about, render_pdf(about, OVERLAY)),
    ]


def sr_of(about, sources):
    return render_sr(of(about, sources))


def bare():
    source = panoramic()
    for keyword in ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"):
        delattr(source, keyword)
    del source.StudyID, source.AccessionNumber, source.ReferringPhysicianName, source.Manufacturer
    return source


def sloppy():
    return panoramic(
        PatientBirthDate="01.02.1950", StudyTime="9:30", PatientAge="67", PatientSex="U", StudyID="x" * 20
    )


CASES = {
    "panoramic": lambda: (subject(panoramic_result(warnings=["≥ 3 mm"]), supersedes="a0"), [panoramic()]),
    "scan": lambda: (subject(scan_result()), blank_slices(5, FrameOfReferenceUID=generate_uid())),
    "scan with no frame of reference": lambda: (subject(scan_result()), blank_slices(5)),
    "healthy scan": lambda: (subject(scan_result(0)), blank_slices(5)),
    "refusal": lambda: (subject(None), [panoramic()]),
    "not DICOM": lambda: (subject(panoramic_result(), name="Jane Doe", supersedes="a0"), []),
    "no type 2 attributes": lambda: (subject(panoramic_result(), name=None, patient_id=None), [bare()]),
    "invalid values": lambda: (subject(panoramic_result()), [sloppy()]),
    "Japanese name": lambda: (subject(panoramic_result(), name=JAPANESE), []),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_every_object_is_valid_and_filed_with_its_source(case, tmp_path):
    about, sources = CASES[case]()
    objects = all_objects(about, sources)
    for data in objects:
        check_valid(data, tmp_path)
        report = parse(data)
        patient = of(about, sources).header.patient
        assert (report.PatientName, report.PatientID) == (patient.name or "", patient.id or "")
        assert report.StudyInstanceUID == (sources or [parse(objects[0])])[0].StudyInstanceUID
        referenced = {
            element.value for element in report.iterall() if element.keyword == "ReferencedSOPInstanceUID"
        }
        assert referenced >= {source.SOPInstanceUID for source in sources}
        assert ("replaces" in report.SeriesDescription) == bool(about.supersedes)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 100", "Müller^Jörg"), ("ISO_IR 192", "Иванова^Анна"), (["", "ISO 2022 IR 87"], JAPANESE)],
)
def test_names_keep_their_character_set(character_set, name, tmp_path):
    source = panoramic(SpecificCharacterSet=character_set, PatientName=name, ReferringPhysicianName=name)
    for data in all_objects(subject(None, name=None), [parse(as_bytes(source))]):
        assert parse(data).PatientName == parse(data).ReferringPhysicianName == name
    check_valid(data, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("declared", [None, "ISO_IR 192", "ISO_IR 144", "WINDOWS-1251"])
def test_an_identity_is_copied_byte_for_byte_whatever_its_file_declares(declared):
    identity = {"PatientName": "Иванова^Анна", "PatientID": "АБ-1234 ", "IssuerOfPatientID": "Клиника "}
    identity = {keyword: text.encode("cp1251") for keyword, text in identity.items()}
    source = panoramic(SpecificCharacterSet=declared, **identity)
    if not declared:
        del source.SpecificCharacterSet
    about = subject(panoramic_result(warnings=["3 mm ± 2%, or ≥ 4"]))
    objects = all_objects(about, [as_bytes(source)])
    for report in map(parse, objects):
        assert {keyword: report.get_item(keyword).value for keyword in identity} == identity
        assert report.get("SpecificCharacterSet") == declared
    assert ("3 mm ± 2%".encode() if declared == "ISO_IR 192" else b"3 mm +- 2%, or >= 4") in objects[0]


def test_another_program_reads_the_widths_and_the_verdict():
    report = highdicom.sr.srread(io.BytesIO(sr_of(subject(panoramic_result()), [panoramic()])))
    assert report.VerificationFlag == "UNVERIFIED"
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    overall, right = report.content.get_image_measurement_groups()
    assert overall.get_measurements(name=Code("mcw", SCHEME, ""))[0].value == 2.41
    assert (
        overall.get_qualitative_evaluations(name=codes.DCM.Conclusion)[0].value.value == "low_bmd_suspected"
    )
    assert right.finding_sites[0].laterality == codes.SCT.Right
    (width,) = right.get_measurements()
    assert (width.value, width.unit) == (2.41, codes.UCUM.Millimeter)
    assert width.referenced_coordinates[0].value.tolist() == [[800.5, 1000.5], [800.5, 976.5]]


def test_a_region_has_its_type_side_and_place(tmp_path):
    sources = blank_slices(2, FrameOfReferenceUID=generate_uid())
    text = check_valid(sr_of(subject(scan_result(1)), sources), tmp_path)
    for expected in ("Sclerotic region", '"Left"', "POINT,", "18.2", "Model: cutoffs"):
        assert expected in text


def test_standard_codes_are_those_of_the_standard():
    known = {
        (code.value, code.scheme_designator)
        for scheme in (codes.DCM, codes.SCT, codes.UCUM, codes.cid7464)
        for code in map(scheme.__getattr__, scheme.dir())
    }
    # Fixed by the templates themselves, and so in no context group: TID 1500 row 12, and TID 1204.
    known |= {("C0034375", "UMLS"), ("en-US", "RFC5646"), ("%", "UCUM")}
    used = set()
    for result in (panoramic_result(), scan_result(), None):
        parse(sr_of(subject(result), [panoramic()])).walk(
            lambda item, _: used.add((item.get("CodeValue"), item.get("CodingSchemeDesignator")))
        )
    assert {code for code in used if code[0] and code[1] != SCHEME} - known == set()


def test_a_replacement_names_the_report_that_it_replaces_by_its_own_class():
    sources = blank_slices(2, FrameOfReferenceUID=generate_uid())
    first = parse(sr_of(subject(scan_result(1), id="a0"), sources))
    second = parse(sr_of(subject(scan_result(0), supersedes="a0", superseded_result=scan_result(1)), sources))
    (series,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.SeriesInstanceUID != second.SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPClassUID == first.SOPClassUID != second.SOPClassUID


def test_no_code_has_two_meanings():
    meanings = defaultdict(set)
    for result in (panoramic_result(), scan_result(mcw={"mm": 3, "interval_mm": (2.7, 3.3)})):
        parse(sr_of(subject(result), [])).walk(
            lambda item, _: meanings[item.get("CodeValue")].add(item.get("CodeMeaning"))
        )
    assert {code: each for code, each in meanings.items() if code and len(each) > 1} == {}
    assert {"excess_kurtosis", "pearson_kurtosis", "mcw_low", "mcw_min"} <= meanings.keys()
    assert "95%" not in meanings["mcw_min"].pop()


def test_rendering_again_gives_the_same_bytes():
    about, sources = CASES["panoramic"]()
    assert all_objects(about, sources) == all_objects(about, sources)


def test_the_wrapped_objects_hold_the_overlay_and_the_pdf():
    _, capture, document = map(parse, all_objects(subject(None), []))
    assert (capture.pixel_array == cv2.imdecode(np.frombuffer(OVERLAY, np.uint8), cv2.IMREAD_COLOR_RGB)).all()
    assert document.EncapsulatedDocument[: document.EncapsulatedDocumentLength] == render_pdf(
        subject(None), OVERLAY
    )
