"""Scans that arrive in pieces, or are broken off. No worker runs."""

import pytest
from pydicom import uid

from mandiscan.backend import keyspace
from mandiscan.pacs import skipped
from mandiscan.pacs.transfers import Transfer
from tests.support.instances import blank_slices
from tests.support.intake import a_result, changed

SLICES = 6


@pytest.fixture
def slices():
    return blank_slices(SLICES)


def verdict(refer):
    result = a_result()
    return result.model_copy(update={"diagnosis": result.diagnosis.model_copy(update={"refer": refer})})


def association(pacs, *instances):
    transfer = Transfer(pacs.store, pacs.sender())
    for instance in instances:
        pacs.send(instance, then=lambda arrivals: transfer.receive(arrivals, are_last=False))
    return transfer


def cut_request(pacs, *instances):
    transfer = Transfer(pacs.store, pacs.sender())
    pacs.send(
        *instances, then=lambda arrivals: transfer.end([one.lost() for one in arrivals], is_broken=True)
    )


def outcome(pacs, *instances):
    (standing,) = pacs.analyse(*instances, result=verdict(False))
    return standing.file_count, standing.error.code if standing.error else "cleared"


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("resent_from", [0, 3])
def test_an_aborted_association_clears_no_jaw_until_the_rest_arrives(pacs, slices, resent_from, at_once):
    association(pacs, *slices[:3]).end(is_broken=True)
    if not at_once:
        assert outcome(pacs) == (3, "series_incomplete")
        assert outcome(pacs, *slices[:2]) == (3, "series_incomplete")
    association(pacs, *slices[resent_from:]).end(is_broken=False)
    assert outcome(pacs) == (SLICES, "cleared")


def test_an_abort_after_the_last_slice_is_made_up_for_by_the_whole_series(pacs, slices):
    association(pacs, *slices).end(is_broken=True)
    assert outcome(pacs) == (SLICES, "series_incomplete")
    assert outcome(pacs, *slices) == (SLICES, "cleared")
    association(pacs, *slices[:2]).end(is_broken=True)
    assert outcome(pacs) == (SLICES, "cleared")


def test_a_parallel_association_does_not_make_up_for_a_broken_one(pacs, slices):
    parallel = association(pacs, slices[0])
    association(pacs, slices[3]).end(is_broken=True)
    pacs.send(slices[1], then=lambda arrivals: parallel.receive(arrivals, are_last=True))
    assert outcome(pacs) == (3, "series_incomplete")


def test_a_series_waits_while_its_link_is_silent_and_is_incomplete_if_the_listener_dies(
    pacs, slices, monkeypatch
):
    association(pacs, *slices[:3])
    assert pacs.analyse() == []
    monkeypatch.setattr(pacs.store, "now", lambda now=pacs.store.now: now() + 100)
    assert outcome(pacs) == (3, "series_incomplete")


def test_a_cut_first_request_is_remembered(pacs, slices):
    cut_request(pacs, *slices[:3])
    assert pacs.analyse() == []
    assert outcome(pacs, *slices[3:]) == (3, "series_incomplete")
    assert outcome(pacs, *slices[:3]) == (SLICES, "cleared")


def test_a_cut_later_request_takes_back_the_verdict_on_the_first(pacs, slices):
    assert outcome(pacs, *slices[:3]) == (3, "cleared")
    cut_request(pacs, *slices[3:])
    assert outcome(pacs) == (3, "series_incomplete")


def test_a_lesion_in_a_part_of_a_scan_is_reported_with_a_warning_and_counted_as_incomplete(pacs, slices):
    association(pacs, *slices[:3]).end(is_broken=True)
    (standing,) = pacs.analyse(result=verdict(True))
    assert standing.result.warnings[0].code == "series_incomplete"
    (counted,) = pacs.store.redis.hkeys(keyspace.OUTCOME_COUNTS)
    assert "series_incomplete" in counted


def test_early_slices_that_show_no_jaw_wait_for_the_rest(pacs, slices):
    assert pacs.analyse(*slices[:2], code="not_jaw_scan") == []
    assert skipped.find(pacs.store, pacs.clinic, slices[0].SOPInstanceUID).code == "not_jaw_scan"
    assert outcome(pacs, *slices[2:]) == (SLICES, "cleared")
    assert len(pacs.contents(pacs.analyses()[0])) == SLICES
    assert skipped.find(pacs.store, pacs.clinic, slices[0].SOPInstanceUID) is None


def test_if_the_rest_is_very_late_they_are_erased_and_missed_and_at_last_forgotten(pacs, slices):
    pacs.analyse(*slices[:2], code="not_jaw_scan")
    pacs.analyse(*blank_slices(2), code="not_jaw_scan")
    pacs.fall_quiet(within_s=3600)
    assert pacs.store.redis.keys("holds:*") == []
    assert outcome(pacs, *slices[2:]) == (SLICES - 2, "series_incomplete")
    pacs.fall_quiet(within_s=10**6)
    assert pacs.store.redis.keys("series:open*") == []


def test_a_series_uid_for_each_slice_is_one_scan_also_with_a_late_slice(pacs, slices):
    *early, late = (changed(one, SeriesInstanceUID=uid.generate_uid()) for one in slices)
    assert outcome(pacs, *early) == (SLICES - 1, "cleared")
    assert outcome(pacs, late) == (SLICES, "cleared")


def test_two_series_of_one_study_are_two_scans(pacs, slices):
    other = blank_slices(4, StudyInstanceUID=slices[0].StudyInstanceUID)
    assert sorted(one.file_count for one in pacs.analyse(*slices, *other)) == [4, SLICES]
