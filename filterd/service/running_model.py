"""The model that a replica runs: kept up with the judgements and live profiles, and replaced without stopping."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from filterd.core.errors import FilterdError
from filterd.engine.engine import Engine
from filterd.engine.weights import Weights
from filterd.kafka.failures import Unavailable
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Record
from filterd.model.schema import Model
from filterd.service.logs import log
from filterd.service.metrics import Metrics
from filterd.service.notifications.destinations import check_notify
from filterd.service.settings import DaemonSettings
from filterd.service.state.stored import LogPlace, StoredState
from filterd.service.topics import Topics

_SECONDS_TO_CATCH_UP = 60
_SECONDS_OF_OWNERSHIP = 10.0  # after the learn stage last had the feedback topic, should it then fail or hang
_SECONDS_OF_BACKLOG = 1.0  # after the match stage last had one


class RunningModel:
    """The engine is not thread-safe, so whoever uses it holds `guard`."""

    state: StoredState
    _engine: Engine

    def __init__(self, settings: DaemonSettings, metrics: Metrics) -> None:
        self.version = ""
        self.loaded_at = 0.0  # the model file, in epoch seconds
        self.guard = threading.Condition()
        self._replacing = threading.Lock()  # held while a new engine is built
        self._settings, self._metrics = settings, metrics
        self._shown: tuple[object, object] = None, None
        self._owns_feedback_until = self._behind_until = 0.0

    @property
    def owns_feedback(self) -> bool:
        return time.monotonic() < self._owns_feedback_until

    @property
    def is_matching_behind(self) -> bool:
        return time.monotonic() < self._behind_until

    def note_ownership(self, owns_feedback: bool) -> None:
        self._owns_feedback_until = time.monotonic() + _SECONDS_OF_OWNERSHIP if owns_feedback else 0.0

    def note_backlog(self) -> None:
        self._behind_until = time.monotonic() + _SECONDS_OF_BACKLOG

    def deploy(self, model: Model, topics: Topics) -> None:
        """Build everything first and swap last, between two batches. On any failure the old model goes on."""
        engine = self._engine_for(model)
        for name, delivery in engine.catalogue.deliveries.items():
            check_notify(name, delivery.notify, self._settings.destination_names)
        topics.require(topics.names.routes(engine.catalogue.deliveries), "WRITE")
        with self._replacing:
            self._switch_to(engine, topics, refuse_clashes=True)
            self.loaded_at = time.time()

    def read_anew(self, topics: Topics) -> None:
        """Go on with the same model file, and with only what the log holds now."""
        with self._replacing:
            self._switch_to(self._engine_for(self._engine.model), topics, refuse_clashes=False)

    def _engine_for(self, model: Model) -> Engine:
        return Engine(model, self._settings.meta, include=self._settings.include, keep_old_judgements=False)

    def _switch_to(self, engine: Engine, topics: Topics, refuse_clashes: bool) -> None:
        """Until the swap, the engine learns for itself whatever has no stored weights that fit."""
        engine.warm_up()
        state, reader = StoredState(engine.catalogue, engine.catch_up), PartitionReader(topics.cluster)
        with self._metrics.timing("learn"):
            applied = state.read_to_end(topics, reader)
        with self.guard:
            applied += state.read_to_end(topics, reader)  # what the old model has been given meanwhile
            if state.clashes and refuse_clashes:
                raise FilterdError(min(state.clashes.values()))
            in_force, profiles = state.count_in_force(), len(engine.catalogue.deployed)
            engine.awaits_weights = True
            self.state, self._engine, self.version = state, engine, engine.model.version
            self._shown = None, None
            self.guard.notify_all()
        self._metrics.judgements.inc(applied)
        self._show()
        log(logging.INFO, "model loaded", version=self.version, profiles=profiles, judgements=in_force)

    def apply(self, records: list[Record]) -> None:
        """Apply records of the log, between two batches. Only one thread may call this.

        A judged profile's edit must take effect with its judgements. Those are learned first, while matching goes on.
        """
        state = self.state
        due, start = [record for record in records if record.offset >= state.offset], 0
        with self._metrics.timing("learn"):
            for place, record in enumerate(due):
                if state.edits_judged_profile(record):
                    self._apply(state, due[start:place], {})
                    self._apply(state, [record], state.learn_edit(record))
                    start = place + 1
            self._apply(state, due[start:], {})
        self._show()

    def load_weights(self, state: StoredState, learned: Mapping[str, Weights]) -> None:
        """Give weights to the state that they were learned from, between two batches."""
        self._apply(state, [], learned)

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        with self.guard:
            yield self._engine

    def await_judgements(self, place: LogPlace) -> None:
        with self.guard:
            if not self.guard.wait_for(lambda: self.state.has_reached(place), _SECONDS_TO_CATCH_UP):
                raise Unavailable("this replica is behind with the stored judgements")

    def _apply(self, state: StoredState, records: list[Record], learned: Mapping[str, Weights]) -> None:
        if records or learned:
            with self.guard:
                self._metrics.judgements.inc(state.apply(records, learned))
                self.guard.notify_all()

    def _show(self) -> None:
        """Keep the metrics up with the profiles, and with the background that drift is measured from."""
        with self.engine() as engine:
            background = engine.model if engine.model.background else engine.catalogue.live_background
            (shown_deliveries, shown_background), self._shown = self._shown, (engine.catalogue.deliveries, background)
            if engine.catalogue.deliveries is not shown_deliveries:
                self._metrics.show_model(engine.model.version, list(engine.catalogue.deliveries))
        if background is not shown_background:
            self._metrics.drift.follow(background if isinstance(background, Model) else background.as_model())
