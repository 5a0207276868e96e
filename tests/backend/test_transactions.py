import pytest
from redis import RedisError

from mandiscan.backend.store import Unavailable
from mandiscan.backend.transactions import transact


def test_a_conflict_starts_again_even_while_the_caller_handles_an_error(store):
    tries = []

    def count(tx):
        tx.watch("count")
        tries.append(tx)
        if len(tries) == 1:
            store.redis.set("count", 5)
        tx.write.incr("count")

    try:
        raise RedisError
    except RedisError:
        transact(store, count)
    assert (len(tries), store.redis.get("count")) == (2, "6")


def test_a_transaction_whose_connection_is_lost_is_not_repeated(store):
    tries = []

    def count(tx):
        tx.watch("count")
        tries.append(tx)
        store.redis.client_kill_filter(_type="normal", skipme=True)
        tx.write.incr("count")

    with pytest.raises(Unavailable):
        transact(store, count)
    assert len(tries) == 1
