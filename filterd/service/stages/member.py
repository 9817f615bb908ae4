"""One stage's membership of its consumer group: which partitions it owns, how far it is in them, and its commits."""

import logging
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from filterd.kafka.failures import Unavailable
from filterd.kafka.group import GroupConsumer, OutOfRange
from filterd.kafka.structs import Commit, Offsets, Partition, Record
from filterd.service.logs import cause, log
from filterd.service.stages.loop import StageContext
from filterd.service.stages.monitor import SECONDS_BETWEEN_SURVEYS, Wait

_LONGEST_WAIT = 2.0  # each empty fetch costs an idle replica about a millisecond
_JOINING_WAIT = 0.5


class Bookmark(msgspec.Struct):
    """A commit as a stage understands it."""

    offset: int
    topic_id: str = ""
    state: Any = None  # the stage's own, as of that offset; None if something else made the commit
    rewind_id: str = ""  # new for each run of `filterd reprocess`

    @classmethod
    def of(cls, commit: Commit) -> "Bookmark":
        with suppress(msgspec.DecodeError):
            bookmark = msgspec.json.decode(commit.note, type=cls)
            if bookmark.offset == commit.offset:  # a tool may move the offset and copy the note
                return bookmark
        return cls(commit.offset)

    def as_commit(self) -> Commit:
        return Commit(self.offset, msgspec.json.encode(self).decode())


