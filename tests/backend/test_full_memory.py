from mandiscan.backend.transactions import transact


def test_a_transaction_in_full_memory_still_starts_again_after_a_conflict(store):
    store.redis.set("count", 1)
    store.redis.config_set("maxmemory", 1)
    seen = []

    def double(tx):
        tx.watch("count")
        seen.append(int(store.redis.get("count")))
        if len(seen) == 2:  # the first try is the one that Redis refuses
            store.run_script("redis.call('SET', KEYS[1], 5)", 1, "count")
        tx.write.set("count", 2 * seen[-1])
        tx.write.eval("redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])", 1, "hash", "seen", seen[-1])

    transact(store, double)
    assert (store.redis.get("count"), store.redis.hgetall("hash")) == ("10", {"seen": "5"})
