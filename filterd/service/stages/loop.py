"""A thread that runs one stage, and after any failure starts it afresh from what Kafka has stored."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol

from kafka import errors

from filterd.errors import FilterdError
from filterd.kafka.cluster import Cluster
from filterd.kafka.errors import Unreachable
from filterd.service.logs import cause, log
from filterd.service.metrics import Metrics
from filterd.service.settings import Settings

_SECONDS_UNTIL_STUCK = 300.0
_LONGEST_PAUSE = 5.0


class Stage(Protocol):
    @property
    def ready(self) -> bool: ...

    def step(self) -> None:
        """Do one batch of work, or wait briefly for one."""

    def finish(self) -> None:
        """Leave nothing that the next owner would repeat."""


class Loop(threading.Thread):
    def __init__(self, name: str, make_stage: Callable[[Cluster], Stage], settings: Settings, metrics: Metrics) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self.fatal: str | None = None  # why the stage could never start
        self._make_stage = make_stage
        self._settings = settings
        self._metrics = metrics
        self._stage: Stage | None = None
        self._has_worked = False
        self._turned_at = time.monotonic()

    @property
    def ready(self) -> bool:
        stage = self._stage
        return stage is not None and stage.ready

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._turned_at < _SECONDS_UNTIL_STUCK

    def pulse(self) -> None:
        """Show that a long step is still moving."""
        self._turned_at = time.monotonic()

    def run(self) -> None:
        pause = 0.0
        while not self.stopping.wait(pause):
            began = self._turned_at = time.monotonic()
            try:
                with Cluster(self._settings) as cluster:
                    self._run_stage(cluster)
            except Exception as error:
                if not self._has_worked and _is_a_wrong_setup(error):
                    self.fatal = cause(error)
                    return
                self._metrics.restarts.labels(self.name).inc()
                log(logging.ERROR, "stage failed; it resumes from its last commit", stage=self.name, cause=cause(error))
                pause = 0.25 if time.monotonic() - began > 60 else min(2 * pause + 0.25, _LONGEST_PAUSE)

    def _run_stage(self, cluster: Cluster) -> None:
        self._stage = stage = self._make_stage(cluster)
        try:
            while not self.stopping.is_set():
                self._has_worked = self._has_worked or stage.ready
                stage.step()
                self.pulse()
            stage.finish()
        finally:
            self._stage = None


def _is_a_wrong_setup(error: Exception) -> bool:
    wrong = (errors.AuthorizationError, errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError)
    return isinstance(error, (FilterdError, *wrong)) and not isinstance(error, Unreachable)
