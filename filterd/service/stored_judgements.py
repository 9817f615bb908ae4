"""A deployed model plus the stored judgements: what every replica scores with, and what `export` saves."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from filterd.core.errors import BadRecord
from filterd.engine.engine import Engine
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Partition, Record
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.topics import Topics

_decoder = msgspec.msgpack.Decoder(wire.StoredJudgement)


class Verdict(NamedTuple):
    """What is remembered of a stored judgement, to tell a later one from it."""

    stamp: wire.Stamp
    relevant: bool | None
    text_hash: int

    @classmethod
    def of(cls, judgement: wire.StoredJudgement) -> "Verdict":
        text = (judgement.document.title, judgement.document.text) if judgement.document else None
        return cls(judgement.stamp, judgement.relevant, xxh3_64_intdigest(msgspec.msgpack.encode(text)))


def judgements_log(names: Names) -> Partition:
    return Partition(names.judgements, 0)


def judgement_key(judgement: wire.StoredJudgement, stamp: wire.Stamp) -> bytes:
    """The stamp is in the key, so that compaction cannot let a stale replica's write replace a newer verdict."""
    return msgspec.json.encode((judgement.profile, judgement.doc_id, *stamp))


class AppliedJudgements:
    """An engine, and the stored judgements that it has been given: all before `offset`, in any order."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.offset = 0
        self.verdicts: dict[tuple[str, str], Verdict] = {}

    def apply(self, records: Iterable[Record]) -> int:
        """Apply stored judgements, and return how many changed a verdict."""
        changes = 0
        for record in records:
            # A tombstone, or a judgement for a profile that this model lacks: that one waits for the profile to return.
            with suppress(BadRecord):
                changes += self._apply(wire.unpack(record.value, _decoder))
            self.offset = max(self.offset, record.offset + 1)  # only now, so that a failure skips nothing
        self.engine.catch_up()
        return changes

    def count_in_force(self) -> int:
        """Count the stored judgements that are not withdrawn, of profiles that this model has."""
        profiles = self.engine.deliveries
        return sum(one.relevant is not None and key[0] in profiles for key, one in self.verdicts.items())

    def has_in_model(self, profile: str, doc_id: str) -> bool:
        """An exported model brings judgements of its own."""
        return any(judgement.document.id == doc_id for judgement in self.engine.model.judgements.get(profile, ()))

    def read_to_end(self, topics: Topics, reader: PartitionReader) -> int:
        cluster, log = topics.cluster, judgements_log(topics.names)
        first, end = cluster.beginnings([log])[log], cluster.ends([log])[log]
        changes = self.apply(reader.read(log, max(first, self.offset), end))
        self.offset = max(self.offset, end)
        return changes

    def _apply(self, judgement: wire.StoredJudgement) -> bool:
        key = (judgement.profile, judgement.doc_id)
        if key in self.verdicts and self.verdicts[key].stamp >= judgement.stamp:
            return False
        self.verdicts[key] = Verdict.of(judgement)
        if judgement.document is None or judgement.relevant is None:
            self.engine.withdraw(*key)
        else:
            self.engine.judge(judgement.profile, judgement.document, judgement.relevant)
        return True
