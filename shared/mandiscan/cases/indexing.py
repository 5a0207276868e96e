"""Building the search index and the summaries anew from the records."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic_core import to_json

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records, search, summaries
from mandiscan.cases.records import CaseRecord

# Raise this with any change to `search.terms` or to `summaries.ROW`. The next start then rebuilds both.
VERSION = 6
# The client would take longer over each of so many arguments than Redis takes to index it.
_ADD_ALL = """
for _, arguments in ipairs(cjson.decode(ARGV[1])) do redis.call('ZADD', KEYS[1], unpack(arguments)) end
"""
_ENTRIES_AT_ONCE = 1000  # Lua unpacks fewer than 8,000 values


def rebuild(store: Store) -> Iterator[None]:
    for pattern in (keyspace.search_index("*"), keyspace.summaries("*")):
        for keys in migrations.keys_like(store, pattern):
            store.redis.unlink(*keys)
        yield
    # Redis adds entries much faster in their own order, since each then lies beside the last.
    case_keys: set[str] = set()
    for keys in migrations.keys_like(store, keyspace.case("*")):
        case_keys.update(keys)
        yield
    yield from migrations.transact_each(store, _index, list(migrations.batches(sorted(case_keys))))


def _index(case_keys: list[str], tx: Transaction) -> None:
    tx.watch(*case_keys)
    found = map(CaseRecord.model_validate_json, records.read_stored(tx.store, case_keys))
    cases = {case.id: case for case in found}
    entries: dict[str, list[str]] = defaultdict(list)
    keys = [keyspace.analysis(id) for case in cases.values() for id in case.revision_ids]
    for record in map(records.decode, records.read_stored(tx.store, keys)):
        case = cases[record.case_id]
        entries[case.clinic] += [term + record.id for term in search.terms(record, case)]
        if record.stands:
            summaries.write(tx, case, record, is_first=True)
    for clinic, added in entries.items():
        scored = [word for entry in sorted(added) for word in ("0", entry)]
        calls = to_json(list(migrations.batches(scored, 2 * _ENTRIES_AT_ONCE)))
        tx.write.eval(_ADD_ALL, 1, keyspace.search_index(clinic), calls)
