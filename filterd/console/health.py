"""What is wrong, if anything: for the pages' banners, for /readyz, and as metrics."""

from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from filterd.console.archive.archiver import Archiver
from filterd.console.caches.daemon import DaemonWatcher
from filterd.console.caches.documents import DocumentCache
from filterd.console.caches.mirror import StateMirror

SECONDS_UNTIL_BEHIND = 30.0
RECORDS_UNTIL_BEHIND = 20_000  # that the archive has still to read


class Banner(NamedTuple):
    headline: str
    advice: str
    cause: str = ""


class Health(Collector):
    """It reads only what the threads have noted, so it answers at once whatever state Kafka is in."""

    def __init__(
        self, mirror: StateMirror, documents: DocumentCache, archiver: Archiver, daemon: DaemonWatcher
    ) -> None:
        self._mirror, self._documents, self._archiver, self._daemon = mirror, documents, archiver, daemon
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def banners(self) -> list[Banner]:
        if fault := self._mirror.fault or self._documents.fault:
            headline = "Kafka is out of reach, so this may be out of date and changes cannot be saved."
            return [Banner(headline, "Check the broker; the console reconnects by itself.", fault)]
        return list(filter(None, [self._daemon_banner(), self._archive_banner()]))

    def unreadiness(self) -> list[str]:
        """The daemon is no part of it: without one, people can still read and edit."""
        threads = self._mirror, self._documents, self._archiver
        reasons = [f"the {thread.name} cannot be kept up; see the log" for thread in threads if thread.fault]
        if not self._mirror.loaded.is_set():
            reasons.append("the profiles are still being read from Kafka")
        if not self._archiver.has_caught_up:
            reasons.append("the archive has not caught up with Kafka yet")
        return reasons

    def collect(self) -> Iterator[Metric]:
        archiver, daemon = self._archiver, self._daemon
        gauges = [
            ("ready", "1 while /readyz succeeds.", not self.unreadiness()),
            ("archive_bytes", "The archive's size.", archiver.size),
            ("archive_limit_bytes", "The setting archive_size.", archiver.settings.archive_size),
            ("archive_lag", "Matches and digests that the archive has still to read.", archiver.lag),
            (
                "daemon_down",
                "1 while no replica runs the match stage, or none the route stage.",
                daemon.is_running is False,
            ),
            ("daemon_delay_seconds", "How long the oldest unmatched document has waited.", daemon.backlog.seconds),
        ]
        for name, meaning, value in gauges:
            yield GaugeMetricFamily(f"filterd_console_{name}", meaning, float(value))
        yield CounterMetricFamily("filterd_console_archived", "Matches added to the archive.", archiver.added)
        yield CounterMetricFamily("filterd_console_trimmed", "Results removed for age or for room.", archiver.trimmed)

    def _daemon_banner(self) -> Banner | None:
        backlog = self._daemon.backlog
        waiting = f"Documents waiting: {backlog.documents:,}." if backlog.documents else ""
        if self._daemon.is_running is False:
            advice = 'Once "filterd run" is started with the same prefix, it goes on where it stopped.'
            return Banner("The daemon is not running, so no new matches arrive.", advice, waiting)
        if backlog.seconds > SECONDS_UNTIL_BEHIND:
            advice = "If this lasts, look at its log, or add a replica."
            return Banner("The daemon is behind, so new matches are late.", advice, waiting)
        return None

    def _archive_banner(self) -> Banner | None:
        if fault := self._archiver.fault:
            return Banner("New matches are not being archived.", "The console keeps trying; see its log.", fault)
        if (lag := self._archiver.lag) > RECORDS_UNTIL_BEHIND:
            headline = "The archive is catching up, so the newest matches are missing."
            return Banner(headline, "They appear by themselves.", f"Still to read: {lag:,}.")
        return None
