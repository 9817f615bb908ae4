"""What has changed in an engine's catalogue since the engine last caught up with it."""

from collections.abc import Sequence

from filterd.core.records import Document, Judgement
from filterd.engine.catalogue import CatalogueObserver
from filterd.engine.verdicts import VerdictTable


class PendingChanges(CatalogueObserver):
    """Profiles wait here by name, to be relearned and indexed together. Verdicts go straight to their table."""

    def __init__(self, verdicts: VerdictTable) -> None:
        self.judged: set[str] = set()
        self.edited: set[str] = set()  # put or removed
        self.reweighted: set[str] = set()
        self.judgements_so_far = self.edits_so_far = 0
        self._verdicts = verdicts

    def note_judgement(self, profile: str, doc_id: str, judgement: Judgement | None) -> None:
        self.judged.add(profile)
        self.judgements_so_far += 1
        self._verdicts.put(profile, doc_id, judgement)

    def note_edit(self, profile: str, counterexamples: Sequence[Document]) -> None:
        self.edited.add(profile)
        self.edits_so_far += 1
        self._verdicts.put_counterexamples(profile, counterexamples)

    def note_weights(self, profile: str) -> None:
        self.reweighted.add(profile)

    def clear(self) -> None:
        for names in (self.judged, self.edited, self.reweighted):
            names.clear()
