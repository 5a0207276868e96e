"""Due times: things to do later, by kind and key, which survive any crash. The sweeper runs them."""

from dataclasses import dataclass
from uuid import uuid4

from mandiscan.jobs.changes import Change
from mandiscan.jobs.store import Store

CHANNEL = "due"
# The sweeper looks at least this often; only what is due sooner needs to wake it.
TICK_S = 1.0
# How long a turn stays with a sweeper that has stopped renewing it.
TURN_S = 8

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
_RENEW = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('EXPIRE', KEYS[1], ARGV[2]) end"
_SETTLE = """
if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('DEL', KEYS[2]) end
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[2])) ~= tonumber(ARGV[3]) then return end
if ARGV[4] == '' then redis.call('ZREM', KEYS[1], ARGV[2])
else redis.call('ZADD', KEYS[1], ARGV[4], ARGV[2]) end
"""


@dataclass(frozen=True)
class Turn:
    """One due time as it was seen, and the token of the sweeper that took it."""

    kind: str
    key: str
    at: float
    token: str = ""


def schedule(change: Change, kind: str, key: str, after_s: float = 0) -> Turn:
    at = change.now + after_s
    change.write.zadd(f"due:{kind}", {key: at})
    if after_s < TICK_S:
        change.write.publish(CHANNEL, kind)
    return Turn(kind, key, at)


def cancel(change: Change, kind: str, key: str) -> None:
    change.write.zrem(f"due:{kind}", key)


def due_at(store: Store, kind: str, key: str) -> float | None:
    at: float | None = store.redis.zscore(f"due:{kind}", key)
    return at


def next_times(store: Store, kinds: list[str], now: float) -> tuple[list[str], float]:
    """The kinds with something due, and how long the sweeper may sleep."""
    ask = store.redis.pipeline(transaction=False)
    for kind in kinds:
        ask.zcount(f"due:{kind}", "-inf", now)
        ask.zrangebyscore(f"due:{kind}", f"({now}", now + TICK_S, start=0, num=1, withscores=True)
    replies = ask.execute()
    sleep_s = min((soon[0][1] - now for soon in replies[1::2] if soon), default=TICK_S)
    return [kind for kind, count in zip(kinds, replies[::2], strict=True) if count], sleep_s


def take(store: Store, kind: str, now: float, most: int) -> list[Turn]:
    token = uuid4().hex
    taken = store.redis.eval(_TAKE, 1, f"due:{kind}", now, most, f"turn:{kind}:", token, TURN_S)
    return [Turn(kind, key, float(at), token) for key, at in taken]


def renew(store: Store, turn: Turn) -> None:
    store.redis.eval(_RENEW, 1, f"turn:{turn.kind}:{turn.key}", turn.token, TURN_S)


def settle(store: Store, turn: Turn, again_s: float | None) -> None:
    """Clear or move a due time, unless someone has set it anew since it was seen."""
    again = "" if again_s is None else store.now() + again_s
    keys = f"due:{turn.kind}", f"turn:{turn.kind}:{turn.key}"
    store.redis.eval(_SETTLE, 2, *keys, turn.token, turn.key, turn.at, again)
