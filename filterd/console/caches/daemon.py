"""Whether the daemon is running and keeping up, as its consumer groups show."""

import time
from collections import deque
from collections.abc import Iterator

from filterd.console.caches.watcher import CacheThread
from filterd.kafka.failures import Refused
from filterd.kafka.structs import Offsets
from filterd.service.settings import ConsoleSettings
from filterd.service.topics import Topics

_SECONDS_BETWEEN_LOOKS = 2.0
_MOST_LOOKS = 1800
_NEEDED_STAGES = ("match", "route")


class Backlog:
    """How long documents have been waiting, by the console's clock, as their own timestamps may be of any time."""

    def __init__(self) -> None:
        self._looks: deque[tuple[float, Offsets]] = deque()  # with the ends that had not been reached, oldest first
        self.documents, self.seconds = 0, 0.0

    def note(self, now: float, ends: Offsets, reached: Offsets) -> None:
        def waiting(earlier_ends: Offsets) -> int:
            return sum(max(min(earlier_ends.get(part, 0), end) - reached[part], 0) for part, end in ends.items())

        if len(self._looks) >= _MOST_LOOKS:
            self._looks = deque(list(self._looks)[::2])
        self._looks.append((now, ends))
        while self._looks and not waiting(self._looks[0][1]):
            self._looks.popleft()
        self.documents, self.seconds = waiting(ends), now - self._looks[0][0] if self._looks else 0.0


class DaemonWatcher(CacheThread):
    def __init__(self, settings: ConsoleSettings) -> None:
        super().__init__("daemon", settings)
        self.is_running: bool | None = None  # None if Kafka does not tell
        self.backlog = Backlog()

    def follow(self, topics: Topics) -> Iterator[float]:
        while True:
            try:
                self._look(topics)
            except Refused:  # a console needs no permission for groups, and then only says less
                self.is_running, self.backlog = None, Backlog()
            yield _SECONDS_BETWEEN_LOOKS

    def _look(self, topics: Topics) -> None:
        cluster, names = topics.cluster, topics.names
        self.is_running = all(cluster.has_members(names.group(stage)) for stage in _NEEDED_STAGES)
        partitions, commits = cluster.partitions(names.inputs), cluster.commits(names.group("match"))
        reached = cluster.beginnings(partitions)
        reached |= {part: max(first, commits[part].offset) for part, first in reached.items() if part in commits}
        self.backlog.note(time.monotonic(), cluster.ends(partitions), reached)
