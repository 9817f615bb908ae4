"""The notify stage of one destination. With its own thread, topic and consumer group, it delays no other."""

import logging
import random
import time
from collections import deque
from itertools import chain

import msgspec

from filterd.core.errors import BadRecord, FilterdError
from filterd.kafka.structs import Offsets, Outgoing, Partition, Record
from filterd.service import wire
from filterd.service.logs import cause, log
from filterd.service.notifications.destinations import Destination
from filterd.service.notifications.sender import Failure, Sender
from filterd.service.stages.loop import StageContext
from filterd.service.stages.member import Member
from filterd.service.stages.output import Rejection, ResultWriter

_RECORDS_AT_ONCE = 500
_SECONDS_BETWEEN_COMMITS = 0.5
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 1.0, 60.0, 3600.0
_FAILURES_TO_STEP_ASIDE = 3
_decoder = msgspec.msgpack.Decoder(wire.Notification)


def sender_for(destination: Destination) -> Sender:
    """Raise FilterdError if the destination's files are wrong. A library is loaded only if it is needed."""
    sender: Sender
    if destination.apprise_file:
        from filterd.service.notifications.apprise_sender import AppriseSender

        sender = AppriseSender(destination.apprise_file, destination.timeout)
    else:
        from filterd.service.notifications.webhook import WebhookSender

        sender = WebhookSender(destination)
    try:
        sender.check()
    except FilterdError as error:
        raise FilterdError(f"destination {destination.name}: {error}") from None
    return sender


def pause_after(failures: int, retry_after: float | None) -> float:
    """Return the seconds to wait after so many failures in a row."""
    backoff = min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE) * random.uniform(0.75, 1)
    return max(backoff, min(retry_after or 0, _LONGEST_ASKED_PAUSE))


class NotifyStage:
    """It holds one poll's records. The rest wait in Kafka, and only those that are settled are committed."""

    def __init__(self, context: StageContext, destination: Destination, sender: Sender) -> None:
        _, topics, _, metrics, self._monitor = context
        self._destination, self._sender = destination, sender
        self._counts = metrics.notifications
        self._delay = metrics.notification_delay.labels(destination.name)
        self._writer = ResultWriter(topics, metrics)
        self._waiting: deque[Record] = deque()
        self._failures, self._resume_at = 0, 0.0
        topic = topics.names.notifications(destination.name)
        topics.require([topic], "READ")
        self._member = Member(context, [topic], self._take_up)

    def step(self) -> None:
        member = self._member
        # Polling goes on during a pause, or the group would drop this member.
        longest_wait = self._resume_at - time.monotonic() if self._waiting else None
        self._waiting += chain.from_iterable(member.poll(_RECORDS_AT_ONCE, longest_wait).values())
        if member.joining:
            return
        commit_at = time.monotonic() + _SECONDS_BETWEEN_COMMITS
        while self._waiting and self._resume_at <= time.monotonic() < commit_at:
            if self._settle(self._waiting[0]):
                record = self._waiting.popleft()
                member.advance({Partition(record.topic, record.partition): record.offset + 1})
        member.commit(member.reached)
        member.hold(set(member.reached) if self._waiting else set())
        if self._waiting:
            member.advance({})  # a destination's outage has its own alert, and must not make the replica unready
        else:
            self._delay.set_function(lambda: 0.0)
        member.survey()

    def finish(self) -> None:
        """Each step has been committed."""

    def _settle(self, record: Record) -> bool:
        """Make one attempt. Tell whether the record is done with: sent, rejected, or stored again further back."""
        try:
            notification = wire.unpack(record.value, _decoder)
        except BadRecord as error:
            self._writer.reject("internal", [Rejection.of(record, error)])
            return True
        if not self._destination.takes(notification.kind):
            return True
        self._delay.set_function(lambda: max(0.0, time.time() - notification.queued_at))
        failure = self._attempt(notification)
        if failure is None:
            if self._failures:
                log(logging.INFO, "destination answers again", destination=self._destination.name)
            self._failures = 0
            self._count("sent")
            return True
        self._count("failed")
        log(logging.WARNING, "notification failed", destination=self._destination.name, cause=failure.reason)
        is_overdue = time.time() - notification.queued_at >= self._destination.retry_for
        if not failure.is_final:
            self._failures += 1
            # With a pause for each, what is overdue would be given up more slowly than new results come.
            if not is_overdue or failure.retry_after is not None:
                self._resume_at = time.monotonic() + pause_after(self._failures, failure.retry_after)
        if failure.is_final or is_overdue:
            self._reject(record, notification, failure)
            return True
        return failure.retry_after is None and self._failures >= _FAILURES_TO_STEP_ASIDE and self._step_aside(record)

    def _attempt(self, notification: wire.Notification) -> Failure | None:
        try:
            with self._monitor.away():
                return self._sender.send(notification)
        except Exception as error:
            return Failure(cause(error) if isinstance(error, FilterdError) else f"unexpected {type(error).__name__}")

    def _step_aside(self, record: Record) -> bool:
        """Move a record to the back of the queue. It may be the only one that the destination fails on."""
        return not self._writer.publisher.offer([Outgoing(record.topic, record.partition, record.key, record.value)])

    def _reject(self, record: Record, notification: wire.Notification, failure: Failure) -> None:
        note = "" if failure.is_final else ", and retry_for has passed"
        reason, result = f"destination {self._destination.name}: {failure.reason}{note}", notification.result
        place = record.topic, record.partition, record.offset
        self._writer.reject("notification", [Rejection(reason, *place, len(result), result)])
        self._count("rejected")

    def _count(self, result: str) -> None:
        self._counts.labels(self._destination.name, result).inc()

    def _take_up(self, partitions: list[Partition]) -> Offsets:
        self._waiting.clear()
        return {partition: bookmark.offset for partition, bookmark in self._member.bookmarks(partitions, {}).items()}
