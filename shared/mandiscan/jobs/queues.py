"""Queues in which clinics take turns.

Each clinic's jobs wait in a lane, oldest first. A Celery message names no job: it only tells a free worker to
take the next one, from the lane that was served longest ago. Background lanes come after all others.
"""

import logging
import time
from typing import Literal, NamedTuple, get_args

from kombu.exceptions import OperationalError
from redis import RedisError

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.runtime.logs import fields

log = logging.getLogger(__name__)

Queue = Literal["panoramic", "cbct"]
QUEUES: tuple[Queue, ...] = get_args(Queue)
REPORTS = "reports"
# Longer than a message takes from our record to the queue, or from the queue to its worker's claim.
TRANSIT_S = 0.5
RESEND_EVERY_S = 1.5
RESEND_AT_ONCE = 1000
_BACKGROUND = "/background"  # no clinic's name has a slash
# Added to the time of a background lane's last turn. It is later than any real time.
_LAST_S = 1e10

_DEQUEUE = """
if redis.call('ZREM', KEYS[1], ARGV[1]) == 0 then return 0 end
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('ZADD', KEYS[2], ARGV[3], ARGV[2])
else redis.call('ZREM', KEYS[2], ARGV[2]) end
return 1
"""
_NEXT = """
local lane = redis.call('ZRANGE', KEYS[1], 0, 0)[1]
return lane and {lane, redis.call('ZRANGE', ARGV[1] .. lane, 0, 0)[1]}
"""
_LACKING_MESSAGES = """
local lacking = -redis.call('LLEN', KEYS[2])
for _, lane in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  lacking = lacking + redis.call('ZCARD', ARGV[1] .. lane)
end
return lacking
"""


class Job(NamedTuple):
    queue: str
    lane: str
    id: str


def lane_of(clinic: str, *, background: bool = False) -> str:
    return clinic + _BACKGROUND if background else clinic


def enqueue(tx: Transaction, job: Job) -> None:
    add(tx, job)
    tx.after(lambda: _wake_worker(tx.store, job.queue))


def add(tx: Transaction, job: Job, since: float | None = None) -> None:
    """`enqueue` with no message. `resend_lost` sends one if there are too few."""
    tx.write.zadd(keyspace.waiting(job.queue, job.lane), {job.id: since or tx.now}, nx=True)
    tx.write.zadd(keyspace.lanes(job.queue), {job.lane: _turn(job, tx.now)}, nx=True)


def dequeue(tx: Transaction, job: Job) -> None:
    tx.write.eval(*_dequeuing(job, tx.now))


def next_job(store: Store, queue: str) -> Job | None:
    """It stays in its lane until whoever claims it dequeues it, so a worker that dies here loses nothing."""
    found = store.redis.eval(_NEXT, 1, keyspace.lanes(queue), keyspace.waiting(queue, ""))
    return Job(queue, *found) if found else None


def take(store: Store, queue: str) -> Job | None:
    """For jobs with no lease, which are asked for again if they are lost."""
    while (job := next_job(store, queue)) and not store.run_script(*_dequeuing(job, store.now())):
        pass
    return job


def is_waiting(store: Store, job: Job) -> bool:
    return store.redis.zscore(keyspace.waiting(job.queue, job.lane), job.id) is not None


def depth(store: Store, queues: tuple[str, ...] = QUEUES, *, lane: str | None = None) -> int:
    """The jobs that wait, in one lane or in all."""
    ask = store.redis.pipeline(transaction=False)
    for queue in queues:
        for one in [lane] if lane else store.redis.zrange(keyspace.lanes(queue), 0, -1):
            ask.zcard(keyspace.waiting(queue, one))
    return sum(ask.execute())


def oldest_wait_s(store: Store, queue: Queue) -> float:
    """Background jobs do not count: they are meant to wait."""
    ask = store.redis.pipeline(transaction=False)
    for lane in store.redis.zrangebyscore(keyspace.lanes(queue), "-inf", _LAST_S):
        ask.zrange(keyspace.waiting(queue, lane), 0, 0, withscores=True)
    times = [oldest[0][1] for oldest in ask.execute() if oldest]
    return store.now() - min(times) if times else 0


def resend_lost(store: Store, queue: str) -> float:
    """See that Celery has a message for each waiting job. One too many finds no job, and does no harm."""

    def lacking() -> int:
        keys = keyspace.lanes(queue), queue
        return int(store.redis.eval(_LACKING_MESSAGES, 2, *keys, keyspace.waiting(queue, "")))

    if (before := lacking()) > 0:
        time.sleep(TRANSIT_S)
        for _ in range(min(before, lacking(), RESEND_AT_ONCE)):
            log.warning("message lost; sent again", extra=fields(queue=queue))
            _wake_worker(store, queue)
    return RESEND_EVERY_S


def _turn(job: Job, now: float) -> float:
    return now + _LAST_S if job.lane.endswith(_BACKGROUND) else now


def _dequeuing(job: Job, now: float) -> tuple[str, int, str, str, str, str, float]:
    keys = keyspace.waiting(job.queue, job.lane), keyspace.lanes(job.queue)
    return _DEQUEUE, 2, *keys, job.id, job.lane, _turn(job, now)


def _wake_worker(store: Store, queue: str) -> None:
    try:
        store.celery.send_task("render" if queue == REPORTS else "analyse", queue=queue, ignore_result=True)
    except (OperationalError, RedisError):
        log.warning("message not sent; it will be sent again", extra=fields(queue=queue))
