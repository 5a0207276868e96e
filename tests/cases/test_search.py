from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan import analyse
from mandiscan.backend.transactions import transact
from mandiscan.cases import records, search
from mandiscan.cases.records import Record
from mandiscan.cases.search import Search
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.crowd import store_analyses, store_as_case
from tests.support.service import panoramic_dicom

# What may be typed, and the names that it should find.
TYPED = {
    "ann": {"Müller^Anna", "Okafor^Annabel", "O'Neil^Mary-Ann"},
    "MULLER anna": {"Müller^Anna"},
    "joão, silva": {"Silva^João"},
    "山田": {"山田^花子"},
    "o'neil": {"O'Neil^Mary-Ann"},
    "nna": set(),
    "*": set(),
}
DAYS = st.none() | st.dates(date(2019, 11, 1), date(2022, 2, 1)) | st.dates()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with connected(Settings(data_dir=tmp_path_factory.mktemp("index"))) as private:
        result = analyse(panoramic_dicom(mm_per_px=0.2))
        first = Record(
            id="0" * 32,
            created_at=datetime.now(UTC),
            case_id="",
            clinic="-",
            sender="a",
            status="succeeded",
            result=result,
        )
        transact(private, lambda tx: store_as_case(tx, first))
        yield private


@pytest.fixture(scope="module")
def crowd(store):
    store_analyses(store, "crowded", range(0, 800, 3), like="0" * 32)
    ids = sorted(name.removeprefix("analysis:") for name in store.redis.keys("analysis:*"))
    return [record for record in records.read_many(store, ids[::-1]) if record.clinic == "crowded"]


@settings(max_examples=150)
@given(st.none() | st.sampled_from(list(TYPED)), DAYS, DAYS, st.none() | st.booleans(), st.integers(5, 200))
def test_a_search_finds_what_reading_every_record_would(store, crowd, q, first, last, refer, limit):
    expected = [
        record.id
        for record in crowd
        if (q is None or record.patient.name in TYPED[q])
        and (first or date.min) <= date.fromisoformat(record.study.date) <= (last or date.max)
        and refer in (None, record.result.diagnosis.refer)
    ]
    found, cursor = [], None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "SEEKS_AT_ONCE", 40)
        while True:
            query = Search(q=q, date_from=first, date_to=last, refer=refer, limit=limit, cursor=cursor)
            ids, cursor = search.find(store, "crowded", query)
            found += ids
            if cursor is None:
                break
            assert len(ids) == limit
    assert found == expected


def test_a_search_asks_no_more_of_redis_when_there_are_more_records(store):
    def seeks(**filters):
        store.redis.config_resetstat()
        assert search.find(store, "growing", Search(limit=3, **filters))[0]
        return store.redis.info("commandstats")["cmdstat_zrevrangebylex"]["calls"]

    searches = [{}, {"patient_id": "P7"}, {"q": "okafor", "refer": True}, {"date_to": date(2020, 1, 20)}]
    store_analyses(store, "growing", range(200), like="0" * 32)
    few = [seeks(**filters) for filters in searches]
    store_analyses(store, "growing", range(200, 3000), like="0" * 32)
    assert all(seeks(**filters) <= 1.5 * before for filters, before in zip(searches, few, strict=True))
