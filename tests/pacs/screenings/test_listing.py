"""However an archive caps its answers, each study is listed once or its day is named."""

from datetime import date, timedelta
from fnmatch import fnmatchcase

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydicom import Dataset

from mandiscan.backend.transactions import transact
from mandiscan.clinics.principals import Principal
from mandiscan.jobs import queues
from mandiscan.pacs.archives.archive import Answer, TooBroad
from mandiscan.pacs.screenings import control, listing, state, tasks
from mandiscan.pacs.sources import SOURCES, DicomWeb
from mandiscan.pacs.triage import described_as
from mandiscan.schemas.screening import ScreeningRequest
from tests.support.dicomweb_archive import dicomweb_archive
from tests.support.instances import blank_slices

ADMIN = Principal(kind="key", id="admin", clinic="default", role="admin")


class CappedArchive:
    """Matches as PS3.4 C.2.2.2 says. Its studies are MR, so that nothing more is asked of them."""

    def __init__(self, rows, cap, manner):
        self.cap, self.manner, self.studies = cap, manner, []
        for number, (day, time, patient) in enumerate(rows):
            study = Dataset()
            study.update({"StudyInstanceUID": f"1.{number}", "StudyTime": time, "PatientID": f"P{patient}"})
            study.update(
                {"StudyDate": f"{date(2020, 1, 1) + timedelta(day):%Y%m%d}", "ModalitiesInStudy": "MR"}
            )
            self.studies.append(study)

    def find(self, level, keys, most):
        found = [one for one in self.studies if all(matches(one.get(key), keys[key]) for key in keys)]
        if self.manner == "refuses" and len(found) > self.cap and len({one.StudyDate for one in found}) > 1:
            raise TooBroad
        is_cut = self.manner != "silent" and len(found) > self.cap
        return Answer({one.StudyInstanceUID: one for one in found[: self.cap]}, is_cut)


def matches(value, key):
    low, is_range, high = key.partition("-")
    return low <= value <= high if is_range and low.isdigit() else fnmatchcase(value, key)


def start(store, url="http://unused.invalid", **selection):
    SOURCES.set(store, "default", {"pacs": DicomWeb(type="dicomweb", url=url)})
    return control.start(store, ADMIN, ScreeningRequest(source="pacs", **selection))


def search(store, archive):
    store.redis.flushall()
    record = start(store)
    while listing.step(store, record, archive):
        pass
    return state.view(store, record)


def test_every_study_is_listed_once(store):
    times = st.sampled_from(["", "000000", "101010", "101010.5", "101011", "235959.9"])

    @settings(max_examples=10)
    @example([(0, "")] * 12, 3, "silent")
    @given(
        st.lists(st.tuples(st.sampled_from([0, 1, 400]), times), max_size=12),
        st.integers(2, 5),
        st.sampled_from(["silent", "marks", "refuses"]),
    )
    def check(rows, cap, manner):
        archive = CappedArchive([(*row, number) for number, row in enumerate(rows)], cap, manner)
        searched = search(store, archive)
        assert (searched.counted, searched.searched) == (True, len(rows))

    check()


@pytest.mark.parametrize("manner", ["silent", "marks"])
def test_a_day_that_no_query_can_divide_is_named(store, manner):
    searched = search(store, CappedArchive([(0, "101010", 1)] * 4 + [(9, "", 2)], 3, manner))
    assert (searched.searched, searched.incomplete_days) == (4, ["2020-01-01"])


def test_nothing_is_fetched_while_one_of_todays_studies_waits(store, monkeypatch):
    monkeypatch.setattr(tasks, "TURN_S", 0.3)
    with dicomweb_archive(blank_slices(4)) as archive:
        record = start(store, archive.source["url"])
        while tasks.run(store, f"{record.id}:{control.SEARCHER}") is not None:
            pass
        today = queues.Job("panoramic", queues.lane_of("default"), "an-id")
        transact(store, lambda tx: queues.add(tx, today))
        tasks.run(store, f"{record.id}:0")
        assert archive.retrieved == []
        transact(store, lambda tx: queues.dequeue(tx, today))
        tasks.run(store, f"{record.id}:0")
    assert queues.depth(store) == queues.depth(store, lane=queues.lane_of("default", background=True)) == 1


@pytest.mark.parametrize(
    ("series", "study", "said"),
    [
        ({"Modality": "PX", "BodyPartExamined": "CHEST"}, None, "panoramic"),
        ({"SeriesDescription": "OPG"}, "other", "panoramic"),
        ({"SeriesDescription": "Mandiscan: overlay of a panoramic"}, "jaw", "other"),
        ({"SeriesDescription": "CT_CHEST_1mm"}, None, "other"),
        ({"SeriesDescription": "Head, neck and chest"}, None, None),
        ({"SeriesDescription": "Axial"}, "other", "other"),
        ({"ProtocolName": "CBCT 8x8"}, None, "jaw"),
    ],
)
def test_what_a_series_is_said_to_show(series, study, said):
    match = Dataset()
    match.update(series)
    assert described_as(match, study) == said
