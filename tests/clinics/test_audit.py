from mandiscan.backend import keyspace
from mandiscan.clinics import audit
from mandiscan.clinics.refusals import STRANGERS_LINES, Refusals, Refused


def test_a_flood_of_strangers_is_counted_but_cannot_fill_redis(store, monkeypatch):
    monkeypatch.setattr(audit, "STRANGERS_KEPT", 100)
    monkeypatch.setattr(audit, "REPEAT_S", 10**12)
    audit.note(store, "default", "key", "read", "an analysis")
    for period in range(3):
        refusals = Refusals(store)
        refusals.note(Refused("forbidden", "GET /v1/audit", "192.0.2.1", actor="key", is_stranger=False))
        for number in range(1000):
            refusals.note(Refused("unknown_key", "GET /v1/me", f"2001:db8::{number}"))
        refusals.write()
        assert store.redis.xlen(keyspace.audit_of_strangers("default")) == min(
            100, STRANGERS_LINES * (period + 1)
        )
    assert store.redis.hget(keyspace.REFUSAL_COUNTS, "unknown_key") == "3000"
    assert len(list(audit.lines(store, "default", {"actor": {"key"}}))) == 4


def test_one_address_cannot_hide_the_others(store):
    refusals = Refusals(store)
    for number in range(1000):
        refusals.note(Refused("unknown_key", "GET /v1/analyses/{id}", "192.0.2.1", subject=f"{number:032x}"))
    refusals.note(Refused("unknown_key", "GET /v1/me", "192.0.2.2"))
    refusals.write()
    assert len(list(audit.lines(store, "default", {"address": {"192.0.2.2"}}))) == 1


def test_pages_miss_no_line_of_either_stream(store):
    fill = store.redis.pipeline()
    for key in (keyspace.audit("a"), keyspace.audit_of_strangers("a")):
        for number in range(600):
            fill.xadd(
                key,
                {"v": 1, "actor": "k", "action": "read", "subject": ""},
                f"{1 + number // 3}-{number % 3}",
            )
    fill.execute()
    every = list(audit.lines(store, "a", {}))
    assert len({line.id for line in every}) == 1200
    for place in range(12):
        assert next(audit.lines(store, "a", {}, before=every[place].id)) == every[place + 1]


def test_old_lines_go_only_when_a_retention_time_is_set(store):
    now_ms = round(1000 * store.now())
    for key in (keyspace.audit("a"), keyspace.audit_of_strangers("a")):
        for days in (400, 300):
            store.redis.xadd(
                key, {"actor": "k", "action": "read", "subject": days}, f"{now_ms - days * 86_400_000}-0"
            )
    audit.trim(store, "")
    assert len(list(audit.lines(store, "a", {}))) == 4
    store.settings.audit_retention_days = 365
    audit.trim(store, "")
    assert [line.subject for line in audit.lines(store, "a", {})] == ["300", "300"]
