"""Who did what. A line names principals and analyses by their ids, never a patient.

Each clinic has two streams: its trail, and a capped one for the refused requests of strangers.
"""

import heapq
import json
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.schemas.access import AuditLine

# A client that polls makes one line in this time, not one for each request.
REPEAT_S = 60
STRANGERS_KEPT = 10_000
# The subject of an export. A list of its ids could be megabytes long.
ANY_CASE = "any case"
TRIM_EVERY_S = 3600
# Redis runs one script at a time, so a long search yields to other clients after this many lines.
_READ_AT_ONCE = 500
# Added to the sequence number of a stranger's line, so that no id is in both streams.
_STRANGERS_SEQUENCE = 10**6

# ARGV: the range, how many lines to read, and for each filtered field the values that match.
# Returns the last id read, if there may be more, and the matching lines.
_SEARCH = """
local read = redis.call('XREVRANGE', KEYS[1], ARGV[1], ARGV[2], 'COUNT', ARGV[3])
local choices, found = cjson.decode(ARGV[4]), {}
local function matches(name, value)
  if name ~= 'subject' then return choices[name][value] end
  for id in string.gmatch(value, '[^,]+') do if choices[name][id] then return true end end
end
local needed = 0
for _ in pairs(choices) do needed = needed + 1 end
for _, entry in ipairs(read) do
  local fields, met = entry[2], 0
  for i = 1, #fields, 2 do
    if choices[fields[i]] and matches(fields[i], fields[i + 1]) then met = met + 1 end
  end
  if met == needed then found[#found + 1] = entry end
end
return {#read == tonumber(ARGV[3]) and read[#read][1] or '', cjson.encode(found)}
"""

# Where the request that is being served came from.
ADDRESS = ContextVar("address", default="")


def add(tx: Transaction, clinic: str, actor: str, action: str, subject: str = "") -> None:
    line = {"v": 1, "actor": actor, "action": action, "subject": subject, "address": ADDRESS.get()}
    tx.write.xadd(keyspace.audit(clinic), line)


def note(store: Store, clinic: str, actor: str, action: str, subject: str = "") -> None:
    transact(store, lambda tx: add(tx, clinic, actor, action, subject))


def add_refusal(
    tx: Transaction, clinic: str, actor: str, subject: str, about: Mapping[str, str], is_stranger: bool
) -> None:
    line = {"v": 1, "actor": actor, "action": "refused", "subject": subject, **about}
    if is_stranger:
        tx.write.xadd(keyspace.audit_of_strangers(clinic), line, maxlen=STRANGERS_KEPT, approximate=False)
    else:
        tx.write.xadd(keyspace.audit(clinic), line)


def lines(
    store: Store,
    clinic: str,
    choices: Mapping[str, set[str]],
    since: datetime | None = None,
    until: datetime | None = None,
    before: str | None = None,
) -> Iterator[AuditLine]:
    """Newest first: those in which each field named in `choices` has one of its values."""
    bounds = [(_milliseconds(until), 0)] if until else []
    top = min([*bounds, _position(before)] if before else bounds, default=None)
    first_ms = _milliseconds(since) if since else 0
    if not all(choices.values()) or (top and top <= (first_ms, 0)):
        return
    wanted = json.dumps({name: dict.fromkeys(values, True) for name, values in choices.items()})

    def read(key: str, offset: int) -> Iterator[AuditLine]:
        last = f"{top[0]}-{max(top[1] - offset, 0)}" if top else None
        while last != "":
            bound = f"({last}" if last else "+"
            last, found = store.redis.eval(_SEARCH, 1, key, bound, first_ms, _READ_AT_ONCE, wanted)
            for id, words in json.loads(found):
                ms, sequence = _position(id)
                line = {name: value for name, value in zip(words[::2], words[1::2], strict=True) if value}
                time = datetime.fromtimestamp(ms / 1000, UTC)
                yield AuditLine(id=f"{ms}-{sequence + offset}", time=time, **{"subject": "", **line})

    streams = read(keyspace.audit(clinic), 0), read(keyspace.audit_of_strangers(clinic), _STRANGERS_SEQUENCE)
    yield from heapq.merge(*streams, key=lambda line: _position(line.id), reverse=True)


def _position(id: str) -> tuple[int, int]:
    ms, _, sequence = id.partition("-")
    return int(ms), int(sequence)


def _milliseconds(time: datetime) -> int:
    return max(round(time.timestamp() * 1000), 0)


def trim(store: Store, _: str) -> float:
    """The sweeper's task: erase the lines that are older than the retention time."""
    if days := store.settings.audit_retention_days:
        oldest_ms = max(round(1000 * (store.now() - days * 86_400)), 0)
        for streams in migrations.keys_like(store, keyspace.audit("*")):
            if sum(store.redis.xtrim(key, minid=oldest_ms, approximate=False) for key in streams):
                store.redis.incr(keyspace.UNSCRUBBED)
    return TRIM_EVERY_S
