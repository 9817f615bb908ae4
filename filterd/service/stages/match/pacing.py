"""Reading a backlog's partitions abreast.

A window stays open until the slowest partition has passed it. If the others could run ahead, the open windows would
grow with the backlog.
"""

import math
from collections import defaultdict, deque
from collections.abc import Mapping

from filterd.kafka.structs import Partition, Record

_LONGEST_LEAD = 5000  # records
_SECONDS_UNTIL_STUCK = 5.0  # a partition can have lag and yield nothing, and must not hold the others then


class Pacer:
    def __init__(self) -> None:
        self._reached: dict[Partition, tuple[int, float]] = {}  # the newest record timestamp, and when last read
        self._leads: dict[Partition, deque[tuple[int, int]]] = defaultdict(deque)  # of batches: timestamp, length
        self._waiting: set[Partition] = set()

    def too_far_ahead(
        self, polled: Mapping[Partition, list[Record]], lags: Mapping[Partition, int], now: float
    ) -> set[Partition]:
        """Note what was read, and return the partitions that should wait for the slowest one with a backlog."""
        for partition in self._waiting:  # its silence is our doing
            self._reached[partition] = (self._reached[partition][0], now)
        for partition, records in polled.items():
            newest = max(records[-1].timestamp, self._reached.get(partition, (-1, now))[0])
            self._reached[partition] = (newest, now)
            self._leads[partition].append((newest, len(records)))
        behind = [
            timestamp
            for partition, (timestamp, read_at) in self._reached.items()
            if lags.get(partition, 0) > _LONGEST_LEAD and now - read_at < _SECONDS_UNTIL_STUCK
        ]
        slowest = min(behind, default=math.inf)
        for lead in self._leads.values():
            while lead and lead[0][0] <= slowest:
                lead.popleft()
        self._waiting = {part for part, lead in self._leads.items() if sum(n for _, n in lead) > _LONGEST_LEAD}
        return self._waiting
