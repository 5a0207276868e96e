"""A job's life, step by step, against a real Redis."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import transact
from mandiscan.cases import attempts, records, retention
from mandiscan.cases.submission import submit
from mandiscan.cases.uploads import Upload
from mandiscan.jobs import queues
from mandiscan.pacs.hooks import on_change
from tests.support.jobs import SENDER, fail, stored, submitted


def lapse(store, id):
    transact(store, lambda tx: schedule.add(tx, "lease", id, -1))
    attempts.recover(store, id, on_change)


def test_a_message_that_arrives_twice_starts_one_attempt(store):
    id = submitted(store).id
    assert attempts.claim(store, id).status == "running"
    assert attempts.claim(store, id) is None


def test_a_live_lease_is_left_alone(store):
    attempt = attempts.claim(store, submitted(store).id)
    attempts.recover(store, attempt.id, on_change)
    assert fail(store, attempt, "own")


def test_only_the_latest_attempt_can_end_a_job_and_only_once(store):
    stale = attempts.claim(store, submitted(store).id)
    lapse(store, stale.id)
    assert not fail(store, stale, "stale")
    fresh = attempts.claim(store, stale.id)
    assert [fail(store, stale, "stale"), fail(store, fresh, "fresh"), fail(store, fresh, "again")] == [
        False,
        True,
        False,
    ]
    assert records.read(store, stale.id).error.code == "fresh"


def test_a_job_that_loses_three_workers_fails(store):
    id = submitted(store).id
    for _ in range(3):
        assert attempts.claim(store, id)
        lapse(store, id)
    assert records.read(store, id).error.code == "worker_lost"
    assert queues.depth(store) == 0


def test_shared_files_go_with_the_last_analysis_that_holds_them(store):
    first = submitted(store)
    second = transact(store, lambda tx: submit(tx, SENDER, first.files))
    assert stored(store) == [b"wanted"]
    assert store.redis.get(keyspace.USED_BYTES) == "6"
    retention.delete(store, first.id, "key", on_change)
    assert stored(store) == [b"wanted"]
    retention.delete(store, second.id, "key", on_change)
    assert stored(store) == []
    assert store.redis.get(keyspace.USED_BYTES) == "0"


def test_several_may_tidy_one_folder_at_once(store):
    store.storage.make_folder("uploads/a")
    for number in range(2000):
        (store.storage.root / f"uploads/a/{number}").touch()

    def left_after_tidying(_):
        refcounts.tidy(store, "uploads/a")
        return store.storage.sizes("uploads/a")

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(left_after_tidying, range(4))) == [{}] * 4


def test_an_upload_is_swept_only_once_it_is_silent_and_then_cannot_be_accepted(store):
    impatient = Store(store.settings.model_copy(update={"upload_idle_s": 0.5}))
    upload = Upload(impatient)
    upload.add(b"half")
    upload.sync()
    assert schedule.due_at(store, "tidy", upload.folder)
    time.sleep(refcounts.tidy(store, upload.folder) + 0.05)
    assert stored(store) == [b"half"]
    assert refcounts.tidy(store, upload.folder) is None
    assert stored(store) == []
    with pytest.raises(Unavailable):
        upload.sync()


def test_a_due_time_goes_to_one_sweeper_and_a_new_time_outlives_the_turn(store):
    transact(store, lambda tx: schedule.add(tx, "kind", "key"))
    (claim,) = schedule.take(store, "kind", "", store.now(), 5)
    transact(store, lambda tx: schedule.add(tx, "kind", "key"))
    assert schedule.take(store, "kind", "", store.now(), 5) == []
    schedule.settle(store, claim, None)
    (claim,) = schedule.take(store, "kind", "", store.now(), 5)
    schedule.settle(store, claim, None)
    assert schedule.due_at(store, "kind", "key") is None
