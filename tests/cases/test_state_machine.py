"""Whatever is done to a clinic's cases, in any order: one revision of each stands, and no link dangles."""

import uuid
from functools import cache

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydicom.uid import SecondaryCaptureImageStorage

from mandiscan import analyse
from mandiscan.backend import keyspace, schedule
from mandiscan.backend.transactions import transact
from mandiscan.cases import (
    attempts,
    corrections,
    histories,
    indexing,
    records,
    retention,
    search,
    summaries,
    views,
)
from mandiscan.cases.search import Search
from mandiscan.cases.submission import submit
from mandiscan.cases.uploads import Upload
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import deliveries, groups, series
from mandiscan.pacs.arrivals import Arrival
from mandiscan.pacs.destinations import DESTINATIONS, CStore
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.triage import Filter
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import Failure
from tests.support.instances import as_bytes, blank_slices
from tests.support.service import panoramic_dicom

# Nothing calls it: there is no worker.
ARCHIVE = CStore(type="cstore", host="127.0.0.1", port=4242, ae_title="ARCHIVE")
PICKS = st.integers(0, 7)
PATIENTS = st.sampled_from(["P1", "P2", "P3"])


@cache
def a_result():
    return analyse(panoramic_dicom(mm_per_px=0.2))


@cache
def film(number, patient_id):
    uids = {f"{level}InstanceUID": f"1.2.{number}.{len(level)}" for level in ("SOP", "Series", "Study")}
    (dataset,) = blank_slices(
        1, Modality="DX", SOPClassUID=SecondaryCaptureImageStorage, PatientID=patient_id, **uids
    )
    del dataset.ImagePositionPatient
    return as_bytes(dataset)


