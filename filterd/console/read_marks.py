"""What each person has read, kept in the log.

Marks only ever grow, so records can be merged in any order. Each has a name of its own and is never overwritten, and so
two consoles cannot undo each other's. Once a profile has many, one record replaces those that the console has seen.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from msgspec import Struct, msgpack

from filterd.console.archive.schema import nanoseconds
from filterd.console.caches.mirror import StateMirror
from filterd.console.link import KafkaLink

MOST_STORIES = 2000  # marked one by one, for a person and a profile; all that came before them then counts as read
MOST_RECORDS = 32  # for a person and a profile


class StoryMark(NamedTuple):
    arrival: int
    read_at: int


class ProfileMarks(Struct, array_like=True):
    """Every story that arrived up to `up_to` is read, and so are these `stories` after it."""

    profile: str
    up_to: int = 0
    stories: dict[str, StoryMark] = {}

    @property
    def last_arrival(self) -> int:
        return max([self.up_to, *(mark.arrival for mark in self.stories.values())])


class ReadStories(NamedTuple):
    """What one person has read. A story that is read in one profile is read in all."""

    up_to: dict[str, int]  # by profile
    stories: set[str]


_decoder = msgpack.Decoder(ProfileMarks)


class ReadMarks:
    def __init__(self, mirror: StateMirror, link: KafkaLink) -> None:
        self._mirror, self._link = mirror, link

    def of(self, person: str, before: int | None = None) -> ReadStories:
        """With `before`, leave out the single stories that were read since then."""
        read = ReadStories({}, set())
        for marks in self._records(person).values():
            if marks.up_to > read.up_to.get(marks.profile, 0):
                read.up_to[marks.profile] = marks.up_to
            read.stories.update(story for story, mark in marks.stories.items() if not before or mark.read_at < before)
        return read

    def add(self, person: str, new: Sequence[ProfileMarks]) -> None:
        """Return once Kafka has them."""
        held: dict[str, dict[str, ProfileMarks]] = defaultdict(dict)
        for name, marks in self._records(person).items():
            held[marks.profile][name] = marks
        written, replaced = {}, list[str]()
        for marks in new:
            earlier = held.pop(marks.profile, {})
            absorbed = earlier if marks.up_to or len(earlier) >= MOST_RECORDS else {}
            written[uuid.uuid4().hex] = msgpack.encode(merged([marks, *absorbed.values()]))
            replaced += absorbed
        replaced += self._outlived(held)
        if written:
            self._link.store_records(_kind(person), written)
        if replaced:  # only now, or a failure in between would lose them
            self._link.store_records(_kind(person), dict.fromkeys(replaced))

    def _records(self, person: str) -> dict[str, ProfileMarks]:
        with self._mirror.state() as state:
            records = dict(state.records[_kind(person)])
        return {name: _decoder.decode(value) for name, value in records.items()}

    def _outlived(self, held: dict[str, dict[str, ProfileMarks]]) -> list[str]:
        """Name the records of profiles that are gone, once the archive can have none of their matches."""
        oldest = nanoseconds(time.time() - self._mirror.settings.archive_retention)
        with self._mirror.state() as state:
            gone = held.keys() - state.catalogue.deployed.keys()
        return [name for profile in gone for name, marks in held[profile].items() if marks.last_arrival < oldest]


def merged(parts: Iterable[ProfileMarks]) -> ProfileMarks:
    """Return marks by which all is read that is read by any of one profile's parts."""
    profile, up_to, stories = "", 0, dict[str, StoryMark]()
    for part in parts:
        profile, up_to = part.profile, max(up_to, part.up_to)
        for story, mark in part.stories.items():
            stories[story] = min(mark, stories.get(story, mark))
    surplus = sorted(mark.arrival for mark in stories.values())[:-MOST_STORIES]
    up_to = max([up_to, *surplus])
    return ProfileMarks(profile, up_to, {story: mark for story, mark in stories.items() if mark.arrival > up_to})


def _kind(person: str) -> str:
    return f"read-by-{quote(person, safe='')}"
