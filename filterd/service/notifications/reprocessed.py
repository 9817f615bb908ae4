"""Which documents are being read for the second time, so that nobody is notified of them unless that was asked for."""

from collections.abc import Iterable

from msgspec import Struct

from filterd.core.records import Match, Source
from filterd.routing.digests import Digest
from filterd.service import wire


class Reprocessed(Struct):
    """It is part of a route shard's checkpoint."""

    ends: dict[str, tuple[str, int]] = {}  # by "topic:partition": the topic's id, and how far it had been read

    def after_rewind(self, reached: dict[str, tuple[str, int]], rewind_id: str) -> "Reprocessed":
        """`reached` is how far the match stage had come, which may be partway through an earlier rewind."""
        if rewind_id.startswith(wire.NOTIFYING_REWIND):
            return Reprocessed()
        return Reprocessed(self.ends | {key: max(end, self.ends.get(key, end)) for key, end in reached.items()})

    def forget_replaced_topics(self, positions: Iterable[wire.Position]) -> None:
        for position in positions:
            key = f"{position.topic}:{position.partition}"
            if key in self.ends and self.ends[key][0] != position.topic_id:
                del self.ends[key]

    def covers(self, result: Match | Digest) -> bool:
        """Tell whether all the documents that a result shows had been read before."""
        if not self.ends:
            return False
        return all(self._has(one.source) for one in (result.results if isinstance(result, Digest) else [result]))

    def _has(self, source: Source) -> bool:
        end = self.ends.get(f"{source.get('topic')}:{source.get('partition')}")
        return end is not None and int(source["offset"]) < end[1]
