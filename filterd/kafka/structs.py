"""What is read from Kafka and written to it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from filterd.core.limits import MAX_DOCUMENT_BYTES
from filterd.core.records import Source

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES + (1 << 20)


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

    def shorten(self, size: int) -> None:
        """Let go of all but the first bytes of the value."""
        if self.value is not None and len(self.value) > size:
            self.value, self.cut = self.value[:size], self.cut + len(self.value) - size


def arrival_times(records: Iterable[Record], now: float) -> list[float]:
    """Return the records' timestamps in epoch seconds, with `now` for one that is not believable."""
    return [seconds if 0 <= (seconds := record.timestamp / 1000) <= now else now for record in records]


class Outgoing(Struct, gc=False):
    topic: str
    shard: int  # modulo the topic's partition count
    key: bytes | None
    value: bytes | None
    offset: int = -1  # set when the record is stored
