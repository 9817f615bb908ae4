"""Relearning judged profiles beside the matching, in paced rounds, and storing their weights for the other replicas.

The replica that owns the feedback topic does so. Any other learns only what it cannot get from the log.
"""

import logging
import time
from collections.abc import Sequence
from functools import cached_property

from filterd.engine.weights import Weights
from filterd.kafka.publisher import Publisher
from filterd.kafka.structs import Outgoing
from filterd.service import wire
from filterd.service.logs import cause, log
from filterd.service.metrics import Metrics
from filterd.service.running_model import RunningModel
from filterd.service.state.stored import StoredState
from filterd.service.topics import Topics

_SECONDS_A_ROUND = 0.05  # after which it starts on no other profile
_PROFILES_A_ROUND = 100
# Learning shares the interpreter lock with matching. So after a round it rests for a multiple of its CPU time.
_REST = 3
_REST_WHILE_MATCHING_IS_BEHIND = 40
_SHORTEST_REST = 0.2  # seconds, in which a busy profile's verdicts gather
_LONGEST_REST = 5.0  # so that no replica takes the owner for dead


class Relearner:
    """Only the thread that applies the log may use it. No other changes the catalogue, so this needs no lock."""

    def __init__(self, topics: Topics, running: RunningModel, metrics: Metrics) -> None:
        self._topics, self._running, self._metrics = topics, running, metrics
        self._rests_from = self._spent = 0.0

    def seconds_to_wait(self) -> float:
        """Return how soon `work` may have something to do, unless a record comes first."""
        weights = self._running.state.weights
        if not (weights.awaited or (weights.unstored and self._running.owns_feedback)):
            return float("inf")
        return min(self._rest_left(), _SHORTEST_REST) or _SHORTEST_REST

    def work(self) -> None:
        """Do one round, if one is due. The oldest weights come first, so a busy profile crowds out no other."""
        state, is_owner = self._running.state, self._running.owns_feedback
        if self._rest_left():
            return
        began, weights = time.thread_time(), state.weights
        due = {*weights.awaited, *weights.unstored} if is_owner else [*filter(weights.will_not_come, weights.awaited)]
        if not due:
            return
        with self._metrics.timing("learn"):
            done = self._learn(state, sorted(due, key=weights.learned_to)[:_PROFILES_A_ROUND])
            if is_owner:
                self._store(state, done)
        self._rests_from, self._spent = time.monotonic(), time.thread_time() - began

    def _rest_left(self) -> float:
        rest = self._spent * (_REST_WHILE_MATCHING_IS_BEHIND if self._running.is_matching_behind else _REST)
        return max(self._rests_from + min(max(rest, _SHORTEST_REST), _LONGEST_REST) - time.monotonic(), 0.0)

    def _learn(self, state: StoredState, names: Sequence[str]) -> list[str]:
        """Take as many of the profiles as a round has time for. Return those whose weights now fit."""
        learned: dict[str, Weights] = {}
        deadline = time.thread_time() + _SECONDS_A_ROUND
        for name in names:
            if not state.catalogue.has_learned(name) and time.thread_time() < deadline:
                try:
                    learned[name] = state.catalogue.learn(name)
                except Exception as error:  # one profile must not hold up the rest
                    log(logging.ERROR, "learning failed; the old weights go on", profile=name, cause=cause(error))
                    state.weights.set_aside(name)
        self._running.load_weights(state, learned)
        return [name for name in names if state.catalogue.has_learned(name)]

    def _store(self, state: StoredState, names: Sequence[str]) -> None:
        """In place of weights that Kafka refuses, an empty record tells the other replicas to learn for themselves."""
        topic, records = self._topics.names.judgements, []
        for name in names:
            key, superseded = state.weights.changes_due(name, state.offset)
            if key:
                records.append(
                    Outgoing(topic, 0, key, wire.pack(wire.StoredWeights(state.catalogue.weights[name].scoring)))
                )
            records += [Outgoing(topic, 0, old, None) for old in superseded]
        refused = [records[refusal.index] for refusal in self._publisher.offer(records)]
        empty = [Outgoing(topic, 0, one.key, one.value and wire.pack(wire.StoredWeights())) for one in refused]
        for refusal in self._publisher.offer(empty)[:1]:
            log(logging.WARNING, "weights are not stored; each replica learns for itself", cause=refusal.reason)
        for name in names:
            state.weights.set_aside(name)

    @cached_property
    def _publisher(self) -> Publisher:
        return self._topics.publisher()
