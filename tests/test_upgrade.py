"""The migrations, run on a data folder of the first release."""

import multiprocessing
import os
import signal

import psutil
import pytest
from fastapi.testclient import TestClient

from mandiscan import upgrade
from mandiscan.backend import keyspace, migrations
from mandiscan.backend.migrations import Step
from mandiscan.backend.store import Store
from mandiscan.cases import indexing, records, retention, search, search_words, summaries, views
from mandiscan.cases.search import Search
from mandiscan.pacs.hooks import on_change
from mandiscan_api import access
from mandiscan_api.app import create_app
from tests.support.parts import all_gone
from tests.support.service import wait_for
from tests.support.stored import store_fields, stored_fields, unpacked_sample


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with unpacked_sample(tmp_path_factory.mktemp("stored")) as (store, expected):
        dumps = {key: store.redis_bytes.dump(key) for key in store.redis.keys("*")}
        yield store, expected, dumps


def as_released(sample):
    store, _, dumps = sample
    refill = store.redis.pipeline().flushall()
    for key, dump in dumps.items():
        refill.restore(key, 0, dump)
    refill.execute()
    return store


@pytest.fixture
def store(sample):
    return as_released(sample)


def contents(store):
    keys = sorted(store.redis.keys("*"))
    values = records.read_stored(store, [key for key in keys if key.startswith(("analysis:", "case:"))])
    index = store.redis.zrange(keyspace.search_index("default"), 0, -1)
    return keys, values, index, sorted(row.tobytes() for row in summaries.read_all(store, "default"))


def started(store, kill_after=None):
    """A process that upgrades, and is killed after so many batches."""

    def dying(step, counted):
        def run(store):
            for _ in step.run(store):
                if next(counted) == kill_after:
                    os.kill(os.getpid(), signal.SIGKILL)
                yield

        return Step(run, step.version)

    counted = iter(range(10**6))
    steps = {name: dying(step, counted) for name, step in upgrade.STEPS.items()}
    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=lambda: migrations.apply(Store(store.settings), steps))
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def test_an_upgrade_that_is_killed_anywhere_is_finished_by_the_next_processes(sample, monkeypatch):
    monkeypatch.setattr(migrations, "BATCH", 4)
    upgrade.upgrade_stored_data(store := as_released(sample))
    undisturbed, kills = contents(store), 0

    while exit_code(started(as_released(sample), kill_after=kills)) == -signal.SIGKILL:
        store.redis.pexpire(keyspace.MIGRATION_LOCK, 20)  # as if its seconds had passed
        assert [exit_code(process) for process in [started(store), started(store)]] == [0, 0]
        assert contents(store) == undisturbed
        kills += 1
    assert kills >= 8


def test_an_upgrade_on_all_cores_gives_the_same_and_its_processes_end_with_it(sample, monkeypatch):
    monkeypatch.setattr(migrations, "BATCH", 4)
    upgrade.upgrade_stored_data(store := as_released(sample))
    undisturbed = contents(store)
    monkeypatch.setattr(migrations, "PARALLEL_FROM", 1)

    first = started(as_released(sample))
    helpers = wait_for(psutil.Process(first.pid).children)
    wait_for(lambda: store.redis.keys(keyspace.case("*")))
    first.kill()
    first.join()
    wait_for(lambda: all_gone(helpers), 10)
    store.redis.delete(keyspace.MIGRATION_LOCK)
    assert exit_code(started(store)) == 0
    assert contents(store) == undisturbed


def test_a_new_search_term_reaches_the_stored_records(store, monkeypatch):
    upgrade.upgrade_stored_data(store)
    assert search.find(store, "default", Search(q="nickname"))[0] == []
    monkeypatch.setattr(search_words, "_words", lambda text: ["nickname"])
    monkeypatch.setitem(upgrade.STEPS, "indexes", Step(indexing.rebuild, indexing.VERSION + 1))

    upgrade.upgrade_stored_data(store)

    assert search.find(store, "default", Search(q="nickname")) == search.find(store, "default", Search())


def test_the_api_is_alive_but_hands_out_nothing_until_the_upgrade_ends(store, sample, monkeypatch):
    monkeypatch.setattr(access, "UPGRADE_PATIENCE_S", 0.01)
    store.redis.set(keyspace.MIGRATION_LOCK, "another process")
    with TestClient(create_app(store.settings)) as api:
        api.auth = ("", sample[1]["keys"]["admin"])
        assert api.get("/healthz").status_code == 200
        assert api.get("/v1/analyses").json()["code"] == "upgrading"
        store.redis.delete(keyspace.MIGRATION_LOCK)
        assert wait_for(lambda: api.get("/v1/analyses").json().get("items"))


def test_data_of_a_later_release_is_left_alone(store):
    store.redis.hset(keyspace.VERSIONS, "9999 from the future", 1)
    before = contents(store)
    with pytest.raises(migrations.NewerData):
        upgrade.upgrade_stored_data(store)
    assert contents(store) == before


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize(
    "odd", [{"options": {"age": -1, "withdrawn": 1}}, {"result": {"kind": "sinus"}}], ids=str
)
def test_a_record_that_is_not_valid_today_is_kept_whole_listed_and_deleted(store, sample, odd, is_upgraded):
    id = sample[1]["cases"]["corrected"][1]
    if is_upgraded:
        upgrade.upgrade_stored_data(store)
    store_fields(store.redis, stored_fields(store, id) | odd)
    upgrade.upgrade_stored_data(store)

    listed = views.analyses(store, records.read_many(store, search.find(store, "default", Search())[0]))
    assert id in "".join(analysis.model_dump_json() for analysis in listed)
    assert records.read(store, id).unreadable == odd
    retention.delete(store, id, "test", on_change)
    assert records.read(store, id) is None
