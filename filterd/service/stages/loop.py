"""A thread that runs one stage, and after any failure starts it afresh from what Kafka has stored."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from filterd.core.errors import FilterdError
from filterd.kafka.failures import Unavailable
from filterd.service.logs import cause, log
from filterd.service.metrics import STAGES, Metrics
from filterd.service.settings import DaemonSettings
from filterd.service.stages.monitor import StageMonitor
from filterd.service.topics import Topics, connect

_LONGEST_PAUSE = 5.0


class Stage(Protocol):
    """It may raise at any point: it is then thrown away with its connections, and a new one resumes."""

    def step(self) -> None:
        """Do one batch of work, or wait briefly for one."""

    def finish(self) -> None:
        """Leave nothing that the next replica would repeat."""


class StageContext(NamedTuple):
    """What every stage is given."""

    name: str
    topics: Topics
    settings: DaemonSettings
    metrics: Metrics
    monitor: StageMonitor


class Loop(threading.Thread):
    def __init__(
        self, name: str, make_stage: Callable[[StageContext], Stage], settings: DaemonSettings, metrics: Metrics
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self.monitor = StageMonitor(settings.stall_timeout)
        self.fatal: str | None = None  # why the stage could never start
        self._make_stage, self._settings, self._metrics = make_stage, settings, metrics
        self._has_worked = False

    def run(self) -> None:
        pause = 0.0
        while not self.stopping.wait(pause):
            began = time.monotonic()
            self.monitor.pulse()
            try:
                self._run_stage()
            except Exception as error:
                if not self._has_worked and isinstance(error, FilterdError) and not isinstance(error, Unavailable):
                    self.fatal = cause(error)
                    return
                self.monitor.note_failure(cause(error))
                self._metrics.restarts.labels(self.name).inc()
                log(logging.ERROR, "stage failed; it resumes from its last commit", stage=self.name, cause=cause(error))
                pause = 0.25 if time.monotonic() - began > 60 else min(2 * pause + 0.25, _LONGEST_PAUSE)

    def _run_stage(self) -> None:
        with connect(self._settings) as topics:
            topics.note_throttling = self._note_throttling
            stage = self._make_stage(StageContext(self.name, topics, self._settings, self._metrics, self.monitor))
            while not self.stopping.is_set():
                self._has_worked = self._has_worked or self.monitor.is_connected
                stage.step()
                self.monitor.pulse()
            stage.finish()

    def _note_throttling(self, seconds: float) -> None:
        self.monitor.note_throttling(seconds)
        self._metrics.seconds.labels("throttled").inc(seconds)
        if self.name in STAGES:
            self._metrics.progress.labels(self.name).set(time.time())
