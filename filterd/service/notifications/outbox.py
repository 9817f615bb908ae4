"""Queueing published results for their profiles' destinations, each of which has a topic of its own."""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from filterd.core.records import Match
from filterd.kafka.structs import Outgoing
from filterd.routing.digests import Digest
from filterd.service.metrics import Metrics
from filterd.service.notifications.records import Addressed, Notification
from filterd.service.stages.output import Rejection, ResultWriter, short_form
from filterd.service.topics import Topics


class Outbox:
    def __init__(self, topics: Topics, writer: ResultWriter, metrics: Metrics) -> None:
        self._names, self._writer, self._metrics = topics.names, writer, metrics
        self._destinations = {destination.name: destination for destination in topics.settings.destinations}

    def queue(self, results: Sequence[Addressed]) -> None:
        """Store each result for the destinations named with it. What a topic refuses is rejected, and stalls none."""
        wanted = [
            (name, life, result) for result, life, names in results for name in names if self._may_take(name, result)
        ]
        if not wanted:
            return
        offer = self._writer.publisher.offer
        refused = [wanted[refusal.index] for refusal in offer([self._outgoing(*one) for one in wanted])]
        refusals = offer([self._outgoing(name, life, short_form(result)) for name, life, result in refused])
        queued, rejections = Counter(name for name, *_ in wanted), []
        for refusal in refusals:
            name, _, result = refused[refusal.index]
            value, reason = msgspec.json.encode(result), f"destination {name}: {refusal.reason}"
            rejections.append(Rejection(reason, self._names.notifications(name), None, None, len(value), value))
            queued[name] -= 1
        self._writer.reject("notification", rejections)
        for name, count in queued.items():
            self._metrics.notifications.labels(name, "queued").inc(count)

    def _may_take(self, name: str, result: Match | Digest) -> bool:
        """While new settings are rolled out, another replica may know a destination that this one does not."""
        return name not in self._destinations or self._destinations[name].takes(_kind(result))

    def _outgoing(self, name: str, life: str | None, result: Match | Digest) -> Outgoing:
        date = result.timestamp if isinstance(result, Match) else result.window_end
        notification = Notification(_kind(result), result.id, time.time(), msgspec.json.encode(result), result.profile)
        notification.life, notification.dated = life, date.timestamp() if date else None
        return notification.outgoing(self._names.notifications(name))


def _kind(result: Match | Digest) -> str:
    return "match" if isinstance(result, Match) else "digest"
