"""Building the search index and the summaries anew from the records."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from mandiscan.backend import keyspace, migrations
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.cases import records, search, summaries
from mandiscan.cases.records import CaseRecord

# Raise this with any change to `search.terms` or to `summaries.ROW`. The next start then rebuilds both.
VERSION = 6
# The client would take longer over each of so many arguments than Redis takes to index it.
_ADD_ALL = "for entry in string.gmatch(ARGV[1], '%S+') do redis.call('ZADD', KEYS[1], 0, entry) end"


def rebuild(store: Store) -> Iterator[None]:
    for pattern in (keyspace.search_index("*"), keyspace.summaries("*")):
        for keys in migrations.keys_like(store, pattern):
            store.redis.unlink(*keys)
        yield
    for keys in migrations.keys_like(store, keyspace.case("*")):
        transact(store, partial(_index, keys))
        yield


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
        tx.write.eval(_ADD_ALL, 1, keyspace.search_index(clinic), " ".join(added))
