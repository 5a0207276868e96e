"""What follows from a case's change, in the same transaction."""

from mandiscan.backend.transactions import Transaction
from mandiscan.cases import latest_images
from mandiscan.cases.histories import History
from mandiscan.pacs import conflicts, deliveries, groups, moves, notices, screened_results


def on_change(tx: Transaction, history: History) -> None:
    groups.discard_if_not_for_us(tx, history)
    groups.forget_removed(tx, history)
    conflicts.follow(tx, history)
    notices.follow(tx, history)
    deliveries.follow(tx, history)
    latest_images.follow(tx, history)
    screened_results.follow(tx, history)
    moves.follow(tx, history, on_change)  # the last, since it may save this case
