"""What follows when an analysis of fetched images ends."""

from mandiscan.backend import keyspace, refcounts
from mandiscan.backend.transactions import Transaction
from mandiscan.cases.histories import History
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import origin_of

# Counts only an analysis that the screening waits for, and so never one twice.
_COUNT = """
if redis.call('HDEL', KEYS[1], ARGV[1]) == 0 then return end
for i = 2, #ARGV do redis.call('HINCRBY', KEYS[2], ARGV[i], 1) end
"""


def follow(tx: Transaction, history: History) -> None:
    for record in history.removed:
        _count(tx, record, "skipped")  # its pixels showed something else
    for record in history.ended:
        refers = bool(record.result and record.result.diagnosis.refer)
        _count(tx, record, "measured" if record.result else "not_measured", *["referred"] * refers)
        # A referral will be reviewed, and that must not depend on the archive.
        if record.archive and not (record.archive.keep_images or refers) and _can_be_fetched_again(record):
            refcounts.release(tx, record.files)
            record.files = []


def _count(tx: Transaction, record: Record, *outcomes: str) -> None:
    if record.archive and record.source == "archive":
        keys = (keyspace.screening(record.archive.screening_id, part) for part in ("analysing", "counts"))
        tx.write.eval(_COUNT, 2, *keys, record.id, *outcomes)


def _can_be_fetched_again(record: Record) -> bool:
    return bool((origin := origin_of(record)) and origin.sources)
