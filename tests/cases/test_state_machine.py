"""Whatever is done to a clinic's cases, in any order: one revision of each stands, and no link dangles."""

from collections import Counter
from functools import cache

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mandiscan.backend import keyspace, schedule
from mandiscan.backend.transactions import transact
from mandiscan.cases import (
    corrections,
    histories,
    indexing,
    records,
    retention,
    reviews,
    search,
    summaries,
    views,
    worklist,
)
from mandiscan.cases.search import Search
from mandiscan.cases.submission import submit
from mandiscan.clinics.principals import Principal
from mandiscan.pacs import deliveries, groups, notices, settlements
from mandiscan.pacs.conflicts import Holders
from mandiscan.pacs.destinations import DESTINATIONS, CStore
from mandiscan.pacs.hooks import on_change
from mandiscan.reports.dicom.filing import instance_uid
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan.schemas.review import ReviewRequest
from mandiscan.schemas.withdrawal import PatientSettlement
from tests.support.intake import Pacs, film, rejection_note

# Nothing calls it: there is no worker.
ARCHIVE = CStore(type="cstore", host="127.0.0.1", port=4242, ae_title="ARCHIVE")
PICKS = st.integers(0, 7)
PATIENTS = st.sampled_from(["P1", "P2", "P3"])


@cache
def image(number, patient_id):
    """Images 1 and 2 have the same pixels under other UIDs, and 3 has other pixels under the UIDs of 1."""
    uids = {f"{level}InstanceUID": f"1.2.{number % 2}.{len(level)}" for level in ("SOP", "Series", "Study")}
    return film(PatientID=patient_id, PixelData=bytes([number // 3]) * 128, **uids)


class Clinic(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        store.redis.flushall()
        self.store, self.pacs = store, Pacs(store)
        self.name = self.pacs.clinic
        self.sent, self.corrected = {}, {}  # of each case: the image that it has, and those that it had
        self.user = Principal(kind="person", id="someone", clinic=self.name, role="admin")
        self.lane = f"{self.name}/archive"
        self.decisions = {}  # by analysis, the last
        self.filed = {}  # by the UID of each report that the archive has
        self.cases = {}  # of each, the ids that were accepted and not deleted

    @initialize(only_confirmed=st.sampled_from([False, False, True]))
    def connect(self, only_confirmed):
        self.archive = ARCHIVE.model_copy(update={"only_confirmed": only_confirmed})
        DESTINATIONS.set(self.store, self.name, {"archive": self.archive})

    def everything(self):
        return records.read_many(self.store, sorted(set().union(*self.cases.values()), reverse=True))

    def pick(self, number, among=None):
        among = self.everything() if among is None else among
        return among[number % len(among)]

    def current_of(self, record):
        return views.case_for(self.store, self.user, record.case_id).current_id

    def rejected_reports(self):
        found = (notices.read(self.store, key.partition(":")[2]) for key in self.store.redis.keys("notice:*"))
        return {uid for notice in found for one in notice.reports for uid in one.instance_uids}

    def accepted(self, record):
        self.cases.setdefault(record.case_id, set()).add(record.id)

    def forget(self, case_id, ids):
        self.cases[case_id] = self.cases[case_id] - ids
        self.cases = {id: left for id, left in self.cases.items() if left}

    @rule(patient=PATIENTS)
    def submit(self, patient):
        self.accepted(transact(self.store, lambda tx: submit(tx, self.user, [], Options(patient_id=patient))))

    @rule(number=st.integers(1, 3), patient=PATIENTS)
    def resend(self, number, patient):
        before = self.everything()
        self.pacs.send(image(number, patient))
        new = [
            one
            for one in self.pacs.analyses()
            if one not in before and one.id > max((old.id for old in before), default="")
        ]
        for record in new:
            self.accepted(record)
            assert (number, patient) not in self.corrected.get(record.case_id, ())
            if (earlier := self.sent.get(record.case_id)) and earlier != (number, patient):
                assert earlier[0] == number or earlier[1] == patient  # or a shared UID has lost a patient
                self.corrected.setdefault(record.case_id, set()).add(earlier)
            self.sent[record.case_id] = number, patient

    @rule(number=st.integers(1, 2), patient=PATIENTS)
    def reject(self, number, patient):
        self.pacs.send(rejection_note(rejected := image(number, patient)))
        for one in self.everything():
            is_named = (one.study.uid, one.patient.id) == (rejected.StudyInstanceUID, patient)
            assert not (is_named and one.stands and one.options == Options())

    @precondition(lambda self: self.cases)
    @rule(number=PICKS, patient=st.sampled_from(["this", "this", "other", "both"]))
    def settle(self, number, patient):
        id, said = self.pick(number).case_id, PatientSettlement(patient=patient)
        transact(self.store, lambda tx: settlements.settle(tx, histories.load(tx, id), said, self.user))
        case = views.case_for(self.store, self.user, id)
        assert (case.conflicts, any(one.current for one in case.revisions)) == ([], patient != "other")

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
            assert not (basis.stands and others_have_ended)
        else:
            assert basis.ended
            assert not basis.superseded_by
        assert self.current_of(basis) == before

    @precondition(lambda self: self.store.redis.exists(keyspace.lanes("panoramic")))
    @rule(number=PICKS, code=st.sampled_from([None, None, "cortex_not_found", "not_panoramic"]))
    def end(self, number, code):
        queued = self.pick(number, [record for record in self.everything() if not record.ended])
        before = records.read(self.store, self.current_of(queued))

        basis = records.read(self.store, queued.rerun_of) if queued.rerun_of else None
        is_rejected_again = basis and basis.rejected and basis.result and queued.changed and not code
        if is_rejected_again and basis.patient.id == queued.patient.id:
            self.decisions[queued.id] = "rejected"

        self.pacs.end(queued, code)
        if code in queued.skip_on and not queued.supersedes:
            self.forget(queued.case_id, {queued.id})
        elif before.id > queued.id or (code and before.result) or before.withdrawal:
            assert self.current_of(queued) == before.id
        elif not code:
            assert self.current_of(queued) == queued.id

    @precondition(lambda self: self.cases)
    @rule(number=PICKS, decision=st.sampled_from(["confirmed", "confirmed", "rejected"]))
    def review(self, number, decision):
        record = self.pick(number, [one for one in self.everything() if one.ended] or None)

        def body(tx):
            found = histories.load_revision(tx, record.id)
            reviews.review(tx, *found, self.user, ReviewRequest(decision=decision), on_change)

        try:
            transact(self.store, body)
        except Refusal:
            all_ended = all(one.ended for one in self.everything() if one.case_id == record.case_id)
            assert not (record.stands and all_ended)
        else:
            assert record.stands
            self.decisions[record.id] = decision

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
        record, sent = records.read(self.store, id), [] if error else ["sr.dcm"]
        assert not record.superseded_by
        assert not record.withdrawal
        assert not record.rejected
        assert self.archive.takes(record)
        assert instance_uid(id, "sr", record.edition) not in self.rejected_reports()
        if deliveries.note_attempt(self.store, id, name, sent, error, sent, record.edition) is None:
            self.filed[instance_uid(id, "sr", record.edition)] = record
            transact(self.store, lambda tx: schedule.cancel(tx, "delivery", key, lane=self.lane))

    @invariant()
    def one_revision_of_each_case_stands_and_no_link_dangles(self):
        standing, pending = set(), set()
        for case_id, ids in self.cases.items():
            case = views.case_for(self.store, self.user, case_id)
            by_id = {one.id: one for one in case.revisions}
            assert by_id.keys() == ids
            stands = [] if by_id[case.current_id].withdrawal else [case.current_id]
            assert [one.id for one in case.revisions if one.current] == stands
            assert by_id[case.current_id].superseded_by is None
            standing.update(stands)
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
            assert {one.analysis for one in groups.Group.model_validate_json(redis.get(key)).cases} <= every

    @invariant()
    def a_conflict_is_marked_on_two_cases_that_stand(self):
        cases = {case.id: case for case in records.read_cases(self.store, list(self.cases))}
        standing = {one.case_id for one in self.everything() if one.stands}
        for id, case in cases.items():
            assert all(id in cases[other].conflicts and other in standing for other in case.conflicts)
        for key in self.store.redis.keys(keyspace.image_holders("*", "*")):
            assert Holders.model_validate_json(self.store.redis.get(key)).cases.keys() <= standing

    @invariant()
    def no_report_is_left_in_the_archive_under_a_wrong_patient(self):
        current, rejected = (
            {one.case_id: one for one in self.everything() if one.current},
            self.rejected_reports(),
        )
        for uid, record in self.filed.items():
            if record.id in self.cases.get(record.case_id, ()) and uid not in rejected:
                assert current[record.case_id].stands
                assert current[record.case_id].patient.id == record.patient.id
                assert not current[record.case_id].rejected
                assert self.archive.takes(current[record.case_id]) or not current[record.case_id].ended

    @invariant()
    def a_review_signs_its_own_revision_and_the_worklist_has_each_case_once(self):
        everything = self.everything()
        assert all((one.review and one.review.decision) == self.decisions.get(one.id) for one in everything)
        listed = worklist.read(self.store, self.name, worklist.WorklistQuery())
        assert [one.id for one in listed.items] == [one.id for one in everything if one.stands and one.ended]
        assert +Counter(dict(listed.counts)) == Counter(one.stage for one in listed.items)
        assert all((one.stage in ("referred", "done")) == (one.id in self.decisions) for one in listed.items)

    def teardown(self):
        """The indexes that were kept up step by step are those that a rebuild makes."""

        def indexes():
            rows = sorted(row.tobytes() for row in summaries.read_all(self.store, self.name))
            return self.store.redis.zrange(keyspace.search_index(self.name), 0, -1), rows

        kept = indexes()
        list(indexing.rebuild(self.store))
        assert indexes() == kept


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_order_of_submit_correct_review_resend_reject_settle_delete_and_deliver(store):
    store.redis.config_set("appendonly", "no")  # nothing is killed here, and waiting for the disk is slow
    run_state_machine_as_test(
        lambda: Clinic(store),
        settings=settings(max_examples=25, stateful_step_count=40, phases=[Phase.generate]),
    )
