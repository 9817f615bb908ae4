"""What the archive needs from the log: which profiles there are and since when, their verdicts, and what is erased."""

from filterd.console.archive.reading import Verdicts
from filterd.console.archive.results import Life
from filterd.console.archive.schema import nanoseconds
from filterd.console.caches.mirror import StateMirror

ERASURES = "erased"
"""The kind of small record whose name is an erased document's id."""


class LoggedFacts:
    def __init__(self, mirror: StateMirror) -> None:
        self._mirror = mirror
        self._lives: dict[str, Life] = {}
        self._deliveries: object = None  # the catalogue makes these anew after each change

    def lives(self) -> dict[str, Life]:
        """Return the same object until a profile changes."""
        with self._mirror.state() as state:
            if (deliveries := state.catalogue.deliveries) is not self._deliveries:
                created = {name: nanoseconds(metadata.created) for name, metadata in state.live_profiles.items()}
                self._lives = {name: Life(state.catalogue.life_of(name), created.get(name, 0)) for name in deliveries}
                self._deliveries = deliveries
            return self._lives

    def erased(self) -> frozenset[str]:
        with self._mirror.state() as state:
            return frozenset(state.records[ERASURES])

    def verdicts(self) -> Verdicts:
        with self._mirror.state() as state:
            catalogue = state.catalogue
            verdicts: dict[tuple[str, str], bool | None] = {
                (name, one.document.id): one.relevant
                for name, judgements in catalogue.model.judgements.items()
                for one in judgements
            }
            for (name, life, doc_id), verdict in state.verdicts.items():
                if life == catalogue.life_of(name):
                    verdicts[name, doc_id] = verdict.relevant
        return {key: relevant for key, relevant in verdicts.items() if relevant is not None}
