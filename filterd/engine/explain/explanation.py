"""Why a document did or did not match a profile."""

import numpy as np
from msgspec import UNSET, Struct
from msgspec.structs import replace

from filterd.core.records import Document, Why
from filterd.engine.engine import Engine
from filterd.engine.explain.highlights import Highlight, TermFinder, as_spans, highlight, phrase_spans
from filterd.model.methods import METHODS
from filterd.model.schema import Scoring
from filterd.phrases.pairs import PRESETS
from filterd.profiles.profile import Method
from filterd.rules.ruleset import RuleSet
from filterd.signals.scorer import Scorer
from filterd.signals.terms.vectors import weights_of
from filterd.signals.watch_lists import WatchMatcher
from filterd.text.places import MOST_HIGHLIGHTS
from filterd.text.tokens import tokenise

TERMS_EACH_WAY = 8


class RuleVerdict(Struct):
    text: str
    holds: bool


class TermShare(Struct):
    """What a word, with its other forms in the document, or a pair of words adds to the margin."""

    text: str
    share: float


class Explanation(Struct):
    """`shares` add up to `margin`, which gives `score`. A plain alert has no shares."""

    profile: str
    doc_id: str
    title: str
    matched: bool
    reason: str
    method: Method
    score: float
    threshold: float
    rule: RuleVerdict | None
    always: RuleVerdict | None
    margin: float | None = None
    shares: dict[str, float] = {}
    terms: list[TermShare] = []
    phrases: list[str] = []
    prototype: str | None = None
    entities: list[str] | None = None  # of the watch list, if there is one
    highlights: list[Highlight] = []
    text: str = ""  # as it was matched, without markup; the highlights point into it


