"""The model that a replica runs: kept up with the judgements, and replaced without stopping."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from filterd.engine import Engine
from filterd.kafka.cluster import Cluster
from filterd.kafka.reader import RangeReader
from filterd.model.schema import Model
from filterd.service.logs import log
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings
from filterd.service.stored_judgements import Taught, judgements_log
from filterd.service.topics import require_topics

_SECONDS_TO_CATCH_UP = 60


class LiveModel:
    """The engine is not thread-safe, so whoever uses it holds `guard`."""

    taught: Taught

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.version = ""
        self.guard = threading.Condition()
        self._settings, self._metrics = settings, metrics

    def deploy(self, model: Model, cluster: Cluster) -> None:
        """Build everything first and swap last, between two batches. On any failure the old model goes on."""
        taught = Taught(Engine(model, self._settings.meta))
        require_topics(cluster, Names(self._settings).routes(taught.engine.deliveries), "WRITE")
        taught.engine.warm_up()
        reader = RangeReader(cluster)
        with self._metrics.timing("learn"):
            applied = taught.read_to_end(cluster, reader)
        with self.guard:
            applied += taught.read_to_end(cluster, reader)  # those that the old model has been given meanwhile
            in_force = taught.count_in_force()
            self.taught, self.version = taught, model.version
            self.guard.notify_all()
        self._metrics.judgements.inc(applied)
        self._metrics.show_model(model.version, list(taught.engine.deliveries))
        log(logging.INFO, "model loaded", version=model.version, profiles=len(model.profiles), judgements=in_force)

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        with self.guard:
            yield self.taught.engine

    def await_judgements(self, offset: int) -> None:
        with self.guard:
            if not self.guard.wait_for(lambda: self.taught.offset >= offset, _SECONDS_TO_CATCH_UP):
                raise errors.KafkaTimeoutError("this replica is behind with the stored judgements")


class Follower:
    """Applies each stored judgement to the running model. Every replica reads them all."""

    ready = True

    def __init__(self, cluster: Cluster, metrics: Metrics, live: LiveModel) -> None:
        self._metrics, self._live = metrics, live
        self._log = judgements_log(cluster)
        self._consumer = cluster.consumer(fetch_max_wait_ms=5000, max_poll_records=1000)
        self._consumer.assign([self._log])
        self._consumer.seek(self._log, live.taught.offset)

    def step(self) -> None:
        if records := self._consumer.poll(2000).get(self._log):
            with self._metrics.timing("learn"), self._live.guard:
                self._metrics.judgements.inc(self._live.taught.apply(records))
                self._live.guard.notify_all()

    def finish(self) -> None:
        """Nothing is kept: the next start reads the judgements again."""
