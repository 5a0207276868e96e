"""The metrics that name a clinic and its systems: deliveries and screenings."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.cases import search
from mandiscan.clinics import keys
from mandiscan.pacs.destinations import DESTINATIONS
from mandiscan.pacs.screenings import state
from mandiscan.runtime.settings import DEFAULT_CLINIC


def seen_by(store: Store, clinic: str) -> Iterator[Metric]:
    """Only the operator's clinic learns the names of the others, and of their systems."""
    clinics = [clinic]
    if clinic == DEFAULT_CLINIC:
        members = keys.every_principal(store)
        callers = store.settings.dicom_callers
        clinics = sorted({clinic, *(one.clinic for one in members), *(one.clinic for one in callers)})
    yield from _deliveries(store, clinics)
    yield from _screenings(store, clinics)


def _deliveries(store: Store, clinics: list[str]) -> Iterator[Metric]:
    labels = ["clinic", "destination"]
    pending = GaugeMetricFamily("mandiscan_deliveries_pending", "Not yet delivered.", labels=labels)
    failing = GaugeMetricFamily("mandiscan_deliveries_failing", "The last attempt failed.", labels=labels)
    attempts = CounterMetricFamily("mandiscan_delivery_attempts", "Attempts.", labels=[*labels, "outcome"])
    counted = store.redis.hgetall(keyspace.DELIVERY_COUNTS)
    for clinic in clinics:
        for name in DESTINATIONS.get(store, clinic):
            counts = search.count(store, clinic, [[("pending at", name)], [("failing at", name)]])
            for gauge, count in zip((pending, failing), counts, strict=True):
                gauge.add_metric([clinic, name], count)
            for outcome in ("delivered", "failed"):
                attempts.add_metric(
                    [clinic, name, outcome], int(counted.get(f"{clinic} {name} {outcome}", 0))
                )
    yield from (pending, failing, attempts)


def _screenings(store: Store, clinics: list[str]) -> Iterator[Metric]:
    labels = ["clinic", "source"]
    statuses = GaugeMetricFamily("mandiscan_screenings", "Screenings.", labels=[*labels, "status"])
    studies = GaugeMetricFamily("mandiscan_screening_studies", "Their studies.", labels=[*labels, "state"])
    failing = GaugeMetricFamily(
        "mandiscan_screenings_failing", "Those that wait after a failure, or failed last.", labels=labels
    )
    for clinic in clinics:
        screenings = state.views(store, clinic)
        for source in sorted({one.request.source for one in screenings}):
            own = [one for one in screenings if one.request.source == source]
            for status, count in Counter(one.status for one in own).items():
                statuses.add_metric([clinic, source, status], count)
            for name in ("found", "done", "not_fetched"):
                studies.add_metric([clinic, source, name], sum(getattr(one, name) for one in own))
            # An old failure stops counting once a later screening of its kind has begun.
            latest = {one.scheduled: one for one in reversed(own)}.values()
            waiting = sum(one.status == "running" and one.error is not None for one in own)
            failing.add_metric([clinic, source], waiting + sum(one.status == "failed" for one in latest))
    yield from (statuses, studies, failing)
