"""Training `fused` on what people usually have: a line, some keywords or a few examples, and perhaps a background."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.background import Background
from filterd.learning.collection import median_squared_norm
from filterd.learning.common_words import telling_shares
from filterd.learning.concepts import finding
from filterd.learning.concepts.lexicon import Lexicon
from filterd.learning.concepts.reading import alternatives_in, request_in
from filterd.learning.evidence import Evidence
from filterd.learning.feedback.learner import Learner
from filterd.learning.few_shot import features
from filterd.learning.few_shot.examples import contrasted
from filterd.learning.few_shot.features import Features
from filterd.learning.few_shot.intent import Intent, language_of_profile
from filterd.learning.few_shot.prior import prior_of
from filterd.learning.meaning.source import EncodedQuery
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import threshold_for
from filterd.model.schema import Concept, Keywords, Scoring, TermVectors, TrainedProfile
from filterd.signals.keywords import KEYWORD_FLOOR
from filterd.signals.probability import probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS, learn_signals
from filterd.signals.scorer import margins_of
from filterd.signals.terms.vectors import KIND_MASK, STEM_TERM, WORD_TERM, Vectors, vectorise
from filterd.text.languages import ENGLISH
from filterd.text.tokens import Tokens, tokenise, tokenise_texts

Encode = Callable[[str, Sequence[str]], EncodedQuery | None]
"""From a text and its words to what an encoder makes of them, if there is one that can read it."""

_EXAMPLES_A_DESCRIPTION = 4  # so many count for as much as the author's words
_QUANTILES = (np.arange(200) + 0.5) / 200
_IMAGINED = np.geomspace(0.001, 0.7, 30)  # probabilities


class FewShotTrainer:
    """Trains profiles against one background."""

    def __init__(self, background: Background, term_vectors: TermVectors, encode: Encode) -> None:
        self.background, self.space = background, SemanticSpace(term_vectors, background)
        self._lexicon, self._encode = Lexicon(background, term_vectors), encode

    def train(self, name: str, intent: Intent, evidence: Evidence) -> tuple[Scoring, Scoring]:
        """Return the scoring with the examples as rows of the regression, and the prior that it was learned from."""
        profile = TrainedProfile(name, evidence.settings, "fused", self.prior(intent, evidence))
        prior = contrasted(profile, evidence.examples, self.background, self.space)
        prior = replace(prior, threshold=self._aimed_threshold(replace(profile, scoring=prior)))
        learner = Learner(self.background, self.space)
        return learner.learned(replace(profile, scoring=prior), evidence.examples, evidence.counterexamples), prior

    def prior(self, intent: Intent, evidence: Evidence) -> Scoring:
        unwanted = self.unwanted_concepts(intent)
        sources, pivot = self.sources(intent, evidence.examples, unwanted)
        scoring = self._as_intended(prior_of(sources, pivot), intent, unwanted)
        others = self.background.other_than(evidence.examples)
        examples = Examples(intent.settings, evidence.examples, self.background, others, prefer_newest=True)
        scoring = learn_signals(replace(scoring, prototype_terms=[]), examples)
        for signal in SIGNALS:
            scoring = scoring.with_weight(signal.name, signal.default_weight(scoring))
        return scoring

    def unwanted_concepts(self, intent: Intent) -> list[Concept]:
        if not intent.ruled_out:
            return []
        code = language_of_profile(intent.settings, [], self.background.language) or self.background.language
        return finding.ruled_out(intent.ruled_out, intent.text, code, self._lexicon)

    def sources(
        self, intent: Intent, examples: Sequence[Document], unwanted: list[Concept]
    ) -> tuple[list[tuple[Features, float]], float]:
        """Return the features of the author's words and of the examples, each with its share; and the pivot."""
        tokens = tokenise(examples)
        vectors, pivot = vectorise(tokens), self.background.pivot
        if not vectors.squared_norms.any():
            return [(self._described(intent, unwanted), 1.0)], pivot
        language = language_of_profile(intent.settings, examples, self.background.language)
        if not len(self.background):  # then only the examples show how long a document is
            pivot = parameters.BACKGROUND_PIVOT * median_squared_norm(vectors.squared_norms)
        vectors = self._telling(tokens, vectors, language)
        concepts = finding.shared(tokens, vectors, language, self._lexicon, self.background)
        vectors = matrix.take(vectors, np.flatnonzero(vectors.squared_norms))
        others = self.background.other_than(examples)
        of_examples = features.of_examples(vectors, pivot, concepts, others, self.background, self.space)
        if not intent.settings.description:  # keywords speak for themselves, where a document has them
            return [(of_examples, 1.0)], pivot
        # A few examples share much by chance, such as a company's name.
        share = 1 / (1 + (len(vectors.squared_norms) / _EXAMPLES_A_DESCRIPTION) ** 2)
        return [(self._described(intent, unwanted), share), (of_examples, 1 - share)], pivot

    def _aimed_threshold(self, profile: TrainedProfile) -> float:
        """Take the scores of the background for probabilities, with imagined ones for a story that it lacks."""
        if profile.settings.aim.measure == "utility":
            return threshold_for(profile.settings.aim, np.empty(0), np.empty(0))
        probabilities = np.sort(np.r_[probability_of(margins_of(profile, self.background.batch)), _IMAGINED])
        # A first guess is too sure of its misses, so low scores get more than their share of the relevant documents.
        # The usual document has no evidence at all, and gets none, or a high recall would deliver everything.
        without_evidence = min(3 * np.median(probabilities), _IMAGINED[len(_IMAGINED) // 2])
        shares = np.maximum(probabilities ** (2 / 3) - without_evidence ** (2 / 3), 0).cumsum()
        relevant = probabilities[np.searchsorted(shares, _QUANTILES * shares[-1])]
        return threshold_for(profile.settings.aim, probabilities, relevant)

    def _described(self, intent: Intent, unwanted: list[Concept]) -> Features:
        written_in = language_of_profile(intent.settings, [], self.background.language)
        language, query = written_in or self.background.language, intent.query
        request = request_in(intent.settings.description)
        asked = alternatives_in(request, self._lexicon.language(language))
        encoded = None
        if len(query.terms) and written_in in (None, self.background.language):
            encoded = self._encode(intent.text, sorted({term.text for concept in asked for term in concept}))
        if written_in is not None and not intent.settings.keywords:
            query = self._telling(tokenise([Document("", text=intent.settings.description)]), query, written_in)
        query = self._led_by(request, query if intent.settings.keywords else self._without_unseen_forms(query))
        barred = frozenset(text for one in unwanted for text in one.wordings.split("\n"))
        concepts = finding.described(asked, barred, language, encoded, self._lexicon, self.background)
        return features.of_description(query, encoded and encoded.point, concepts, self.background, self.space)

    def _without_unseen_forms(self, query: Vectors) -> Vectors:
        """A form that the background lacks, of a word that it has, is no rarer than that word: vaccines, vaccine."""
        is_seen, kinds = self.background.frequencies(query.terms) > 0, query.terms & KIND_MASK
        follows_seen_stem = np.isin(query.tokens, query.tokens[is_seen & (kinds == STEM_TERM)])
        return query._replace(values=query.values * ~(follows_seen_stem & ~is_seen & (kinds == WORD_TERM)))

    def _led_by(self, request: str, query: Vectors) -> Vectors:
        """However long its explanation is, a request has most of the query's length."""
        is_requested = np.isin(query.terms, vectorise(tokenise_texts([request])).terms)
        weights = query.values * self.background.idfs(query.terms)
        requested, others = np.linalg.norm(weights[is_requested]), np.linalg.norm(weights[~is_requested])
        if not 0 < requested < 2 * others:
            return query
        values = np.where(is_requested, query.values, query.values * requested / others / 2)
        return query._replace(values=values.astype(np.float32))

    def _as_intended(self, scoring: Scoring, intent: Intent, unwanted: list[Concept]) -> Scoring:
        """Add what the author has said outright: keywords, required names, and what may not count in favour."""
        kept = ~np.isin(scoring.terms, intent.barred) | (scoring.weights < 0)
        concepts = scoring.concepts or finding.unweighted([], self.background)
        listed = (*concepts.listed, *unwanted)
        concepts = replace(concepts, listed=listed, requires_name=any(one.kind == "name" for one in listed))
        return replace(
            scoring,
            terms=scoring.terms[kept],
            weights=scoring.weights[kept],
            concepts=concepts if listed else UNSET,
            keywords=Keywords(intent.keywords, KEYWORD_FLOOR) if intent.keywords else UNSET,
        )

    def _telling(self, tokens: Tokens, vectors: Vectors, language: str | None) -> Vectors:
        """Discount the common words of a language that neither the stop words nor the background know."""
        is_known = language == self.background.language and len(self.background) >= parameters.IDF_PRIOR_DOCUMENTS
        if language == ENGLISH or is_known:
            return vectors
        return vectors._replace(values=(vectors.values * telling_shares(tokens, vectors)).astype(np.float32))
