"""Triage and the assembly of series, against a real Redis with no worker: time passes when a test says so."""

import copy
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from mandiscan.backend import refcounts, schedule
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import transact
from mandiscan.cases import records, retention
from mandiscan.cases.uploads import Upload
from mandiscan.pacs import series, skipped
from mandiscan.pacs.arrivals import CANNOT_UNDERSTAND, DOES_NOT_MATCH, Arrival
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.triage import Filter
from mandiscan.reports.dicom.wrapped import render_secondary_capture
from mandiscan.runtime.settings import MB, Settings
from mandiscan_cli.private_redis import connected
from tests.support.instances import FIXED_UIDS, as_bytes, blank_slices, panoramic, parse
from tests.support.subjects import OVERLAY, subject


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with connected(Settings(data_dir=tmp_path_factory.mktemp("arrivals"))) as private:
        yield private


class Pacs:
    def __init__(self, store: Store):
        self.store, self.clinic = store, uuid.uuid4().hex

    def send(self, *instances, wanted=None, piece_bytes=MB):
        with Upload(self.store) as upload:
            arrivals = [Arrival(upload, wanted or Filter()) for _ in instances]
            for arrival, instance in zip(arrivals, instances, strict=True):
                data = instance if isinstance(instance, bytes) else as_bytes(instance)
                for start in range(0, len(data), piece_bytes):
                    arrival.write(data[start : start + piece_bytes])
                arrival.end()
            upload.sync()
            series.receive(
                self.store, series.Sender(clinic=self.clinic, name="PACS", source="stow"), arrivals
            )
        return arrivals

    def fall_quiet(self):
        for group in self.store.redis.zrange("due:series", 0, -1):
            transact(self.store, lambda tx, group=group: schedule.cancel(tx, "series", group))
            series.close_if_quiet(self.store, group)

    def analyses(self):
        ids = sorted(key.partition(":")[2] for key in self.store.redis.keys("analysis:*"))
        return [record for record in records.read_many(self.store, ids) if record.clinic == self.clinic]

    def contents(self, record):
        stored = [parse(self.store.storage.get(file.name)) for file in record.files]
        return sorted((dataset.SOPInstanceUID, dataset.PatientID) for dataset in stored)


@pytest.fixture
def pacs(store):
    return Pacs(store)


def film(**attributes):
    return blank_slices(
        1, **{"Modality": "DX", "SOPClassUID": uid.SecondaryCaptureImageStorage} | attributes
    )[0]


def without(dataset, *keywords):
    for keyword in keywords:
        delattr(dataset, keyword)
    return dataset


def own_overlay(*stripped):
    return without(parse(render_secondary_capture(subject(None), [], OVERLAY)), *stripped)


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
    series.close_if_quiet(pacs.store, f"{pacs.clinic}:{slices[0].SeriesInstanceUID}")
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
VERSIONS = st.tuples(st.sampled_from(range(len(SLICES))), st.sampled_from(["P1", "P2"]))


@settings(max_examples=40)
@given(st.lists(st.one_of(st.just("quiet"), st.lists(VERSIONS, min_size=1, max_size=4)), max_size=8))
def test_any_order_of_arrival_ends_with_the_last_of_each_slice(store, steps):
    pacs, newest, expected = Pacs(store), {}, []
    for step in [*steps, "quiet"]:
        if step == "quiet":
            pacs.fall_quiet()
            if newest and [sorted(newest.items())] != expected[-1:]:
                expected.append(sorted(newest.items()))
            continue
        batch = [copy.deepcopy(SLICES[number]) for number, _ in step]
        for dataset, (_, patient_id) in zip(batch, step, strict=True):
            dataset.PatientID = newest[dataset.SOPInstanceUID] = patient_id
        pacs.send(*batch)

    analyses = pacs.analyses()
    assert [pacs.contents(analysis) for analysis in analyses] == expected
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
def test_a_damaged_header_fails_or_is_skipped_or_stored(store, damage):
    data = bytearray(SLICE)
    for at, value in damage:
        data[at] = value
    (arrival,) = Pacs(store).send(bytes(data))
    assert sum(map(bool, (arrival.failure, arrival.skipped, arrival.file))) == 1
