"""A deployed model plus the stored judgements: what every replica scores with, and what `export` saves."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from kafka import TopicPartition

from filterd.engine import Engine
from filterd.errors import BadRecord
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.kafka.reader import RangeReader
from filterd.service import wire
from filterd.service.names import Names

_decoder = msgspec.msgpack.Decoder(wire.StoredJudgement)


def judgements_log(cluster: Cluster) -> Partition:
    return TopicPartition(Names(cluster.settings).judgements, 0)


def judgement_key(judgement: wire.StoredJudgement, stamp: wire.Stamp) -> bytes:
    """The stamp is in the key, so that compaction cannot let a stale owner's write replace a newer verdict."""
    return msgspec.json.encode((judgement.profile, judgement.doc_id, *stamp))


class Taught:
    """An engine that has been taught the judgements before `offset`. The result does not depend on their order."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.offset = 0
        self.verdicts: dict[tuple[str, str], tuple[wire.Stamp, bool | None]] = {}

    def apply(self, records: Iterable[Record]) -> int:
        """Apply stored judgements, and return how many changed a verdict."""
        changes = 0
        for record in records:
            self.offset = max(self.offset, record.offset + 1)
            # A tombstone, or a judgement for a profile that this model lacks: that one waits for the profile to return.
            with suppress(BadRecord):
                changes += self._apply(wire.unpack(record.value, _decoder))
        self.engine.catch_up()
        return changes

    def count_in_force(self) -> int:
        """Count the stored judgements that are not withdrawn, of profiles that this model has."""
        profiles = self.engine.deliveries
        return sum(verdict is not None and key[0] in profiles for key, (_, verdict) in self.verdicts.items())

    def has_in_model(self, profile: str, doc_id: str) -> bool:
        """An exported model brings judgements of its own."""
        return any(judgement.document.id == doc_id for judgement in self.engine.model.judgements.get(profile, ()))

    def read_to_end(self, cluster: Cluster, reader: RangeReader) -> int:
        log = judgements_log(cluster)
        first, end = cluster.beginnings([log])[log], cluster.ends([log])[log]
        changes = self.apply(reader.read(log, max(first, self.offset), end))
        self.offset = max(self.offset, end)
        return changes

    def _apply(self, judgement: wire.StoredJudgement) -> bool:
        key = (judgement.profile, judgement.doc_id)
        if key in self.verdicts and self.verdicts[key][0] >= judgement.stamp:
            return False
        self.verdicts[key] = (judgement.stamp, judgement.relevant)
        if judgement.document is None or judgement.relevant is None:
            self.engine.withdraw(*key)
        else:
            self.engine.judge(judgement.profile, judgement.document, judgement.relevant)
        return True
