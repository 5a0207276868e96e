import pytest

from mandiscan.backend import keyspace
from mandiscan.backend.transactions import transact
from mandiscan.cases import histories, records, retention
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import deliveries, settlements
from mandiscan.pacs.destinations import DESTINATIONS, CStore, Hl7, Webhook
from mandiscan.pacs.hooks import on_change
from mandiscan.schemas.withdrawal import PatientSettlement
from tests.support.intake import changed, film, rejection_note

# Nothing calls these: there is no worker.
HEALTH_RECORD = Hl7(type="hl7", host="127.0.0.1", port=2575)
ARCHIVE = CStore(type="cstore", host="127.0.0.1", port=4242, ae_title="ARCHIVE")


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


def pending(pacs, record):
    case = records.read_case(pacs.store, record.case_id)
    return sorted(
        one.destination for one in case.deliveries if (one.analysis_id, one.state) == (record.id, "pending")
    )


def test_a_result_that_was_withdrawn_before_it_ended_is_delivered_once_reinstated(pacs):
    DESTINATIONS.set(pacs.store, pacs.clinic, {"archive": ARCHIVE, "record": HEALTH_RECORD})
    pacs.send(image := film())
    assert pacs.analyse(rejection_note(image)) == []
    (record,) = pacs.analyses()
    assert pending(pacs, record) == []

    staff = Principal(kind="person", id="someone", clinic=pacs.clinic, role="staff")
    said = PatientSettlement(patient="this")
    transact(pacs.store, lambda tx: settlements.settle(tx, histories.load(tx, record.case_id), said, staff))

    assert pending(pacs, record) == ["archive", "record"]


def test_a_result_that_was_replaced_before_it_ended_is_delivered_once_it_stands(pacs):
    DESTINATIONS.set(pacs.store, pacs.clinic, {"archive": ARCHIVE})
    pacs.send(image := film())
    pacs.analyse(changed(image, PatientName="Silva^Ana"))
    first, second = pacs.analyses()

    retention.delete(pacs.store, second.id, "admin", on_change)

    assert pending(pacs, first) == ["archive"]


@pytest.mark.parametrize(("held", "due"), [(True, []), (False, ["hook"])])
def test_asking_for_delivery_sends_no_result_that_is_held(pacs, held, due):
    (record,) = pacs.analyse(film())
    hook = Webhook(type="webhook", url="http://127.0.0.1:8080/", secret="s" * 16)
    DESTINATIONS.set(pacs.store, pacs.clinic, {"hook": hook})
    case = records.read_case(pacs.store, record.case_id)

    transact(pacs.store, lambda tx: deliveries.start(tx, case, record.model_copy(update={"held": held})))

    assert [one.destination for one in case.deliveries] == due
