"""Celery's queues, and our own list of what should be in them: a message alone can be lost."""

import json
import logging
from typing import Literal, get_args

from kombu.exceptions import OperationalError
from redis import RedisError

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.runtime.logs import fields

log = logging.getLogger(__name__)

Queue = Literal["panoramic", "cbct"]
QUEUES: tuple[Queue, ...] = get_args(Queue)
# Longer than a message takes from our record to the queue, or from the queue to its worker's claim.
TRANSIT_S = 3
RESEND_AT_ONCE = 1000


def send(store: Store, queue: str, task: str, *arguments: str, now: float) -> None:
    try:
        store.celery.send_task(task, arguments, queue=queue, headers={"sent": now}, ignore_result=True)
    except (OperationalError, RedisError):
        log.warning("message not sent; it will be sent again", extra=fields(queue=queue))


def enqueue(tx: Transaction, queue: Queue, id: str) -> None:
    tx.write.zadd(keyspace.waiting(queue), {id: tx.now})
    tx.after(lambda: send(tx.store, queue, "analyse", id, now=tx.now))


def dequeue(tx: Transaction, queue: Queue, id: str) -> None:
    tx.write.zrem(keyspace.waiting(queue), id)


def depth(store: Store, queues: tuple[Queue, ...] = QUEUES) -> int:
    return sum(store.redis.zcard(keyspace.waiting(queue)) for queue in queues)


def oldest_wait_s(store: Store, queue: Queue) -> float:
    oldest = store.redis.zrange(keyspace.waiting(queue), 0, 0, withscores=True)
    return store.now() - oldest[0][1] if oldest else 0


def resend_lost(store: Store, queue: str) -> float:
    """Send again the waiting jobs that are older than the queue's oldest message.

    The queue is first in, first out, so theirs have left it and were never claimed. However long the queue
    grows, a job that is simply waiting its turn is not sent twice.
    """
    now = store.now()
    oldest = store.redis.lindex(queue, -1)
    oldest_sent = json.loads(oldest)["headers"]["sent"] if oldest else now
    waiting = keyspace.waiting(queue)
    for id in store.redis.zrangebyscore(waiting, "-inf", oldest_sent - TRANSIT_S, 0, RESEND_AT_ONCE):
        now = store.now()
        if store.redis.zadd(waiting, {id: now}, xx=True, ch=True):
            log.warning("message lost; sent again", extra=fields(analysis=id))
            send(store, queue, "analyse", id, now=now)
    return TRANSIT_S / 2
