"""The slices of one study of one patient, until no more come.

A series that has arrived has an opening. Slices with none are set aside: alone they made no analysis, and
they wait for the rest of their series.
"""

from collections.abc import Mapping

from pydantic import BaseModel

from mandiscan.backend import keyspace, refcounts, schedule
from mandiscan.backend.transactions import Transaction
from mandiscan.pacs.members import Member, Members, Opening, files_of

# Slices that are set aside keep their pixels for so many quiet times, and are then remembered as lost.
PIXELS_KEPT_QUIET_TIMES = 60
LOST_KEPT_S = 86_400
# After the idle time, the listener waits this long for an answer to its request to release.
_RELEASE_S = 35


class Hold(BaseModel):
    """Stands for a transfer that has not ended well. One that is left by a killed process runs out."""

    heard_at: float
    broken: bool = False


def add(tx: Transaction, visit: str, openings: Mapping[str, Opening], members: Members) -> None:
    """Take members, and start the quiet time again. `openings` are by the series that their roles name."""
    _keep(tx, visit, members)
    texts = {series_uid: opening.model_dump_json() for series_uid, opening in openings.items()}
    tx.write.hset(keyspace.series_openings(visit), mapping=texts)
    schedule.add(tx, "series", visit, tx.store.settings.series_quiet_s)


def set_aside(tx: Transaction, visit: str, members: Members) -> None:
    _keep(tx, visit, members, replace=False)
    tx.watch(keyspace.series_openings(visit))
    if not tx.store.redis.exists(keyspace.series_openings(visit)):
        _wait_for_rest(tx, visit, members)


def _wait_for_rest(tx: Transaction, visit: str, members: Members) -> None:
    pixels_kept_s = PIXELS_KEPT_QUIET_TIMES * tx.store.settings.series_quiet_s
    schedule.add(tx, "series", visit, pixels_kept_s if files_of(members) else LOST_KEPT_S)


def give_up(tx: Transaction, visit: str, members: Members) -> None:
    """No rest has come. Erase the pixels of what was set aside or, the next time, forget it."""
    key = keyspace.series_members(visit)
    if not files_of(members):
        tx.write.delete(key)
        return
    refcounts.release(tx, files_of(members))
    lost = {uid: member.awaited() for uid, member in members.items()}
    tx.write.hset(key, mapping={uid: member.model_dump_json() for uid, member in lost.items()})
    _wait_for_rest(tx, visit, lost)


def _keep(tx: Transaction, visit: str, members: Members, *, replace: bool = True) -> None:
    key = keyspace.series_members(visit)
    tx.watch(key)
    for (uid, member), stored in zip(members.items(), tx.store.redis.hmget(key, *members), strict=True):
        if stored and (earlier := Member.model_validate_json(stored)).file:
            if not (member.file and replace):
                continue
            refcounts.release(tx, [earlier.file])
            member = member.model_copy(update={"first_sent": earlier.first_sent})
        refcounts.hold(tx, filter(None, [member.file]))
        tx.write.hset(key, uid, member.model_dump_json(exclude_defaults=True))


def read(tx: Transaction, visit: str) -> tuple[dict[str, Opening], Members]:
    keys = keyspace.series_openings(visit), keyspace.series_members(visit), keyspace.series_opening(visit)
    tx.watch(*keys)
    redis = tx.store.redis
    openings = redis.hgetall(keys[0]) or {"": redis.get(keys[2])}  # 0.1.0 left one series open, unnamed
    return (
        {series_uid: Opening.model_validate_json(one) for series_uid, one in openings.items() if one},
        {uid: Member.model_validate_json(one) for uid, one in redis.hgetall(keys[1]).items()},
    )


def end(tx: Transaction, visit: str, done: Members, rest: Members) -> None:
    """Forget the openings and some members. The rest are set aside."""
    refcounts.release(tx, files_of(done))
    if done:
        tx.write.hdel(keyspace.series_members(visit), *done)
    tx.write.delete(
        keyspace.series_openings(visit), keyspace.series_opening(visit), keyspace.series_holds(visit)
    )
    if rest:
        _wait_for_rest(tx, visit, rest)


def hold(tx: Transaction, visit: str, transfer_id: str, state: Hold | None) -> None:
    """With no state, the transfer has ended well."""
    key = keyspace.series_holds(visit)
    if state:
        tx.write.hset(key, transfer_id, state.model_dump_json())
        tx.write.expire(key, 30 * LOST_KEPT_S)  # in case that no slice ever follows
    else:
        tx.write.hdel(key, transfer_id)


def broke_at(tx: Transaction, visit: str) -> float | None:
    """When a transfer that was broken off was last heard; 0 if there is none, and None while one goes on."""
    tx.watch(keyspace.series_holds(visit))
    holds = [Hold.model_validate_json(one) for one in tx.store.redis.hvals(keyspace.series_holds(visit))]
    run_out = tx.now - tx.store.settings.upload_idle_s - _RELEASE_S
    if any(not one.broken and one.heard_at > run_out for one in holds):
        return None
    return max((one.heard_at for one in holds), default=0)
