"""What is read from Kafka and written to it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from filterd.core.limits import MAX_DOCUMENT_BYTES
from filterd.core.records import Source

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES + (1 << 20)

_place: Callable[[Any], Any] = attrgetter("topic", "partition")


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}"


Offsets = dict[Partition, int]


class Commit(NamedTuple):
    """Where a consumer group resumes, and a note that Kafka keeps with it. Tools that move offsets clear the note."""

    offset: int
    note: str = ""


class Record(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int  # in milliseconds, or -1
    key: bytes | None
    value: bytes | None
    cut: int = 0  # bytes left off the value's end, as when the record unpacks to more than MAX_RECORD_BYTES
    headers: bytes = b""  # as Kafka packs them; see `batches.read_headers`

    @property
    def source(self) -> Source:
        return {"topic": self.topic, "partition": self.partition, "offset": self.offset}

    @property
    def size(self) -> int:
        """The bytes that it holds. Whatever bounds its memory counts these, as headers can outweigh the value."""
        return len(self.value or b"") + len(self.key or b"") + len(self.headers)

    def shorten(self, size: int) -> None:
        """Let go of all but the first bytes of the value."""
        if self.value is not None and len(self.value) > size:
            self.value, self.cut = self.value[:size], self.cut + len(self.value) - size


def arrival_times(records: Iterable[Record], now: float) -> NDArray[np.float64]:
    """Return the records' timestamps in epoch seconds, with `now` for one that is not believable."""
    seconds = np.array([record.timestamp for record in records], np.int64) / 1000
    return np.where((seconds >= 0) & (seconds <= now), seconds, now)


def runs_by_partition(records: Sequence[Record]) -> Iterator[tuple[Partition, slice]]:
    """Yield where each partition's records are, among some that are in the order of their partitions."""
    start = 0
    while start < len(records):
        partition = Partition(*_place(records[start]))
        yield partition, slice(start, start := bisect_right(records, partition, start, key=_place))


class Outgoing(Struct, gc=False):
    topic: str
    shard: int  # modulo the topic's partition count
    key: bytes | None
    value: bytes | None
    offset: int = -1  # set when the record is stored
