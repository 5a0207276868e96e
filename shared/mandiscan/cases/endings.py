"""What else must change, in the same transaction, when an analysis ends or is deleted."""

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import records, revisions
from mandiscan.cases.records import Record
from mandiscan.pacs import deliveries, series


def on_end(tx: Transaction, record: Record) -> None:
    """The record has just been saved with its outcome."""
    if series.discard_if_not_for_us(tx, record):
        return
    withheld = series.withhold_if_incomplete(record)
    revisions.take_over(tx, record)
    deliveries.start(tx, record)
    if withheld or record.deliveries:
        records.save(tx, record)


def on_erase(tx: Transaction, record: Record) -> None:
    """A user is deleting the record."""
    series.forget(tx, record)
    revisions.hand_back(tx, record)
    deliveries.cancel(tx, record)
