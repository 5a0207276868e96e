from datetime import UTC, date, datetime, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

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
from tests.support.outcomes import made_up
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


def finds(store, records, **filters):
    for record in records:
        transact(store, lambda tx, record=record: store_as_case(tx, record))
    return set(search.find(store, records[0].clinic, Search(**filters))[0])


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Łukasiewicz^Jan", "lukasiewicz"),
        ("Sørensen^Åse", "sorensen ase"),
        ("Sorensen^Ase", "SØRENSEN"),
        ("Đặng^Thị", "dang"),
        ("Y\N{LATIN SMALL LETTER DOTLESS I}lmaz^İpek", "YILMAZ ipek"),
        ("O'Brien^Mary", "obrien"),
        ("O'Brien^Mary", "brien"),
        ("OBrien^Mary", "o\N{RIGHT SINGLE QUOTATION MARK}brien"),
        ("de la Cruz^Ana", "delacruz"),
        ("김^민수", "김민수"),
        ("김민수", "김 민수"),
        ("Yamada^Hanako=山田^花子", "山田花子"),
        ("Doe^Jane", "48212"),
        ("Doe^Jane", "0048212"),
    ],
)
def test_a_patient_is_found_as_any_keyboard_types_them(store, stored, typed):
    clinic = uuid4().hex
    wanted = made_up(clinic, id="0048212", patient={"name": stored})
    assert finds(store, [wanted, made_up(clinic, id="148212", patient={"name": "이^민"})], q=typed) == {
        wanted.id
    }


@settings(max_examples=40)
@given(
    st.sampled_from(["UTC", "Pacific/Auckland", "America/Los_Angeles", "Asia/Kathmandu", "America/Santiago"]),
    st.dates(date(2026, 3, 1), date(2026, 4, 10)),
    st.integers(0, 2),
)
def test_an_undated_study_is_found_by_the_local_day_of_its_arrival(store, zone, first, more_days):
    clinic, last = uuid4().hex, first + timedelta(more_days)
    edges = [
        datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)) for day in (first, last + timedelta(1))
    ]
    cases = [
        made_up(clinic, None, day=day and str(day)) for day in (first, first - timedelta(1), *[None] * 6)
    ]
    moments = [edge.astimezone(UTC) + timedelta(seconds=s) for edge in edges for s in (-1, 0, 50_000)]
    for record, moment in zip(cases[2:], moments, strict=True):
        record.created_at = moment
    found = finds(store, cases, date_from=first, date_to=last, time_zone=zone)
    assert found == {cases[number].id for number in (0, 3, 4, 5)}
