"""Noting refused requests, at a cost that their sender cannot raise."""

import logging
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from redis import RedisError

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.clinics import audit
from mandiscan.runtime.settings import DEFAULT_CLINIC

log = logging.getLogger(__name__)

# Each write to Redis costs an fsync, so refusals are gathered for this long.
GATHER_S = 0.5
# For each process and clinic, in each `audit.REPEAT_S`. A flood then takes hours to push out older lines.
STRANGERS_LINES, LINES_OF_ONE_ADDRESS = 60, 10


@dataclass(frozen=True)
class Refused:
    reason: str
    request: str
    address: str
    clinic: str = DEFAULT_CLINIC  # the operator's, where the request shows no other
    actor: str = "unknown"
    subject: str = ""
    is_stranger: bool = True  # showed no key or token that works


class Refusals:
    """One for each process. `note` never waits for Redis."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._counts: Counter[str] = Counter()
        self._unwritten: list[Refused] = []
        self._period = 0.0
        self._noted: set[Refused] = set()
        self._strangers: dict[str, Counter[str]] = defaultdict(Counter)

    def note(self, refused: Refused) -> None:
        with self._lock:
            if not self._counts:
                timer = threading.Timer(GATHER_S, self.write)
                timer.daemon = True
                timer.start()
            self._counts[refused.reason] += 1
            if self._gets_line(refused):
                self._noted.add(refused)
                self._unwritten.append(refused)

    def _gets_line(self, refused: Refused) -> bool:
        if (period := time.monotonic() // audit.REPEAT_S) != self._period:
            self._period, self._noted, self._strangers = period, set(), defaultdict(Counter)
        if refused in self._noted:
            return False
        if refused.is_stranger:
            seen = self._strangers[refused.clinic]
            if seen.total() >= STRANGERS_LINES or seen[refused.address] >= LINES_OF_ONE_ADDRESS:
                return False
            seen[refused.address] += 1
        return True

    def write(self) -> None:
        with self._lock:
            counts, lines, self._counts, self._unwritten = self._counts, self._unwritten, Counter(), []

        def body(tx: Transaction) -> None:
            for reason, count in counts.items():
                tx.write.hincrby(keyspace.REFUSAL_COUNTS, reason, count)
            for line in lines:
                about = {"address": line.address, "reason": line.reason, "request": line.request}
                audit.add_refusal(tx, line.clinic, line.actor, line.subject, about, line.is_stranger)

        try:
            transact(self._store, body)
        except (RedisError, Unavailable):
            log.warning("refusals could not be noted")
