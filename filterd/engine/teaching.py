"""Teaching a profile by asking about background documents, and telling how much of the background it would deliver."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.errors import FilterdError
from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.engine.engine import Engine
from filterd.learning.feedback.questions import most_telling
from filterd.model.judgements import text_digest
from filterd.model.schema import Model, TrainedProfile
from filterd.rules.ruleset import RuleSet
from filterd.rules.syntax import parse_rule
from filterd.rules.tree import reads_metadata
from filterd.signals.probability import margin_of
from filterd.signals.scorer import margins_of
from filterd.signals.watch_lists import WatchMatcher


class Teacher:
    """Asks about one profile, and gives the engine the answers as judgements. Like answers get like questions."""

    def __init__(self, engine: Engine, profile: str) -> None:
        engine.check_judgement(profile)
        self._engine, self._name, self._learner = engine, profile, engine.learner_of(profile)
        self._background = self._learner.background
        if not len(self._background):
            raise FilterdError("the model has no background to ask about; train it with --background")
        if engine.model.format_version == 1:
            raise FilterdError("the model has format version 1; train it again first, which keeps its judgements")
        settings = engine.profile(profile).settings
        self._allowed = self._holds(settings.rule, otherwise=True)
        self._always = self._holds(settings.always, otherwise=False)
        if settings.watch:
            sightings = WatchMatcher([engine.profile(profile)]).find(self._background.batch.tokens)
            self._allowed &= self._always | np.isin(np.arange(len(self._background)), sightings.documents)
        # Each question's place, and what was judged, unless it was skipped.
        self._history: list[tuple[int, Document | None]] = []
        self._margins: Array | None = None
        self._asked: int | None = None

    def question(self) -> Document | None:
        """Return the document whose answer would tell most, or None if none is left."""
        if self._asked is None:
            judged = self._background.places_of([one.document for one in self._engine.judgements(self._name)])
            unasked = self._allowed & ~self._always & self._background.other_than(self._own_documents())
            unasked[[*judged[judged >= 0], *(place for place, _ in self._history)]] = False
            if not unasked.any():
                return None
            self._asked = most_telling(
                self._current_margins(),
                np.flatnonzero(unasked),
                judged[judged >= 0],
                self._background,
                self._learner.space,
            )
        return self._background.documents[self._asked]

    def answer(self, relevant: bool | None) -> None:
        """Answer the question at hand. None skips it."""
        document = self.question()
        if document is None or self._asked is None:
            raise FilterdError("there is no question to answer")
        if relevant is not None:
            # A judgement replaces any other of its id, and files often number their documents alike.
            if not document.id or any(one.document.id == document.id for one in self._engine.judgements(self._name)):
                document = replace(document, id=f"{document.id}#{text_digest(document)}")
            self._engine.judge(self._name, document, relevant)
            self._margins = None
        self._history.append((self._asked, None if relevant is None else document))
        self._asked = None

    def pass_over(self, doc_ids: Collection[str]) -> None:
        """Do not ask about these documents."""
        self._history += [(place, None) for place, one in enumerate(self._background.documents) if one.id in doc_ids]
        self._asked = None

    def undo(self) -> bool:
        """Take back the last answer or skip, and ask that question again. Return whether there was one."""
        if not self._history:
            return False
        self._asked, judged = self._history.pop()
        if judged is not None:
            self._engine.withdraw(self._name, judged.id)
            self._margins = None
        return True

    @property
    def answered(self) -> int:
        return sum(judged is not None for _, judged in self._history)

    def share(self) -> float:
        """Return the share of the background that the profile would now deliver."""
        reached = self._current_margins() >= margin_of(np.array(self._engine.threshold(self._name)))
        return float(np.mean(self._allowed & (reached | self._always)))

    def _current_margins(self) -> Array:
        if self._margins is None:
            self._margins = margins_of(self._engine.profile(self._name), self._background.batch)
        return self._margins

    def _own_documents(self) -> list[Document]:
        profile = self._engine.profile(self._name)
        return [self._engine.model.documents[place] for place in profile.examples + profile.counterexamples]

    def _holds(self, rule: str | None, otherwise: bool) -> Array:
        if not _can_be_tried(rule):
            return np.full(len(self._background), otherwise)
        found = RuleSet([str(rule)]).matches(self._background.documents, self._background.batch.tokens)[0]
        return np.isin(np.arange(len(self._background)), found)


def expected_shares(
    model: Model, profiles: Sequence[str] | None = None, background: Sequence[Document] | None = None
) -> dict[str, float]:
    """Return the share of a background, by default the model's, that each profile would deliver.

    A model's background has no metadata, so a profile with a rule that reads any is left out.
    """
    documents = model.background if background is None else background
    wanted = None if profiles is None else set(profiles)
    named = [one for one in model.profiles if (wanted is None or one.name in wanted) and _is_countable(one)]
    if not (documents and named):
        return {}
    rivals = [one for one in model.profiles if one.traits.competes and one not in named]
    engine = Engine(replace(model, profiles=named + rivals))
    counts = np.zeros(len(engine.model.profiles))
    for hits in engine.rank_in_steps(documents, np.array([engine.threshold(name) for name in engine.deliveries])):
        counts += np.bincount(hits.profiles, minlength=len(counts))
    return {one.name: count / len(documents) for one, count in zip(named, counts.tolist(), strict=False)}


def _is_countable(profile: TrainedProfile) -> bool:
    return all(rule is None or _can_be_tried(rule) for rule in (profile.settings.rule, profile.settings.always))


def _can_be_tried(rule: str | None) -> bool:
    return rule is not None and not reads_metadata(parse_rule(rule))
