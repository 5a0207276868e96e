"""What a case waits for: its place in the worklist."""

from mandiscan.cases.records import CaseRecord, Record
from mandiscan.schemas.follow_up import FollowUp
from mandiscan.schemas.review import Stage


def stage_of(record: Record, case: CaseRecord, follow_up: FollowUp | None) -> Stage | None:
    if not (record.stands and record.ended):
        return None
    if follow_up and not follow_up.other_patient:
        return "referred" if follow_up.state == "referred" else "done"
    if record.review:
        return "referred" if record.refers else "done"
    # An archive's thousands of old results would bury the day's. Only its referrals need a person.
    is_untouched = record.background or not record.author
    if case.from_archive and is_untouched and (case.has_later_image or not record.refers):
        return None
    if not record.result:
        return "not_measured"
    return "inconclusive" if record.result.diagnosis.label == "inconclusive" else "to_review"