class Clinic(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        store.redis.flushall()
        self.store, self.name = store, uuid.uuid4().hex
        self.user = Principal(kind="person", id="someone", clinic=self.name, role="admin")
        self.lane = f"{self.name}/archive"
        DESTINATIONS.set(store, self.name, {"archive": ARCHIVE})
        self.cases = {}  # of each, the ids that were accepted and not deleted

    def everything(self):
        return records.read_many(self.store, sorted(set().union(*self.cases.values()), reverse=True))

    def pick(self, number, among=None):
        among = self.everything() if among is None else among
        return among[number % len(among)]

    def current_of(self, record):
        return views.case_for(self.store, self.user, record.case_id).current_id

    def accepted(self, record):
        self.cases.setdefault(record.case_id, set()).add(record.id)

    def forget(self, case_id, ids):
        self.cases[case_id] = self.cases[case_id] - ids
        self.cases = {id: left for id, left in self.cases.items() if left}

    @rule(patient=PATIENTS)
    def submit(self, patient):
        self.accepted(transact(self.store, lambda tx: submit(tx, self.user, [], Options(patient_id=patient))))

    @rule(number=st.integers(1, 2), patient=PATIENTS)
    def resend(self, number, patient):
        with Upload(self.store) as upload:
            arrival = Arrival(upload, Filter())
            arrival.write(film(number, patient))
            arrival.end()
            upload.sync()
            series.receive(self.store, series.Sender.of(self.user), [arrival])
        closed = transact(self.store, lambda tx: groups.load(tx, f"{self.name}:{arrival.uid}"))
        self.accepted(records.read(self.store, closed.analysis))

    @precondition(lambda self: self.cases)
    @rule(number=PICKS, patient=PATIENTS)
    def correct(self, number, patient):
        basis = self.pick(number)
        before = self.current_of(basis)

        def body(tx):
            found = histories.load_revision(tx, basis.id)
            return corrections.reanalyse(tx, *found, Options(patient_id=patient), self.user)

        others_have_ended = all(one.ended for one in self.everything() if one.case_id == basis.case_id)
        try:
            self.accepted(transact(self.store, body))
        except Refusal:
            assert not (basis.current and others_have_ended)
        else:
            assert basis.ended
            assert not basis.superseded_by
        assert self.current_of(basis) == before

    @precondition(lambda self: self.store.redis.exists(keyspace.lanes("panoramic")))
    @rule(number=PICKS, code=st.sampled_from([None, None, "cortex_not_found", "not_panoramic"]))
    def end(self, number, code):
        queued = self.pick(number, [record for record in self.everything() if not record.ended])
        before = records.read(self.store, self.current_of(queued))

        def action(tx, history, record):
            record.result, record.error = (
                (None, Failure(code=code, detail="")) if code else (a_result(), None)
            )
            attempts.end(tx, history, record, on_change)

        assert attempts.while_owned(self.store, attempts.claim(self.store, queued.id), action)
        if code in queued.skip_on and not queued.supersedes:
            self.forget(queued.case_id, {queued.id})
        elif before.id > queued.id or (code and before.result):
            assert self.current_of(queued) == before.id
        elif not code:
            assert self.current_of(queued) == queued.id

    @precondition(lambda self: self.cases)
    @rule(number=PICKS, whole_case=st.sampled_from([False, False, True]))
    def delete(self, number, whole_case):
        record = self.pick(number)
        if whole_case:
            retention.delete_case(self.store, record.case_id, "test", on_change)
        else:
            retention.delete(self.store, record.id, "test", on_change)
        self.forget(record.case_id, self.cases[record.case_id] if whole_case else {record.id})

    @precondition(lambda self: self.store.redis.exists(keyspace.due("delivery", self.lane)))
    @rule(number=PICKS, error=st.sampled_from([None, "The archive is down."]))
    def deliver(self, number, error):
        key = self.pick(number, self.store.redis.zrange(keyspace.due("delivery", self.lane), 0, -1))
        id, name = key.split(":")
        assert not records.read(self.store, id).superseded_by
        if deliveries.note_attempt(self.store, id, name, [] if error else ["sr.dcm"], error) is None:
            transact(self.store, lambda tx: schedule.cancel(tx, "delivery", key, lane=self.lane))

    @invariant()
    def one_revision_of_each_case_stands_and_no_link_dangles(self):
        standing, pending = set(), set()
        for case_id, ids in self.cases.items():
            case = views.case_for(self.store, self.user, case_id)
            by_id = {one.id: one for one in case.revisions}
            assert by_id.keys() == ids
            assert [one.id for one in case.revisions if one.current] == [case.current_id]
            assert by_id[case.current_id].superseded_by is None
            standing.add(case.current_id)
            for one in case.revisions:
                assert {one.rerun_of, one.supersedes, one.superseded_by} <= {None, *ids} - {one.id}
                assert not one.supersedes or by_id[one.supersedes].superseded_by == one.id
                pending |= {f"{one.id}:{to.destination}" for to in one.deliveries if to.state == "pending"}
        every = set().union(*self.cases.values())
        redis = self.store.redis
        assert set(redis.keys("analysis:*")) == set(map(keyspace.analysis, every))
        assert set(redis.keys("case:*")) == set(map(keyspace.case, self.cases))
        assert set(redis.zrange(keyspace.due("delivery", self.lane), 0, -1)) == pending
        assert set(search.find(self.store, self.name, Search())[0]) == standing
        assert set(search.find(self.store, self.name, Search(current="all"))[0]) == every
        assert set(summaries.analysis_ids(summaries.read_all(self.store, self.name))) == standing
        for key in redis.keys(keyspace.series_closed("*")):
            assert groups.Closed.model_validate_json(redis.get(key)).analysis in every

    def teardown(self):
        """The indexes that were kept up step by step are those that a rebuild makes."""

        def indexes():
            rows = sorted(row.tobytes() for row in summaries.read_all(self.store, self.name))
            return self.store.redis.zrange(keyspace.search_index(self.name), 0, -1), rows

        kept = indexes()
        list(indexing.rebuild(self.store))
        assert indexes() == kept


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_order_of_submit_correct_resend_delete_and_deliver(store):
    store.redis.config_set("appendonly", "no")  # nothing is killed here, and waiting for the disk is slow
    run_state_machine_as_test(
        lambda: Clinic(store), settings=settings(max_examples=25, stateful_step_count=40)
    )
