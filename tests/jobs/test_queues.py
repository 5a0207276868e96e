"""Whose turn it is, on a real Redis with no worker."""

import pytest
from isal import isal_zlib

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import transact
from mandiscan.cases import attempts, histories, submission
from mandiscan.cases.uploads import admit
from mandiscan.jobs import queues


def submit(store, clinic, background=False):
    def body(tx):
        history = submission.new_case(clinic)
        record = submission.add_images(tx, history, "key", [], background=background)
        histories.save(tx, history, None)
        return record.id

    return transact(store, body)


def order(store):
    return [record.id for record in iter(lambda: attempts.claim_next(store, "panoramic"), None)]


def test_clinics_take_turns_and_the_archive_comes_last(store):
    archive = [submit(store, "north", background=True) for _ in range(2)]
    assert queues.oldest_wait_s(store, "panoramic") == 0
    north = [submit(store, "north") for _ in range(4)]
    south = [submit(store, "south") for _ in range(2)]
    assert order(store) == [north[0], south[0], north[1], south[1], *north[2:], *archive]
    assert store.redis.keys("waiting:*") == store.redis.keys("lanes:*") == []


def test_a_study_of_today_goes_before_an_archive_that_is_under_way(store):
    archive = [submit(store, "north", background=True) for _ in range(3)]
    attempts.claim_next(store, "panoramic")
    today = submit(store, "north")
    assert order(store) == [today, *archive[1:]]


def test_a_full_lane_refuses_its_own_clinic_alone(store):
    tight = Store(store.settings.model_copy(update={"max_queue": 2}))
    for _ in range(2):
        submit(store, "north")
        submit(store, "south", background=True)
    admit(tight, "south")
    for clinic, background in (("north", False), ("south", True)):
        with pytest.raises(Unavailable, match="queue_full"):
            admit(tight, clinic, background=background)


def test_a_job_with_no_record_or_a_damaged_one_holds_up_no_other(store):
    gone, damaged, sound = (submit(store, "north") for _ in range(3))
    store.redis.delete(keyspace.analysis(gone))
    store.redis.set(keyspace.analysis(damaged), "damaged")
    with pytest.raises(isal_zlib.error):
        attempts.claim_next(store, "panoramic")
    assert attempts.claim_next(store, "panoramic").id == sound


def test_a_lost_message_is_sent_again_and_a_waiting_one_is_not(store, monkeypatch):
    monkeypatch.setattr(queues, "TRANSIT_S", 0)
    for clinic in ("north", "north", "south"):
        submit(store, clinic)
    store.redis.rpop("panoramic")
    for _ in range(2):
        queues.resend_lost(store, "panoramic")
        assert store.redis.llen("panoramic") == 3