class Explainer:
    """Explains one profile as the engine has it now. The verdict is the engine's own."""

    def __init__(self, engine: Engine, profile: str) -> None:
        self._engine = engine
        self._profile = engine.profile(profile)
        self._scorer = Scorer([self._profile], self._profile.method)
        self._without_keywords = None
        if self._profile.scoring and self._profile.scoring.keywords:
            plain = replace(self._profile, scoring=replace(self._profile.scoring, keywords=UNSET))
            self._without_keywords = Scorer([plain], plain.method)
        self._watch = WatchMatcher([self._profile]) if self._profile.watched else None
        settings = self._profile.settings
        self._rule_texts = {key: text for key, text in (("rule", settings.rule), ("always", settings.always)) if text}
        self._rules = RuleSet(list(self._rule_texts.values()))

    def explain(self, document: Document) -> Explanation:
        # Each stage reads the document anew, and lets go of its tokens, which for a long one are most of the memory.
        profile = self._profile
        found = [
            match for one in self._engine.match([document]) for match in one.matches if match.profile == profile.name
        ]
        holding = self._rules.matches([document], tokenise([document]))[1].tolist()
        verdicts = {key: RuleVerdict(text, at in holding) for at, (key, text) in enumerate(self._rule_texts.items())}
        explanation = Explanation(
            profile.name,
            document.id,
            document.title,
            matched=bool(found),
            reason="",
            method=profile.method,
            score=float(bool(found)),
            threshold=profile.threshold,
            rule=verdicts.get("rule"),
            always=verdicts.get("always"),
            text=document.text,
        )
        spans = [] if profile.scoring is None else self._add_scores(explanation, document, profile.scoring)
        if self._watch:
            spans += self._add_entities(explanation, document, self._watch)
        spans += [
            (key, *span)
            for at, key in enumerate(verdicts)
            if at in holding
            for span in self._rules.highlights(document, at)
        ]
        explanation.highlights = highlight(document, spans)
        is_paused = not profile.settings.enabled
        explanation.reason = (
            "the profile is paused" if is_paused else _reason(explanation, self._has_negated_keyword(document))
        )
        return explanation

    def _add_entities(
        self, explanation: Explanation, document: Document, watch: WatchMatcher
    ) -> list[tuple[str, str, int, int]]:
        tokens = tokenise([document])
        sightings = watch.find(tokens)
        explanation.entities = (
            watch.names(sightings, np.zeros(1, np.int64)).decoded()[0] if len(sightings.scores) else []
        )
        if explanation.margin is None and not (explanation.always and explanation.always.holds):
            explanation.score = round(float(sightings.scores.sum()), 6)
        return [("watch", *span) for span in as_spans(tokens, watch.stretches(tokens, MOST_HIGHLIGHTS))]

    def _has_negated_keyword(self, document: Document) -> bool:
        keywords = self._scorer.keywords
        return keywords is not None and bool(keywords.find(tokenise([document])).negated.any())

    def _add_scores(
        self, explanation: Explanation, document: Document, scoring: Scoring
    ) -> list[tuple[str, str, int, int]]:
        """Fill in the signals. Return the spans of the words and phrases that speak for the profile."""
        scorer, batch = self._scorer, self._engine.batch([document])
        scored = scorer.score(batch, np.array([-np.inf]), explainable=True)
        why = scorer.explain(batch, scored).encoded().decoded(Why)[0]
        pair = scored.documents, scored.profiles
        others = {name: float(share[0]) for name, share in scorer.shares(batch, pair).items()}
        margin = float(scored.margins[0])
        if self._without_keywords is not None:
            others["keywords"] = margin - float(self._without_keywords.score(batch, np.array([-np.inf])).margins[0])
        shares = {"bias": scoring.bias, "terms": margin - scoring.bias - sum(others.values()), **others}
        explanation.margin = round(margin, 6)
        explanation.shares = {name: round(share, 6) + 0.0 for name, share in shares.items()}
        explanation.score = float(scorer.to_scores(scored.margins).round(6)[0])
        explanation.phrases, explanation.prototype = why.phrases, why.prototype

        vectors = scorer.vectors_of(batch)
        known = np.arange(len(vectors.terms))
        length = np.sqrt(vectors.squared_norms[0] + scoring.pivot or 1)
        gains = vectors.values[known] * weights_of(vectors.terms[known], scoring.terms, scoring.weights) / length
        finder = TermFinder(batch, stemmed=not scorer.traits.tf_idf)
        ranked = sorted(finder.weighted(vectors, known, gains), key=lambda term: -term.gain)
        helping = [term for term in ranked[:TERMS_EACH_WAY] if term.gain > 0]
        hurting = [term for term in ranked[-TERMS_EACH_WAY:] if term.gain < 0]
        explanation.terms = [TermShare(finder.text(term), round(term.gain, 6)) for term in helping + hurting]

        reach = PRESETS[self._profile.settings.phrase_matching].max_distance
        shown = [np.frombuffer(phrase.words, "<u8") for phrase in scoring.phrases if phrase.text in why.phrases]
        mentions = (
            as_spans(batch.tokens, scorer.keywords.stretches(batch.tokens, MOST_HIGHLIGHTS)) if scorer.keywords else []
        )
        return [
            *(("keywords", *span) for span in mentions),
            *(("terms", *span) for span in finder.spans(helping)),
            *(("phrases", *span) for span in phrase_spans(batch, shown, reach)),
        ]


def _reason(explanation: Explanation, has_negated_keyword: bool) -> str:
    rule, always = explanation.rule, explanation.always
    if rule is not None and not rule.holds:
        return "the rule does not hold"
    if explanation.entities is not None and not (always is not None and always.holds):
        if not explanation.entities:
            return "the document has no name from the watch list"
        if explanation.margin is None:
            return "it has a name from the watch list" + ("" if explanation.matched else ", but not prominently enough")
    if explanation.margin is None:
        return "the rule holds" if explanation.matched else "`always` does not hold"
    if explanation.score >= explanation.threshold:
        return "the score reaches the threshold" if explanation.matched else "another profile has a nearer prototype"
    if always is not None and always.holds:
        return "`always` holds, so the score does not matter"
    if has_negated_keyword:
        return "the document has a negated keyword"
    if explanation.shares.get("keywords", 0):
        return "the score is below the threshold, and no keyword is prominent and undisputed"
    if METHODS[explanation.method].calibrated and not explanation.terms:
        return "the document has none of the profile's words"
    return "the score is below the threshold"
