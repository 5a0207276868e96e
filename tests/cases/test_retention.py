"""Reports are drawn in the background, so an analysis may be deleted or expire at any step of one."""

import pytest

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.store import Store
from mandiscan.cases import attempts, records, report_files, retention
from mandiscan.jobs import queues
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.errors import Refusal
from tests.support.jobs import fail, stored, submitted


@pytest.fixture
def record(store):
    attempt = attempts.claim(store, submitted(store).id)
    fail(store, attempt, "not_panoramic")
    return records.read(store, attempt.id)


def delete(store, record):
    retention.delete(store, record.id, "key", on_change)


def expire(store, _):
    retention.expire_images(Store(store.settings.model_copy(update={"retention_days": 1e-12})), "images")


def sweep(store):
    for claim in schedule.take(store, "tidy", "", store.now(), 100):
        schedule.settle(store, claim, refcounts.tidy(store, claim.key))


def mentions_on_disk(store, record):
    files = (store.settings.data_dir / "redis").rglob("*.[ar][od][fb]")
    return sum(path.read_bytes().count(record.id.encode()) for path in files)


def test_no_report_is_queued_or_written_after_the_deletion(store, record):
    delete(store, record)
    with pytest.raises(Refusal, match="no such report"):
        report_files.stored_or_request(store, record, "overlay.png")
    with pytest.raises(Refusal, match="no such report"):
        report_files.keep(store, record, "overlay.png", b"picture")
    assert queues.depth(store, (queues.REPORTS,)) == 0
    assert stored(store) == []


@pytest.mark.parametrize("erase", [delete, expire])
@pytest.mark.parametrize("step", ["put", "sizes"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_report_that_is_being_stored_goes_too(store, record, monkeypatch, erase, step, moment):
    usual = getattr(store.storage, step)

    def interrupted(*arguments):
        monkeypatch.undo()
        if moment == "before":
            erase(store, record)
        outcome = usual(*arguments)
        if moment == "after":
            erase(store, record)
        return outcome

    monkeypatch.setattr(store.storage, step, interrupted)
    report_files.keep(store, record, "overlay.png", b"picture")
    sweep(store)
    assert stored(store) == []
    assert store.redis.get(keyspace.USED_BYTES) == "0"


def test_a_report_that_was_begun_after_the_images_expired_is_kept(store, record):
    expire(store, record)
    sweep(store)
    report_files.keep(store, records.read(store, record.id), "report.pdf", b"no picture")
    assert stored(store) == [b"no picture"]


@pytest.mark.parametrize("late", ["tidying", "report"])
def test_redis_is_scrubbed_again_after_work_that_outlasts_the_deletion(store, record, late):
    store.redis.config_set("rdbcompression", "no")
    report_files.stored_or_request(store, record, "overlay.png")
    delete(store, record)
    work = {"tidying": lambda: sweep(store), "report": lambda: queues.take(store, queues.REPORTS)}
    last = work.pop(late)
    for step in (*work.values(), lambda: retention.scrub(store, "redis"), last):
        step()
    retention.scrub(store, "redis")
    assert mentions_on_disk(store, record) == 2  # the audit trail's "submitted" and "deleted"
    assert store.redis.get(keyspace.UNSCRUBBED) == "0"
