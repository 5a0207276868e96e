"""Triage and the assembly of series, against a real Redis with no worker: time passes when a test says so."""

import copy
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from mandiscan.backend import refcounts
from mandiscan.cases import retention
from mandiscan.pacs import series, skipped
from mandiscan.pacs.arrivals import CANNOT_UNDERSTAND, DOES_NOT_MATCH
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.triage import Filter
from mandiscan.reports.dicom.wrapped import render_secondary_capture
from mandiscan.runtime.settings import MB
from tests.support.instances import FIXED_UIDS, as_bytes, blank_slices, panoramic, parse
from tests.support.intake import Pacs, film
from tests.support.subjects import OVERLAY, subject


def without(dataset, *keywords):
    for keyword in keywords:
        delattr(dataset, keyword)
    return dataset


def own_overlay(*stripped):
    return without(parse(render_secondary_capture(subject(None), OVERLAY)), *stripped)


CORONAL = [1, 0, 0, 0, 0, -1]
SKIPPED = [
    ("intraoral", lambda: film(Modality="IO")),
    ("intraoral", lambda: film(SOPClassUID=uid.DigitalIntraOralXRayImageStorageForPresentation)),
    ("unsupported_modality", lambda: film(Modality="MR")),
    ("other_body_part", lambda: film(BodyPartExamined="Chest")),
    ("other_body_part", lambda: blank_slices(1, BodyPartExamined="LSPINE")[0]),
    ("scout", lambda: blank_slices(1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[0]),
    ("reformatted", lambda: blank_slices(1, ImageType="DERIVED", ImageOrientationPatient=CORONAL)[0]),
    ("no_image", lambda: without(film(SOPClassUID=uid.BasicTextSRStorage), "PixelData", "Rows")),
    ("own_report", lambda: own_overlay("SeriesDescription")),
    ("own_report", lambda: own_overlay("ManufacturerModelName")),
]


@pytest.mark.parametrize(("code", "make"), SKIPPED)
def test_what_is_not_for_us_leaves_a_reason_and_no_pixels(pacs, code, make):
    (arrival,) = pacs.send(make())
    pacs.fall_quiet()
    assert (arrival.failure, arrival.file, pacs.analyses()) == (None, None, [])
    assert skipped.find(pacs.store, pacs.clinic, arrival.uid).code == code
    assert skipped.find(pacs.store, "another", arrival.uid) is None


@pytest.mark.parametrize(
    "labels",
    [
        *({"Modality": modality} for modality in ("PX", "CR", "OT", "CT")),
        *({"BodyPartExamined": part} for part in ("", "HEAD", "SKULL", "KIEFER")),
        {"Modality": "PX", "BodyPartExamined": "CHEST"},
    ],
    ids=str,
)
def test_a_panoramic_starts_at_once_however_it_is_labelled(pacs, labels):
    dataset = panoramic(**labels)
    pacs.send(dataset)
    (analysis,) = pacs.analyses()
    assert (analysis.study.uid, analysis.patient.id) == (dataset.StudyInstanceUID, "PHANTOM")


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        (Filter(modalities=["dx"], stations=["room 1"], descriptions=["x", "PANORAMIC"]), True),
        (Filter(modalities=["PX"]), False),
        (Filter(stations=["Room"]), False),
        (Filter(descriptions=["implant"]), False),
    ],
)
def test_a_clinic_limits_what_is_analysed(pacs, wanted, passes):
    (arrival,) = pacs.send(panoramic(StationName="ROOM 1"), wanted=wanted)
    assert len(pacs.analyses()) == passes
    assert passes or arrival.skipped.code == "filtered"


def test_an_instance_that_is_wanted_later_is_no_longer_skipped(pacs):
    dataset = panoramic()
    pacs.send(dataset, wanted=Filter(modalities=["CT"]))
    pacs.send(dataset)
    assert skipped.find(pacs.store, pacs.clinic, dataset.SOPInstanceUID) is None


def test_bad_instances_fail_and_start_nothing(pacs):
    whole = as_bytes(panoramic())
    bad = [b"", b"%PDF-1.4", whole[:300], whole[:-2], without(panoramic(), "StudyInstanceUID")]
    assert [arrival.failure for arrival in pacs.send(*bad)] == [CANNOT_UNDERSTAND] * 4 + [DOES_NOT_MATCH]
    assert pacs.analyses() == []


