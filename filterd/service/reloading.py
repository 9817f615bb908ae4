"""Replacing the model on SIGHUP, or when its file changes."""

import logging
import time
from pathlib import Path

import numpy as np

from filterd.kafka.failures import Unavailable
from filterd.learning.solvers.weibull import fit_weibull
from filterd.model.file import load_model, versioned
from filterd.model.schema import Model, TermVectors
from filterd.service.logs import cause, log
from filterd.service.metrics import Metrics
from filterd.service.running_model import RunningModel
from filterd.service.settings import DaemonSettings
from filterd.service.topics import connect

_SECONDS_BETWEEN_RETRIES = 5.0


class Reloader:
    """Make it before the first model is read, so that no change to the file goes unseen."""

    def __init__(self, path: Path | None, running: RunningModel, settings: DaemonSettings, metrics: Metrics) -> None:
        self.requested = False
        self._path, self._running, self._settings, self._metrics = path, running, settings, metrics
        self._tried = self._last_seen = file_state(self._path)
        self._retry_at = float("inf")
        metrics.reload_ok.set(1)

    def check(self) -> None:
        """A changed file is read once it is the same at two checks, so as not to catch a copy halfway."""
        state, before = file_state(self._path), self._last_seen
        self._last_seen = state
        if self.requested or (state == before != self._tried) or time.monotonic() >= self._retry_at:
            self.requested, self._tried, self._retry_at = False, state, float("inf")
            succeeded = self._reload()
            self._metrics.reload_ok.set(succeeded)
            self._metrics.reloads.labels("success" if succeeded else "failure").inc()

    def _reload(self) -> bool:
        try:
            model = model_at(self._path)
            if model.version == self._running.version:
                log(logging.INFO, "the model is unchanged", version=model.version)
                return True
            with connect(self._settings) as topics:
                self._running.deploy(model, topics)
        except Exception as error:
            log(logging.ERROR, "reload failed; the old model goes on", cause=cause(error))
            if isinstance(error, Unavailable):
                self._retry_at = time.monotonic() + _SECONDS_BETWEEN_RETRIES
            return False
        return True


def model_at(path: Path | None) -> Model:
    """Without a file, there are only live profiles."""
    if path is None:
        return versioned(Model([], fit_weibull(np.empty(0)), term_vectors=TermVectors()))
    return load_model(path)


def file_state(path: Path | None) -> tuple[int, ...]:
    try:
        stat = path.stat() if path else None
    except OSError:
        return ()
    return (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if stat else ()
