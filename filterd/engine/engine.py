"""The engine: documents in, matches out, and judgements that change later ones. It knows no file, broker or clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.kernel import Array
from filterd.core.limits import quote
from filterd.core.records import Candidate, Document, Judgement
from filterd.documents.checks import checked_document, checked_id
from filterd.engine.candidates import SCORE_DIGITS, CandidateWriter
from filterd.engine.matcher import NO_HITS, Found, Hits, Matcher
from filterd.engine.steps import BATCH_PAIRS, STEP_MATCHES, leading_batch, ranges_within
from filterd.model.file import versioned
from filterd.model.judgements import Judgements
from filterd.model.methods import METHODS
from filterd.model.schema import Model, TrainedProfile
from filterd.signals.batch import TokenisedBatch

if TYPE_CHECKING:
    from filterd.learning.feedback.learner import Learner


class Step(NamedTuple):
    """A run of consecutive documents, and their candidates, whose positions count in that run."""

    documents: Sequence[Document]
    candidates: list[Candidate]


class Engine:
    """Matches documents against a model's profiles. One thread at a time may use it.

    Results depend on the document, the model and the set of judgements, never on batches. The order of judgements
    matters only among undated documents.

    `include` may name "snippet" and "document", which each match then carries.

    Where judgements are stored elsewhere and `export` is not needed, `keep_old_judgements=False` bounds their memory.
    """

    def __init__(
        self,
        model: Model,
        passed_meta: Sequence[str] = ("url",),
        *,
        include: Sequence[str] = (),
        keep_old_judgements: bool = True,
    ) -> None:
        self.model = model
        self.deliveries = {profile.name: profile.settings.delivery for profile in model.profiles}
        self._places = {name: place for place, name in enumerate(self.deliveries)}
        self._writer = CandidateWriter(list(self.deliveries), model.version, passed_meta, include)
        self._matcher = Matcher(model.profiles)
        scored = sum(profile.scoring is not None or bool(profile.watched) for profile in model.profiles)
        self.batch_size = max(8, BATCH_PAIRS // (scored + 100))
        self._judgements: dict[str, Judgements] = defaultdict(partial(Judgements, keep_old_judgements))
        self._stale: set[str] = set()
        for name, judgements in model.judgements.items():
            for judgement in judgements:
                self._record(name, judgement.document, judgement.relevant)

    def match(self, documents: Iterable[Document]) -> list[Candidate]:
        """Return the matches of each document that has any. Many documents a call are faster than few."""
        return [candidate for candidates in self.match_in_steps(list(documents)) for candidate in candidates]

    def match_in_steps(self, documents: Sequence[Document]) -> Iterator[list[Candidate]]:
        """Yield what `match` returns, a step at a time. A step may have no candidates."""
        start = 0
        for step in self.steps(documents):
            if start:
                for candidate in step.candidates:
                    candidate.position += start
            start += len(step.documents)
            yield step.candidates

    def steps(self, documents: Sequence[Document]) -> Iterator[Step]:
        """Match all the documents, in runs that are bounded by text and by matches, or are one document.

        A judgement made between two steps holds from the next one on.
        """
        start = 0
        while start < len(documents):
            for step in self._leading_steps(documents, start):
                start += len(step.documents)
                yield step

    def rank(self, documents: Sequence[Document], lowest_scores: Array) -> Hits:
        """Return the pairs of a document and a profile that reach `lowest_scores`, given in the model's order."""
        parts = [NO_HITS, *self.rank_in_steps(documents, lowest_scores)]
        positions, profiles, scores = (np.concatenate([part[column] for part in parts]) for column in range(3))
        return Hits(positions, profiles, scores, [])

    def rank_in_steps(self, documents: Sequence[Document], lowest_scores: Array) -> Iterator[Hits]:
        """Yield what `rank` returns, a step at a time. `lowest_scores` is read anew for each."""
        start = 0
        while start < len(documents):
            found = self._find(documents, start, lowest_scores)
            hits = self._matcher.hits(found, 0, found.size, explained=False)
            hits, start = hits._replace(documents=hits.documents + start), start + found.size
            del found  # its work arrays, before the next step makes its own
            yield hits

    def scores(self, documents: Sequence[Document], profile: str) -> Array:
        """Return one profile's score for each document, whatever its threshold, or 0 where its rule fails."""
        place = self._place_of(profile)
        lowest_scores = np.full(len(self._places), np.inf)
        lowest_scores[place] = 0
        scores = np.zeros(len(documents))
        for hits in self.rank_in_steps(documents, lowest_scores):
            own = hits.profiles == place
            scores[hits.documents[own]] = hits.scores[own]
        return scores.round(SCORE_DIGITS)

    def profile(self, name: str) -> TrainedProfile:
        """Return a profile as it is now, with all it has learned."""
        self.catch_up()
        return self._matcher.scorers.profiles[self._place_of(name)]

    def judgements(self, profile: str) -> list[Judgement]:
        return self._judgements[profile].in_order() if profile in self._judgements else []

    def threshold(self, profile: str) -> float:
        return self.profile(profile).threshold

    def batch(self, documents: Iterable[Document]) -> TokenisedBatch:
        self.catch_up()
        return TokenisedBatch(list(documents), self.model.weibull, self.model.idf, self.model.folding)

    def warm_up(self) -> None:
        """Load the kernels, or compile them, now rather than in the middle of a stream."""
        from filterd.engine.warm_up import rehearse

        rehearse(Engine)
        self.match([Document("")])

    def check_judgement(self, profile: str) -> None:
        """Raise BadRecord if a judgement for this profile could not be applied."""
        if profile not in self._places:
            raise BadRecord(f"the model has no profile {profile[:200]!r}")
        deployed = self.model.profiles[self._places[profile]]
        if deployed.scoring is None:
            raise BadRecord(f"profile {profile!r} is a plain rule and does not learn; give it keywords or examples")
        if not deployed.traits.learns:
            learning = " or ".join(method for method, traits in METHODS.items() if traits.learns)
            raise BadRecord(f"profile {profile!r} uses the method {deployed.method}, and only {learning} learns")

    def judge(self, profile: str, document: Document, relevant: bool) -> bool:
        """Record a judgement, in place of any earlier one of that document. Return whether it is news."""
        self.check_judgement(profile)
        if not isinstance(relevant, Real | np.bool_):
            raise BadRecord(f"relevant must be True or False, not {quote(relevant)}")
        return self._record(profile, document, bool(relevant))

    def withdraw(self, profile: str, doc_id: str) -> bool:
        """Undo a judgement. Return whether there was one."""
        changed = profile in self._judgements and self._judgements[profile].remove(checked_id(doc_id))
        if changed:
            self._outdate(profile)
        return changed

    def _record(self, profile: str, document: Document, relevant: bool) -> bool:
        judgement = Judgement(checked_document(document), relevant)
        changed = self._judgements[profile].add(judgement)
        if changed:
            self._outdate(profile)
        return changed

    def _outdate(self, profile: str) -> None:
        """A model may hold judgements of a profile that is gone or does not learn. They are only passed on."""
        if profile in self._places and self.model.profiles[self._places[profile]].learns:
            self._stale.add(profile)

    def catch_up(self) -> None:
        """Relearn the profiles whose judgements have changed. Matching does so by itself."""
        if self._stale:
            relearned = {}
            for name in self._stale:
                place = self._places[name]
                relearned[place] = self.learner.relearn(self.model.profiles[place], self._judgements[name].newest())
            self._matcher.scorers.replace(relearned)
            self._stale.clear()

    def export(self) -> Model:
        """Return the deployed model with the judgements. An engine made from it decides as this one does."""
        judgements = {name: own.in_order() for name, own in sorted(self._judgements.items()) if len(own)}
        return versioned(replace(self.model, judgements=judgements))

    def _leading_steps(self, documents: Sequence[Document], start: int) -> Iterator[Step]:
        """Yield the steps of one batch, or stop early if a judgement outdates its scores."""
        found = self._find(documents, start, None)
        layers = self._matcher.scorers.layers
        for first, end in ranges_within(self._writer.costs(found.batch, found.counts()), STEP_MATCHES):
            hits = self._matcher.hits(found, first, end, explained=True)
            step = Step(found.batch.documents[first:end], self._writer.candidates(found.batch, hits, first))
            if end == found.size:
                del found  # its work arrays, before the caller needs room
            yield step
            if self._stale or layers != self._matcher.scorers.layers:
                return

    def _find(self, documents: Sequence[Document], start: int, lowest_scores: Array | None) -> Found:
        """Select pairs among as many documents from `start` on as one batch can take."""
        batch = leading_batch(documents[start : start + self.batch_size], self._matcher.reads_metadata)
        return self._matcher.find(self.batch(batch), lowest_scores)

    @cached_property
    def learner(self) -> "Learner":
        from filterd.learning.feedback.learner import Learner

        return Learner(self.model)

    def _place_of(self, profile: str) -> int:
        if profile not in self._places:
            some = ", ".join(list(self._places)[:10]) + (", ..." if len(self._places) > 10 else "")
            raise FilterdError(f"the model has no profile {profile!r}; it has {some}")
        return self._places[profile]
