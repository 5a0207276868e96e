"""What else must change, in the same transaction, when an analysis ends or is deleted."""

from mandiscan.jobs import deliveries, records, reruns, series
from mandiscan.jobs.changes import Change
from mandiscan.jobs.records import Record


def on_end(change: Change, record: Record) -> None:
    """The record has just been saved with its outcome."""
    if series.discard_if_not_for_us(change, record):
        return
    withheld = series.withhold_if_incomplete(record)
    reruns.take_over(change, record)
    deliveries.start(change, record)
    if withheld or record.deliveries:
        records.save(change, record)


def on_erase(change: Change, record: Record) -> None:
    """A user is deleting the record."""
    series.forget(change, record)
    reruns.hand_back(change, record)
    deliveries.cancel(change, record)
