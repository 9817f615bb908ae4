"""A running sample of the stream, and its drift from the model's background as metrics."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from filterd.core.records import Document
from filterd.model.schema import Model
from filterd.signals.visa.drift import LIMITS, SAMPLE_SIZE, Baseline, Drift, opening

_SAMPLED_A_SECOND = 1.0  # so that the sample of a fast stream is more than one moment's burst
_SECONDS_BETWEEN_MEASUREMENTS = 5.0


class DriftMetrics(Collector):
    """The match stage only keeps a few documents' openings. They are compared when the metrics are read."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._chance, self._lock = clock, random.Random(0), threading.Lock()
        self._sample: deque[Document] = deque(maxlen=SAMPLE_SIZE)
        self._allowance, self._sampled_at = float(SAMPLE_SIZE), clock()
        self._baseline: Baseline | None = None
        self._drift: Drift | None = None
        self._has_news, self._measure_at = False, 0.0

    def follow(self, model: Model) -> None:
        """Compare with this model's background from now on. The sample stays, so a new background shows at once."""
        baseline = Baseline.of(model.background, model.weibull)
        with self._lock:
            self._baseline, self._has_news, self._measure_at = baseline, True, 0.0

    def observe(self, documents: Sequence[Document]) -> None:
        with self._lock:
            now = self._clock()
            allowance = min(self._allowance + (now - self._sampled_at) * _SAMPLED_A_SECOND, SAMPLE_SIZE)
            count = min(int(allowance), len(documents))
            self._allowance, self._sampled_at = allowance - count, now
            if count:
                self._sample.extend(map(opening, self._chance.sample(documents, count)))
                self._has_news = True

    def collect(self) -> Iterable[Metric]:
        ratios = GaugeMetricFamily(
            "filterd_drift_ratio", "How far the stream is from the background; 1 is the limit.", labels=["measure"]
        )
        drift = self._measure()
        for name, value, limit in zip(Drift._fields, drift or Drift(0, 0, 0), LIMITS, strict=True):
            ratios.add_metric([name], value / limit)
        meaning = "1 if the background and the sample are large enough to be compared."
        return ratios, GaugeMetricFamily("filterd_drift_measured", meaning, drift is not None)

    def _measure(self) -> Drift | None:
        with self._lock:
            if not self._has_news or self._clock() < self._measure_at:
                return self._drift
            baseline, sample, self._has_news = self._baseline, list(self._sample), False
        self._drift = baseline.drift(sample) if baseline else None
        if self._drift:
            self._measure_at = self._clock() + _SECONDS_BETWEEN_MEASUREMENTS
        return self._drift
