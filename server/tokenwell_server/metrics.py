"""Prometheus metrics. No label ever holds a caller's own text, so their number is bounded."""

from collections import defaultdict
from collections.abc import Iterator

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

import tokenwell
from tokenwell.catalog import Entry
from tokenwell.tokenizer import CacheStats
from tokenwell_server.registry import Registry

UNKNOWN_MODEL = "unknown"

# A small Count takes a fraction of a millisecond, and a Train can take minutes.
_SECONDS = [step / 10**power for power in range(4, -2, -1) for step in (1, 2.5, 5)] + [120]

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


def model_label(entry: Entry) -> str:
    """Callers name the models that they train, so those share one label."""
    return "trained" if entry.origin == "trained" else entry.name


class Metrics:
    def __init__(self, models: Registry) -> None:
        self.collectors = to = CollectorRegistry()
        by = ["method", "model"]
        self.calls = Counter("tokenwell_calls", "Calls ended.", [*by, "status"], registry=to)
        self.duration = Histogram(
            "tokenwell_call_duration_seconds", "Time in a call.", by, buckets=_SECONDS, registry=to
        )
        self.bytes = Counter("tokenwell_bytes", "Bytes of text read or made.", by, registry=to)
        self.tokens = Counter("tokenwell_tokens", "Tokens made, counted or read.", by, registry=to)
        self.in_flight = Gauge("tokenwell_calls_in_flight", "Open calls.", ["method"], registry=to)
        build = Info("tokenwell_build", "The version and the engine.", registry=to)
        build.info({"version": tokenwell.__version__, "engine": models.engine})
        to.register(_ModelCollector(models))


class _ModelCollector(Collector):
    """Reads the models' own tallies at each scrape, which keeps them off a call's path."""

    def __init__(self, models: Registry) -> None:
        self._models = models

    def collect(self) -> Iterator[Metric]:
        loaded = self._models.loaded()
        yield GaugeMetricFamily("tokenwell_models_loaded", "Models in memory.", len(loaded))

        by_label: dict[str, list[CacheStats]] = defaultdict(list)
        for entry, tokenizer in loaded.items():
            by_label[model_label(entry)].append(tokenizer.cache_stats())
        for kind, stat, meaning in (
            (CounterMetricFamily, "hits", "Pieces that needed no merging."),
            (CounterMetricFamily, "misses", "Pieces that were merged."),
            (CounterMetricFamily, "evictions", "Pieces dropped to make room."),
            (GaugeMetricFamily, "size_bytes", "Bytes that the cache's entries fill."),
        ):
            family = kind(f"tokenwell_cache_{stat}", meaning, labels=["model"])
            for label, caches in by_label.items():
                family.add_metric([label], sum(getattr(cache, stat) for cache in caches))
            yield family