class Member:
    """`take_up` is given newly assigned partitions, and returns where to read each from.

    `state_of` returns what to keep with a partition's commit. `hand_over` is as for GroupConsumer. `count_expired` is
    told of offsets that Kafka deleted unread.
    """

    def __init__(
        self,
        context: StageContext,
        topics: Collection[str],
        take_up: Callable[[list[Partition]], Offsets],
        *,
        state_of: Callable[[Partition], Any] = lambda _: None,
        hand_over: Callable[[], object] = lambda: None,
        count_expired: Callable[[int], object] | None = None,
    ) -> None:
        self.reached: Offsets = {}  # all that follows from the records before these offsets is stored
        self.topic_ids: dict[str, str] = {}
        self._stage, _, settings, self._metrics, self._monitor = context
        self._cluster, self._group = context.topics.cluster, context.topics.names.group(self._stage)
        self._topics, self._take_up, self._state_of = topics, take_up, state_of
        self._count_expired = count_expired or self._metrics.expired.labels(self._stage).inc
        self._committed: Offsets = {}
        self._uncommitted: dict[Partition, Commit] = {}
        self._held: set[Partition] = set()
        self._survey_interval = min(settings.idle, SECONDS_BETWEEN_SURVEYS, settings.stall_timeout / 2)
        self._survey_at = 0.0
        self._consumer = GroupConsumer(
            self._cluster,
            self._group,
            topics,
            session_timeout=settings.session_timeout,
            wait=min(_LONGEST_WAIT, 0.4 * settings.idle),
            hand_over=hand_over,
        )

    @property
    def joining(self) -> bool:
        return self._consumer.joining

    def poll(self, most: int, longest_wait: float | None = None) -> dict[Partition, list[Record]]:
        wait = min(self._survey_at - time.monotonic(), _LONGEST_WAIT)
        wait = _JOINING_WAIT if self.joining else max(wait if longest_wait is None else min(wait, longest_wait), 0.01)
        try:
            polled = self._consumer.poll(wait, most)
        except OutOfRange as error:
            self._check_topics()
            self._consumer.seek(self._within_range(error.offsets))
            return {}
        if self.joining:
            self._follow_rebalance()
        return polled

    def bookmarks(
        self, partitions: Collection[Partition], starts: Mapping[Partition, Bookmark]
    ) -> dict[Partition, Bookmark]:
        """Return where each partition resumes: at its commit, else at its start, else at its beginning."""
        known = {**starts, **{part: Bookmark.of(commit) for part, commit in self._cluster.commits(self._group).items()}}
        valid = {
            partition: bookmark
            for partition in partitions
            if (bookmark := known.get(partition)) and bookmark.topic_id in ("", self.topic_ids[partition.topic])
        }
        unread = self._cluster.beginnings([partition for partition in partitions if partition not in valid])
        return valid | {partition: Bookmark(offset) for partition, offset in unread.items()}

    def advance(self, offsets: Offsets) -> None:
        """Note that all that follows from the records before these offsets is stored."""
        self.reached |= offsets
        self._metrics.progress.labels(self._stage).set(time.time())
        self._monitor.note_work()

    def commit(self, offsets: Offsets) -> None:
        """Call this only when all that follows from the records is stored. A failure causes repeats, and no loss."""
        if self.joining:
            return
        for partition, offset in offsets.items():
            if offset != self._committed.get(partition):
                bookmark = Bookmark(offset, self.topic_ids[partition.topic], self._state_of(partition))
                self._committed[partition], self._uncommitted[partition] = offset, bookmark.as_commit()
        try:
            if self._uncommitted:
                self._consumer.commit(self._uncommitted)
                self._uncommitted.clear()
        except Unavailable as error:
            log(logging.WARNING, "commit failed", stage=self._stage, cause=cause(error))

    def commit_polled(self) -> None:
        """Commit all that has been polled, with the transaction markers and aborted records after it."""
        if not self.joining:
            self.reached |= {part: at for part, at in self._consumer.positions().items() if part in self.reached}
            self.commit(self.reached)

    def fetched_lags(self) -> Offsets:
        return self._consumer.fetched_lags()

    def hold(self, partitions: set[Partition]) -> None:
        """Read all the owned partitions but these."""
        self._held = partitions
        self._consumer.hold(partitions)

    def survey(self, now: bool = False) -> Offsets | None:
        """Every few seconds, ask the brokers for each owned partition's lag. Return None when they were not asked."""
        if self.joining or not (now or time.monotonic() >= self._survey_at):
            return None
        self._survey_at = time.monotonic() + self._survey_interval
        try:
            with self._cluster.impatient():
                self._check_topics()
                written = self._cluster.high_watermarks(self.reached)
                lags = {partition: max(0, end - self.reached[partition]) for partition, end in written.items()}
                readable = self._cluster.ends([partition for partition, lag in lags.items() if lag])
        except _CreatedAnew:
            raise
        except Unavailable as error:
            log(logging.WARNING, "cannot reach Kafka", stage=self._stage, cause=cause(error))
            return None
        self._monitor.note_contact()
        waiting = readable.keys() - self._held
        self._monitor.note_waits("records", {self._subject(part): self._wait(part, readable[part]) for part in waiting})
        self._metrics.lag.labels(self._stage).set(sum(lags.values()))
        if not any(lags.values()):
            self.advance({})
        self.commit({})
        return lags

    def _subject(self, partition: Partition) -> Hashable:
        return partition, self.topic_ids[partition.topic]

    def _wait(self, partition: Partition, readable_end: int) -> Wait:
        reached = self.reached[partition]
        if readable_end <= reached:
            return Wait(f"records of {partition} wait behind an open transaction, at offset {readable_end}", reached)
        return Wait(f"records of {partition} wait from offset {reached}", reached, is_queued=True)

    def _check_topics(self) -> None:
        """The consumer would go on at its old offsets in a new topic of the same name, and skip what is before them."""
        found = self._cluster.describe(self._topics)
        missing = [topic for topic in self._topics if topic not in found]
        self._monitor.note_waits("topics", {topic: Wait(f"the topic {topic} does not exist") for topic in missing})
        for name, topic in found.items():
            if self.topic_ids.setdefault(name, topic.id) != topic.id:
                raise _CreatedAnew(f"the topic {name} has been created anew")

    def _follow_rebalance(self) -> None:
        self.reached, self._committed, self._uncommitted, self._held = {}, {}, {}, set()
        if (assigned := self._consumer.assignment()) is None:
            self._check_topics_while_joining()
            return
        self._check_topics()
        if gone := {partition.topic for partition in assigned} - self.topic_ids.keys():
            raise Unavailable(f"the topic {min(gone)} does not exist")
        self._consumer.start(self._within_range(self._take_up(assigned)))
        self._survey_at = 0.0
        self._metrics.partitions.labels(self._stage).set(len(assigned))
        log(logging.INFO, "partitions assigned", stage=self._stage, count=len(assigned))

    def _check_topics_while_joining(self) -> None:
        """A consumer that rejoins while its topic is missing, as on brokers that came back empty, never finishes."""
        if not self.topic_ids or time.monotonic() < self._survey_at:
            return
        self._survey_at = time.monotonic() + self._survey_interval
        try:
            with self._cluster.impatient():
                self._check_topics()
        except _CreatedAnew:
            raise
        except Unavailable:
            pass  # the joining has its own time limit

    def _within_range(self, offsets: Offsets) -> Offsets:
        """Move the offsets that Kafka does not hold to their partitions' beginnings, and say what that means."""
        beginnings, ends = self._cluster.beginnings(offsets), self._cluster.high_watermarks(offsets)
        for partition, offset in offsets.items():
            place, beginning = partition._asdict(), beginnings[partition]
            if offset < beginning:
                self._count_expired(beginning - offset)
                log(logging.ERROR, "records expired unread", **place, count=beginning - offset)
            elif offset > ends[partition]:
                log(logging.ERROR, "the partition is shorter than its committed offset; reading it anew", **place)
            self.reached[partition] = offset if beginning <= offset <= ends[partition] else beginning
        return {partition: self.reached[partition] for partition in offsets}


class _CreatedAnew(Unavailable):
    """The stage must start afresh."""
