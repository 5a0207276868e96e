"""One association or request. While it goes on its scans stay open, and if it breaks they are incomplete."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from redis import RedisError

from mandiscan.backend.store import Store, Unavailable
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.pacs import open_series, series
from mandiscan.pacs.arrivals import Arrival
from mandiscan.pacs.members import Sender, visit_of
from mandiscan.pacs.open_series import Hold


@dataclass(frozen=True)
class _Held:
    """Times by Redis's clock."""

    began_at: float
    heard_at: float


class Transfer:
    def __init__(self, store: Store, sender: Sender) -> None:
        self._store, self._sender, self._id = store, sender, uuid4().hex
        self._held: dict[str, _Held] = {}  # by visit
        self._announced_at = 0.0

    def announce(self, arrival: Arrival | None = None) -> None:
        """Say that the request goes on, and that it holds this instance, which does not count yet."""
        visits = self._held.keys() | self._visits([arrival] if arrival else [])
        is_due = time.monotonic() - self._announced_at > self._store.settings.upload_idle_s / 4
        if len(visits) > len(self._held) or (visits and is_due):
            renewed = visits if is_due else visits - self._held.keys()
            self._held |= transact(self._store, lambda tx: self._hold(tx, renewed))
            self._announced_at = time.monotonic() if is_due else self._announced_at

    def receive(
        self, arrivals: Sequence[Arrival], *, are_last: bool, sync: Callable[[], None] = lambda: None
    ) -> None:
        """Take instances whose files are durable, or are so once `sync` has returned."""

        def body(tx: Transaction) -> dict[str, _Held]:
            series.take(tx, self._sender, arrivals, began=self._began)
            held = {} if are_last else self._held | self._hold(tx, self._visits(arrivals))
            # An association that has gone on to other things may stay open for hours.
            since = tx.now - self._store.settings.series_quiet_s
            held = {visit: one for visit, one in held.items() if one.heard_at >= since}
            for visit in self._held.keys() - held.keys():
                open_series.hold(tx, visit, self._id, None)
            sync()  # only now, so that the disk has worked while this was prepared
            return held

        self._held = transact(self._store, body)

    def end(self, lost: Sequence[Arrival] = (), *, is_broken: bool) -> None:
        """`lost` are from `Arrival.lost`. If Redis is down, the holds run out as broken."""

        def body(tx: Transaction) -> None:
            series.take(tx, self._sender, [arrival for arrival in lost if arrival.form == "slice"])
            for visit, one in self._held.items():
                state = Hold(heard_at=one.heard_at, broken=True) if is_broken else None
                open_series.hold(tx, visit, self._id, state)

        with suppress(Unavailable, RedisError):
            transact(self._store, body)
        self._held = {}

    def _visits(self, arrivals: Sequence[Arrival]) -> set[str]:
        labels = (arrival.label for arrival in arrivals if arrival.form == "slice")
        return {visit_of(self._sender.clinic, label.header) for label in labels if label}

    def _began(self, visit: str) -> float | None:
        return self._held[visit].began_at if visit in self._held else None

    def _hold(self, tx: Transaction, visits: set[str]) -> dict[str, _Held]:
        for visit in visits:
            open_series.hold(tx, visit, self._id, Hold(heard_at=tx.now))
        return {visit: _Held(self._began(visit) or tx.now, tx.now) for visit in visits}
