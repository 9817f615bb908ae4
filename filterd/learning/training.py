"""From profiles and documents to a model: which learner each profile gets, and which need not be trained again."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import get_args

import numpy as np
from msgspec.structs import replace

from filterd.core.code_digest import code_digest
from filterd.core.errors import FilterdError
from filterd.core.progress import Progress, quiet
from filterd.core.records import Delivery, Document
from filterd.learning.background import Background
from filterd.learning.collection import Collection
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot.trainer import learn_from_examples
from filterd.learning.labelled.trainer import LabelledSet, LabelledTrainer
from filterd.learning.papers import PaperTrainer, word_rarity
from filterd.learning.solvers.weibull import fit_weibull
from filterd.learning.sources import Sources, bounded, digest_of, gather
from filterd.model.file import versioned
from filterd.model.schema import Model, Scoring, TrainedProfile, WordRarity
from filterd.profiles.profile import Method, Profile, Settings
from filterd.profiles.validation import checked_profile
from filterd.text.tokens import tokenise

LEAST_LABELLED = 100
"""Fewer labelled documents than this cannot calibrate a profile, and serve as examples and counterexamples."""

MOST_EXAMPLES = 1000


def train(
    profiles: Sequence[Profile] = (),
    *,
    labelled: Iterable[Document] = (),
    examples: Iterable[Document] = (),
    background: Iterable[Document] = (),
    method: Method = "fused",
    previous: Model | None = None,
    progress: Progress = quiet,
) -> Model:
    """Train a profile for each of `profiles`, and for each other topic of the labelled documents and examples.

    What has not changed since `previous` is taken from there, which only saves time. All its judgements are kept:
    those of a profile that is gone, or no longer learns, wait for it to come back.
    """
    if method not in get_args(Method):
        raise FilterdError(f"unknown method {method!r}; choose one of {', '.join(get_args(Method))}")
    by_name = _checked(profiles)
    sources = gather(labelled, examples, background, progress)
    run = _Training(sources, previous, progress)
    names = sorted({*by_name, *sources.examples, *run.topics})
    if not names:
        raise FilterdError("nothing to train: no profile was given, and no document has `topics`")

    trained = []
    for done, name in enumerate(names):
        progress("training profiles", done, len(names))
        trained.append(run.train(by_name.get(name) or Profile(name), method))
    return versioned(replace(run.model(trained), judgements=dict(previous.judgements) if previous else {}))


def _checked(profiles: Sequence[Profile]) -> dict[str, Profile]:
    by_name: dict[str, Profile] = {}
    for profile in map(checked_profile, profiles):
        if by_name.setdefault(profile.name, profile) is not profile:
            raise FilterdError(f"two profiles are named {profile.name!r}")
    return by_name


class _Training:
    """What one run shares between profiles. Each part is built when the first profile needs it."""

    def __init__(self, sources: Sources, previous: Model | None, progress: Progress) -> None:
        self._sources, self._progress = sources, progress
        # With the code in the digest, no profile outlives an upgrade as "unchanged".
        self._digest = digest_of((code_digest(__name__), sources.digest))
        same = previous if previous is not None and previous.sources == self._digest else None
        self._earlier = {profile.inputs: profile.scoring for profile in same.profiles} if same else {}
        self._recipe = same.recipe if same else None
        self._weibull = same.weibull if same else fit_weibull(tokenise(sources.background).magnitudes)
        self._labelled = LabelledSet(sources.labelled, self._weibull)
        self.topics = self._labelled.topics()
        self._documents: dict[tuple[str, str, str], int] = {}

    def train(self, profile: Profile, default_method: Method) -> TrainedProfile:
        name, settings, method = profile.name, profile.settings, profile.settings.method or default_method
        examples, counterexamples = profile.examples + self._sources.examples.get(name, []), profile.counterexamples
        fully_judged = self._is_fully_judged(name)
        if name in self.topics and not fully_judged:
            examples = examples + [one for one in self._sources.labelled if name in one.topics]
            counterexamples = counterexamples + [one for one in self._sources.labelled if name not in one.topics]
        if not (fully_judged or examples or settings.keywords):
            # Beside a rule, a description is a note for people: scoring by it would silently hold back alerts.
            if settings.rule is not None or settings.always is not None:
                return TrainedProfile(name, settings, method, None)
            if not settings.description:
                raise FilterdError(
                    f"profile {name!r} has nothing to match on; give it keywords, a description, examples or a rule"
                )

        evidence = Evidence(
            _learned(settings), bounded(examples, MOST_EXAMPLES), bounded(counterexamples, MOST_EXAMPLES)
        )
        inputs = digest_of((name, method, evidence))
        scoring = self._earlier.get(inputs) or self._learn(name, method, evidence, fully_judged)
        if not (scoring.terms or scoring.prototypes or settings.always):
            raise FilterdError(
                f"profile {name!r} has nothing to learn from: its keywords, description and examples hold only stop "
                "words or no words at all; use a `rule` to match such words"
            )
        trained = TrainedProfile(name, settings, method, scoring, inputs, fully_judged)
        if method == "fused" and not fully_judged:
            trained.examples, trained.counterexamples = map(self._keep, (evidence.examples, evidence.counterexamples))
        return trained

    def model(self, profiles: list[TrainedProfile]) -> Model:
        methods = {profile.method for profile in profiles if profile.scoring is not None}
        uses_recipe = any(profile.fully_judged and profile.method == "fused" for profile in profiles)
        return Model(
            profiles,
            self._weibull,
            rarity=self._rarity if "doucet" in methods else WordRarity(),
            sources=self._digest,
            recipe=self._recipe if uses_recipe else None,
            background=self._sources.background if "fused" in methods else [],
            documents=[Document(*key) for key in self._documents],
        )

    def _is_fully_judged(self, name: str) -> bool:
        size = len(self._labelled)
        return name in self.topics and size >= LEAST_LABELLED and size - len(self.topics[name]) >= LEAST_LABELLED // 5

    def _learn(self, name: str, method: Method, evidence: Evidence, fully_judged: bool) -> Scoring:
        if method == "fused" and fully_judged:
            return self._labelled_trainer.train(name, evidence)
        if method == "fused":
            return learn_from_examples(evidence, [], np.empty(0), self._background)
        relevant = np.isin(np.arange(len(self._labelled)), self.topics[name]) if fully_judged else None
        return self._paper_trainer.train(method, evidence, relevant)

    def _keep(self, documents: list[Document]) -> list[int]:
        return [self._documents.setdefault((one.id, one.title, one.text), len(self._documents)) for one in documents]

    @cached_property
    def _background(self) -> Background:
        return Background(self._sources.background, self._weibull)

    @cached_property
    def _labelled_trainer(self) -> LabelledTrainer:
        trainer = LabelledTrainer(self._labelled, self._recipe, self._progress)
        self._recipe = trainer.recipe
        return trainer

    @cached_property
    def _collection(self) -> Collection:
        return self._labelled if len(self._labelled) >= LEAST_LABELLED else self._background

    @cached_property
    def _rarity(self) -> WordRarity:
        return word_rarity(self._collection)

    @cached_property
    def _paper_trainer(self) -> PaperTrainer:
        return PaperTrainer(self._collection, self._rarity)


def _learned(settings: Settings) -> Settings:
    """Clear the settings that training does not read, so that editing them retrains nothing."""
    return replace(settings, rule=None, always=None, threshold=None, half_life=None, delivery=Delivery())