def test_the_same_content_in_another_wrapping_is_one_analysis(pacs):
    dataset = panoramic()
    pacs.send(dataset)
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.file_meta.SourceApplicationEntityTitle = "ROUTER"
    dataset.private_block(0x0009, "A PACS", create=True).add_new(1, "LO", "forwarded at noon")
    dataset.DataSetTrailingPadding = bytes(10)
    pacs.send(dataset, dataset, piece_bytes=70_001)
    assert len(pacs.analyses()) == 1


@pytest.mark.parametrize("corrected", ["PatientID", "PixelData", "StudyInstanceUID"])
def test_corrected_content_supersedes(pacs, corrected):
    dataset = panoramic()
    pacs.send(dataset)
    setattr(dataset, corrected, dataset.PixelData[::-1] if corrected == "PixelData" else "1.2.3")
    pacs.send(dataset)
    first, second = pacs.analyses()
    assert (first.superseded_by, second.supersedes) == (second.id, first.id)


def test_a_header_longer_than_usual_is_read_and_stored_whole(pacs):
    dataset = panoramic()
    dataset.private_block(0x0009, "A unit", create=True).add_new(1, "OB", bytes(5 * MB))
    (arrival,) = pacs.send(dataset)
    assert pacs.store.storage.get(arrival.file.name) == as_bytes(dataset)


def test_a_series_waits_for_its_quiet_time(pacs):
    slices = blank_slices(3)
    pacs.send(*slices)
    series.close_if_quiet(pacs.store, *pacs.store.redis.zrange("due:series", 0, -1))
    assert pacs.analyses() == []
    pacs.fall_quiet()
    assert [analysis.file_count for analysis in pacs.analyses()] == [3]


def test_late_slices_after_the_retention_time_are_not_taken_for_the_scan(pacs):
    slices = blank_slices(4)
    pacs.send(*slices[:3])
    pacs.fall_quiet()
    retention._expire(pacs.store, pacs.analyses()[0].id)
    for batch, incomplete in ((slices[3:], True), (slices, False)):
        pacs.send(*batch)
        pacs.fall_quiet()
        assert pacs.analyses()[-1].incomplete == incomplete


SLICES = blank_slices(4)
VERSIONS = st.tuples(st.sampled_from(range(len(SLICES))), st.sampled_from(["first", "second"]))


@settings(max_examples=40)
@given(st.lists(st.one_of(st.just("quiet"), st.lists(VERSIONS, min_size=1, max_size=4)), max_size=8))
def test_any_order_of_arrival_ends_with_the_last_new_content_of_each_slice(intake_store, steps):
    store = intake_store
    pacs, arrived, newest, seen, expected = Pacs(store), {}, {}, set(), []
    for step in [*steps, "quiet"]:
        if step == "quiet":
            pacs.fall_quiet()
            if news := dict(arrived.items() - seen):
                seen |= news.items()
                newest |= news
                expected.append(dict(newest))
            arrived = {}
            continue
        batch = [copy.deepcopy(SLICES[number]) for number, _ in step]
        for dataset, (_, version) in zip(batch, step, strict=True):
            dataset.ImageComments = arrived[dataset.SOPInstanceUID] = version
        pacs.send(*batch)

    analyses = pacs.analyses()
    stored = [[parse(store.storage.get(file.name)) for file in analysis.files] for analysis in analyses]
    assert [{one.SOPInstanceUID: one.ImageComments for one in each} for each in stored] == expected
    ids = [analysis.id for analysis in analyses]
    assert [analysis.supersedes for analysis in analyses] == [None, *ids][: len(ids)]
    for id in random.Random(len(steps)).sample(ids, len(ids)):
        retention.delete(store, id, "test", on_change)
    assert store.redis.keys(f"series:*:{pacs.clinic}:*") == []
    for folder in {file.name.rpartition("/")[0] for analysis in analyses for file in analysis.files}:
        refcounts.tidy(store, folder)
        assert store.storage.sizes(folder) == {}


SLICE = as_bytes(blank_slices(1, **FIXED_UIDS)[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(128, len(SLICE) - 1), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_header_fails_or_is_skipped_or_stored(intake_store, damage):
    data = bytearray(SLICE)
    for at, value in damage:
        data[at] = value
    (arrival,) = Pacs(intake_store).send(bytes(data))
    assert sum(map(bool, (arrival.failure, arrival.skipped, arrival.file))) == 1
