from mandiscan.backend import keyspace
from mandiscan.cases import records, retention
from mandiscan.pacs import deliveries
from mandiscan.pacs.destinations import DESTINATIONS, Hl7
from mandiscan.pacs.hooks import on_change
from tests.support.intake import changed, film

# Nothing calls it: there is no worker.
HEALTH_RECORD = Hl7(type="hl7", host="127.0.0.1", port=2575)


def test_a_deleted_revision_is_scrubbed_once_the_health_record_is_put_right(pacs):
    store = pacs.store
    DESTINATIONS.set(store, pacs.clinic, {"record": HEALTH_RECORD})
    (first,) = pacs.analyse(image := film())
    (second,) = pacs.analyse(changed(image, PatientName="Silva^Ana"))
    deliveries.note_attempt(store, second.id, "record", ["preliminary"], None)
    retention.delete(store, second.id, "admin", on_change)
    retention.scrub(store, "redis")
    assert records.read_case(store, first.case_id).recalls

    deliveries.note_attempt(store, first.id, "record", ["preliminary"], None)

    assert not records.read_case(store, first.case_id).recalls
    assert int(store.redis.get(keyspace.UNSCRUBBED)) > 0
