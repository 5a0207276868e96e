"""The whole service's figures, for Prometheus. Every API gives the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from mandiscan.backend import keyspace, metrics
from mandiscan.backend.storage import storage_faults
from mandiscan.backend.store import Store
from mandiscan.jobs import queues
from mandiscan_api import clinic_metrics
from mandiscan_api.access import Reader, StoreDep

router = APIRouter(tags=["Operations"])


@dataclass(frozen=True)
class ServiceCollector(Collector):
    store: Store
    clinic: str  # the caller's

    def collect(self) -> Iterator[Metric]:
        store = self.store
        depth = GaugeMetricFamily("mandiscan_queue_depth", "Jobs waiting.", labels=["queue"])
        oldest = GaugeMetricFamily("mandiscan_oldest_waiting_seconds", "The longest wait.", labels=["queue"])
        for queue in queues.QUEUES:
            depth.add_metric([queue], queues.depth(store, (queue,)))
            oldest.add_metric([queue], queues.oldest_wait_s(store, queue))
        yield from (depth, oldest, self._stages())
        yield self._counter("analyses", "Analyses ended.", keyspace.OUTCOME_COUNTS, "kind", "outcome")
        yield self._counter("verdicts", "Verdicts on new images.", keyspace.VERDICT_COUNTS, "kind", "verdict")
        yield self._counter("refused_requests", "Callers turned away.", keyspace.REFUSAL_COUNTS, "reason")
        yield from clinic_metrics.seen_by(store, self.clinic)
        yield GaugeMetricFamily(
            "mandiscan_workers", "Workers that are ready.", len(metrics.workers_alive(store))
        )
        used = int(store.redis.get(keyspace.USED_BYTES) or 0)
        yield GaugeMetricFamily("mandiscan_storage_used_bytes", "Uploads and reports in storage.", used)
        with storage_faults():
            free = store.storage.free_bytes()
        if free is not None:
            yield GaugeMetricFamily("mandiscan_storage_free_bytes", "Room left on the storage disk.", free)

    def _counter(self, name: str, meaning: str, key: str, *label_names: str) -> Metric:
        family = CounterMetricFamily(f"mandiscan_{name}", meaning, labels=label_names)
        for labels, count in sorted(self.store.redis.hgetall(key).items()):
            family.add_metric(labels.split(), int(count))
        return family

    def _stages(self) -> Metric:
        family = HistogramMetricFamily(
            "mandiscan_stage_seconds", "Time in a stage.", labels=["kind", "stage"]
        )
        stored = self.store.redis.hgetall(keyspace.STAGE_TIMES)
        for labels in sorted({name.rpartition(" ")[0] for name in stored}):
            counts = accumulate(int(stored.get(f"{labels} {edge}", 0)) for edge in metrics.BUCKETS_S)
            buckets = list(zip(map(floatToGoString, metrics.BUCKETS_S), counts, strict=True))
            family.add_metric(labels.split(), buckets, float(stored[f"{labels} sum"]))
        return family


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(caller: Reader, store: StoreDep) -> Response:
    """Queues, times, verdicts, refusals, deliveries, screenings and disk use, in Prometheus's format."""
    return Response(
        generate_latest(ServiceCollector(store, caller.clinic)), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
