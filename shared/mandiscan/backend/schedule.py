"""Due times: things to do later, by kind and key, which survive any crash. The sweeper runs them.

A kind whose tasks may be slow keeps them in lanes, named `clinic/...`, so that no backlog hides another.
"""

from dataclasses import dataclass
from uuid import uuid4

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction

# The sweeper looks at least this often; only what is due sooner needs to wake it.
TICK_S = 1.0
# How long a claim stays with a sweeper that has stopped renewing it.
CLAIM_S = 8

_TAKE = """
local taken = {}
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'WITHSCORES', 'LIMIT', 0, 256)
for i = 1, #due, 2 do
  if #taken < tonumber(ARGV[2]) and redis.call('SET', ARGV[3] .. due[i], ARGV[4], 'NX', 'EX', ARGV[5]) then
    taken[#taken + 1] = {due[i], due[i + 1]}
  end
end
return taken
"""
_LANES = """
local lanes = {}
for _, lane in ipairs(redis.call('SMEMBERS', KEYS[1])) do
  if redis.call('EXISTS', KEYS[2] .. ':' .. lane) == 1 then lanes[#lanes + 1] = lane
  else redis.call('SREM', KEYS[1], lane) end
end
return lanes
"""
_NEXT_TIMES = """
local due, soonest = {}, ARGV[2]
for i, key in ipairs(KEYS) do
  if redis.call('ZCOUNT', key, '-inf', ARGV[1]) > 0 then due[#due + 1] = i end
  local first = redis.call('ZRANGEBYSCORE', key, '(' .. ARGV[1], soonest, 'WITHSCORES', 'LIMIT', 0, 1)
  soonest = first[2] or soonest
end
return {due, soonest}
"""
_RENEW = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('EXPIRE', KEYS[1], ARGV[2]) end"
_SETTLE = """
if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('DEL', KEYS[2]) end
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[2])) ~= tonumber(ARGV[3]) then return end
if ARGV[4] == '' then redis.call('ZREM', KEYS[1], ARGV[2])
else redis.call('ZADD', KEYS[1], ARGV[4], ARGV[2]) end
"""


@dataclass(frozen=True)
class Claim:
    """One due time as it was seen, and the token of the sweeper that took it."""

    kind: str
    key: str
    at: float
    token: str = ""
    lane: str = ""


def add(tx: Transaction, kind: str, key: str, after_s: float = 0, *, lane: str = "") -> Claim:
    at = tx.now + after_s
    tx.write.zadd(keyspace.due(kind, lane), {key: at})
    if lane:
        tx.write.sadd(keyspace.due_lanes(kind), lane)
    if after_s < TICK_S:
        tx.write.publish(keyspace.DUE_CHANNEL, kind)
    return Claim(kind, key, at, lane=lane)


def cancel(tx: Transaction, kind: str, key: str, *, lane: str = "") -> None:
    tx.write.zrem(keyspace.due(kind, lane), key)


def due_at(store: Store, kind: str, key: str) -> float | None:
    at: float | None = store.redis.zscore(keyspace.due(kind), key)
    return at


def count_due(store: Store, kind: str) -> int:
    """The tasks that are running, or should be."""
    return int(store.redis.zcount(keyspace.due(kind), "-inf", store.now()))


def lanes(store: Store, kind: str) -> list[str]:
    """Those that hold a due time."""
    return list(store.run_script(_LANES, 2, keyspace.due_lanes(kind), keyspace.due(kind)))


def next_times(
    store: Store, places: list[tuple[str, str]], now: float
) -> tuple[list[tuple[str, str]], float]:
    """Of these kinds and lanes, those with something due; and how long the sweeper may sleep."""
    keys = [keyspace.due(kind, lane) for kind, lane in places]
    due, soonest = store.run_script(_NEXT_TIMES, len(keys), *keys, now, now + TICK_S)
    return [places[number - 1] for number in due], float(soonest) - now


def take(store: Store, kind: str, lane: str, now: float, most: int) -> list[Claim]:
    token = uuid4().hex
    taken = store.run_script(
        _TAKE, 1, keyspace.due(kind, lane), now, most, keyspace.due_claim(kind, ""), token, CLAIM_S
    )
    return [Claim(kind, key, float(at), token, lane) for key, at in taken]


def renew(store: Store, claim: Claim) -> None:
    store.run_script(_RENEW, 1, keyspace.due_claim(claim.kind, claim.key), claim.token, CLAIM_S)


def settle(store: Store, claim: Claim, again_s: float | None) -> None:
    """Clear or move a due time, unless someone has set it anew since it was seen."""
    again = "" if again_s is None else store.now() + again_s
    keys = keyspace.due(claim.kind, claim.lane), keyspace.due_claim(claim.kind, claim.key)
    store.run_script(_SETTLE, 2, *keys, claim.token, claim.key, claim.at, again)
