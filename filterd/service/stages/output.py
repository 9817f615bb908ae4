"""Publishing matches, digests and rejections, so that no single record can stall the stream or vanish."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any

import msgspec
import numpy as np
import xxhash
from msgspec import Struct
from msgspec.structs import replace

from filterd.core.candidates import Candidates
from filterd.core.errors import BadRecord
from filterd.core.records import Match
from filterd.kafka.failures import Refused
from filterd.kafka.outgoing import OutgoingColumns, packed_bytes
from filterd.kafka.structs import Outgoing, Record
from filterd.kafka.transfer import RecordRefusal
from filterd.routing.digests import Digest
from filterd.service import wire
from filterd.service.logs import cause, log
from filterd.service.metrics import Metrics
from filterd.service.stages.deferral import Refusals, RoutePublisher
from filterd.service.topics import Topics

REJECTED_BYTES = 512 << 10

_KEPT_BYTES = (REJECTED_BYTES, 4 << 10, 0)  # of a rejected record: the next is tried if the topic refuses one
_LONGEST_REASON = 1000
_SHORT_TITLE = 200
_SHORT_META_BYTES = 512
_MODEST_BYTES = 16 << 10  # a topic that refuses less than this is at fault, not the record


class Rejection(Struct):
    reason: str
    topic: str
    partition: int | None
    offset: int | None
    size: int
    value: bytes  # shorter than `size` if it did not fit

    @classmethod
    def of(cls, record: Record, error: Exception) -> "Rejection":
        value = record.value or b""
        reason = error if isinstance(error, BadRecord) else f"filterd failed on this record: {cause(error)}"
        place = record.topic, record.partition, record.offset
        return cls(str(reason)[:_LONGEST_REASON], *place, len(value) + record.cut, value[:REJECTED_BYTES])


@lru_cache(maxsize=1 << 17)
def shard_of(profile: str) -> int:
    return xxhash.xxh32_intdigest(profile.encode())


def shorten(result: Any, title_length: int, meta_bytes: int) -> Any:
    """Cut the title of a match, its origin or a digest's result, and leave out metadata that is too large."""
    meta = {key: value for key, value in result.meta.items() if len(msgspec.msgpack.encode(value)) <= meta_bytes}
    return replace(result, title=result.title[:title_length], meta=meta)


class ResultWriter:
    def __init__(self, topics: Topics, metrics: Metrics) -> None:
        self.publisher = topics.publisher()
        self._names = topics.names
        self._encode = wire.encoder(topics.settings.encoding)
        self._is_json = topics.settings.encoding == "json"
        self._shared_topics = {self._names.matches, self._names.digests}
        self._metrics = metrics

    def deliver(
        self,
        matches: Sequence[tuple[list[str], Candidates]],
        digests: Sequence[tuple[str, Digest]],
        routes: RoutePublisher,
    ) -> set[str]:
        """Publish results to their topics, and return the ids of those that had to go to the rejected topic instead.

        If a shared topic is down or refuses a modest record, this raises, so that the stream waits for the operator. A
        profile's own route harms only that profile.

        The key is the id, so that compaction removes only repeats. A profile's results stay in order.
        """
        summaries = [
            Outgoing(topic, shard_of(one.profile), one.id.encode(), self._encode(one)) for topic, one in digests
        ]
        records = OutgoingColumns.joined([*starmap(self._match_records, matches), OutgoingColumns.of(summaries)])
        return self.settle(self._offer(records, routes), routes)

    def settle(self, refused: Refusals, routes: RoutePublisher) -> set[str]:
        """Send results that were too large again in short form. Reject the others, and return their ids."""
        given_up: Refusals = []
        while refused:
            again = []
            for record, refusal in refused:
                short = self._shortened(record) if refusal.too_large else record
                if len(short.value or b"") < len(record.value or b""):
                    again.append(short)
                else:
                    given_up.append((record, refusal))
            refused = self._offer(OutgoingColumns.of(again), routes)
        self.reject("output", list(starmap(self._give_up, given_up)))
        return {(record.key or b"").decode() for record, _ in given_up}

    def reject(self, kind: str, rejections: Sequence[Rejection]) -> None:
        if not rejections:
            return
        waiting = rejections
        for kept in _KEPT_BYTES:
            values = [self._encode(replace(rejection, value=rejection.value[:kept])) for rejection in waiting]
            refusals = self.publisher.offer(
                [Outgoing(self._names.rejected, 0, kind.encode(), value) for value in values]
            )
            waiting = [waiting[refusal.index] for refusal in refusals]
            # A result is nowhere else, so it is cut only if it is too large for any topic.
            if refusals and (not kept or (kind == "output" and min(one.size for one in waiting) <= _MODEST_BYTES)):
                raise Refused(refusals[0].reason)
        self._metrics.rejected.labels(kind).inc(len(rejections))
        for topic, count in Counter(rejection.topic for rejection in rejections).items():
            # A reason can quote the record, so it stays out of the log.
            log(logging.WARNING, "records rejected", kind=kind, topic=topic, count=count, see=self._names.rejected)

    def _match_records(self, topics: list[str], matches: Candidates) -> OutgoingColumns:
        values = matches.json_texts() if self._is_json else packed_bytes(list(map(self._encode, matches.matches())))
        shards = np.fromiter(map(shard_of, matches.profiles.tolist()), np.int64, len(matches))
        return OutgoingColumns(topics, shards, matches.id_texts(), values)

    def _offer(self, records: OutgoingColumns, routes: RoutePublisher) -> Refusals:
        shared, routed = records, None
        if not self._shared_topics.issuperset(records.topics):
            is_shared = np.fromiter(map(self._shared_topics.__contains__, records.topics), bool, len(records.topics))
            shared, routed = records.take(np.flatnonzero(is_shared)), records.take(np.flatnonzero(~is_shared))
        refusals = self.publisher.offer_columns(shared)[0] if shared.topics else []
        return [(shared.record(one.index), one) for one in refusals] + (routes.offer(routed) if routed else [])

    def _shortened(self, record: Outgoing) -> Outgoing:
        value = record.value or b""
        # A deferred result may be from before a change of `encoding`.
        decode = msgspec.json.decode if value.startswith(b"{") else msgspec.msgpack.decode
        result = decode(value, type=Digest if "results" in decode(value) else Match)
        return replace(record, value=self._encode(short_form(result)))

    def _give_up(self, record: Outgoing, refusal: RecordRefusal) -> Rejection:
        value = record.value or b""
        if record.topic in self._shared_topics and not (refusal.too_large and len(value) > _MODEST_BYTES):
            raise Refused(refusal.reason)
        return Rejection(refusal.reason, record.topic, None, None, len(value), value)


def short_form(result: Match | Digest) -> Any:
    if isinstance(result, Digest):
        return replace(result, results=[shorten(entry, _SHORT_TITLE, _SHORT_META_BYTES) for entry in result.results])
    return shorten(replace(result, document=None), _SHORT_TITLE, _SHORT_META_BYTES)
