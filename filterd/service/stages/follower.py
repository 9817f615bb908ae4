"""The loop that applies the stored judgements, live profiles and weights to the running model, on every replica."""

import logging
import time

from filterd.kafka.failures import Unavailable
from filterd.kafka.reader import PartitionReader
from filterd.service.logs import cause, log
from filterd.service.running_model import RunningModel
from filterd.service.stages.learn.relearning import Relearner
from filterd.service.stages.loop import StageContext
from filterd.service.stages.monitor import SECONDS_BETWEEN_SURVEYS, Wait
from filterd.service.state.stored import LogLost, judgements_log


class Follower:
    def __init__(self, context: StageContext, running: RunningModel) -> None:
        _, topics, _, self._metrics, self._monitor = context
        self._topics, self._running, self._log = topics, running, judgements_log(topics.names)
        if running.state.is_lost(topics):
            topics.require_for_replica(running.state.catalogue.model)
            running.read_anew(topics)
        self._reader = PartitionReader(topics.cluster, wait=2.0)
        self._follow()
        self._relearner = Relearner(topics, running, self._metrics)
        self._survey_at = 0.0

    def step(self) -> None:
        if time.monotonic() >= self._survey_at:
            self._survey()
        records = self._reader.poll(min(self._relearner.seconds_to_wait(), 2.0))
        if self._running.state is not self._state:  # a reload has read the log for itself
            self._follow()
        elif records:
            self._running.apply(records)
            self._monitor.note_work()
        self._relearner.work()
        self._metrics.awaiting_weights.set(len(self._running.state.weights.awaited))

    def finish(self) -> None:
        """Nothing is kept: the next start reads the judgements again."""

    def _follow(self) -> None:
        self._state = self._running.state
        self._reader.follow({self._log: self._state.offset})

    def _survey(self) -> None:
        self._survey_at = time.monotonic() + SECONDS_BETWEEN_SURVEYS
        try:
            with self._topics.cluster.impatient():
                end = self._state.checked_end(self._topics)
        except LogLost:
            raise  # the loop starts afresh, and the replica is not ready until it has read the new log
        except Unavailable as error:
            log(logging.WARNING, "cannot reach Kafka", stage="model", cause=cause(error))
            return
        reached = self._reader.positions().get(self._log, 0)
        wait = Wait(f"stored judgements wait from offset {reached}", reached)
        self._monitor.note_contact()
        self._monitor.note_waits("records", {self._log: wait} if reached < end else {})
