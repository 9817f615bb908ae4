"""The model that a replica runs: kept up with the judgements, and replaced without stopping."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from filterd.engine.engine import Engine
from filterd.kafka.failures import Unavailable
from filterd.kafka.reader import PartitionReader
from filterd.model.schema import Model
from filterd.service.logs import log
from filterd.service.metrics import Metrics
from filterd.service.notifications.destinations import check_notify
from filterd.service.settings import DaemonSettings
from filterd.service.stored_judgements import AppliedJudgements
from filterd.service.topics import Topics

_SECONDS_TO_CATCH_UP = 60


class LiveModel:
    """The engine is not thread-safe, so whoever uses it holds `guard`."""

    judgements: AppliedJudgements

    def __init__(self, settings: DaemonSettings, metrics: Metrics) -> None:
        self.version = ""
        self.guard = threading.Condition()
        self._settings, self._metrics = settings, metrics

    def deploy(self, model: Model, topics: Topics) -> None:
        """Build everything first and swap last, between two batches. On any failure the old model goes on."""
        engine = Engine(model, self._settings.meta, include=self._settings.include, keep_old_judgements=False)
        for name, delivery in engine.deliveries.items():
            check_notify(name, delivery.notify, self._settings.destination_names)
        topics.require(topics.names.routes(engine.deliveries), "WRITE")
        engine.warm_up()
        judgements, reader = AppliedJudgements(engine), PartitionReader(topics.cluster)
        with self._metrics.timing("learn"):
            applied = judgements.read_to_end(topics, reader)
        with self.guard:
            applied += judgements.read_to_end(topics, reader)  # those that the old model has been given meanwhile
            in_force = judgements.count_in_force()
            self.judgements, self.version = judgements, model.version
            self.guard.notify_all()
        self._metrics.judgements.inc(applied)
        self._metrics.drift.follow(model)
        self._metrics.show_model(model.version, list(engine.deliveries))
        log(logging.INFO, "model loaded", version=model.version, profiles=len(model.profiles), judgements=in_force)

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        with self.guard:
            yield self.judgements.engine

    def await_judgements(self, offset: int) -> None:
        with self.guard:
            if not self.guard.wait_for(lambda: self.judgements.offset >= offset, _SECONDS_TO_CATCH_UP):
                raise Unavailable("this replica is behind with the stored judgements")
