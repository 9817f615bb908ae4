"""A thread that keeps one cache in step with Kafka, and says why if it cannot."""

import logging
import threading
from collections.abc import Iterator

from filterd.service.logs import cause, log
from filterd.service.settings import ConsoleSettings
from filterd.service.topics import Topics, connect

_SECONDS_BETWEEN_TRIES = 1.0


class CacheThread(threading.Thread):
    def __init__(self, name: str, settings: ConsoleSettings) -> None:
        super().__init__(name=name, daemon=True)
        self.settings = settings
        self.fault: str | None = None  # why the cache is not being kept up
        self.loaded, self.stopping = threading.Event(), threading.Event()

    def follow(self, topics: Topics) -> Iterator[float]:
        """Catch up, and then yield the seconds to pause after each step. It may raise, and is then begun again."""
        raise NotImplementedError

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                with connect(self.settings) as topics:
                    for pause in self.follow(topics):
                        self.fault = None
                        self.loaded.set()
                        if self.stopping.wait(pause):
                            return
            except Exception as error:
                self.fault = cause(error)
                log(logging.WARNING, "cannot follow Kafka; trying again", cache=self.name, cause=self.fault)
                self.stopping.wait(_SECONDS_BETWEEN_TRIES)
