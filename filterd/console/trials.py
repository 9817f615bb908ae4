"""One profile, saved or a draft, tried on recent documents: what it catches, misses, has learned and would ask."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from filterd.console.caches.documents import Window
from filterd.core.records import Document, Snippet, Why
from filterd.documents.links import link_of
from filterd.engine.engine import Engine
from filterd.engine.explain.explanation import Explainer
from filterd.engine.snippets import passage
from filterd.engine.teaching import Teacher
from filterd.model.schema import Model
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, weights_of

if TYPE_CHECKING:
    from filterd.learning.feedback.learner import Learner

_FAINTEST = 0.005  # of the scores that are looked at
_QUESTION_CHARACTERS = 600
_MOST_EXPLAINED_CHARACTERS = 200_000
_READ_FOR_WORDS = 300  # documents


class Story(Struct):
    """A document as a list shows it."""

    doc_id: str
    title: str
    timestamp: datetime | None
    url: str | None
    score: float
    snippet: Snippet


class Trial:
    """`model` has the one profile, and `learner` is that of its background. One thread at a time may use it."""

    def __init__(self, model: Model, learner: "Learner", window: Window) -> None:
        (profile,) = model.profiles
        running = replace(profile, settings=replace(profile.settings, enabled=True))
        self.engine = Engine(replace(model, profiles=[running]))
        self.engine.learner = learner
        self.name, self.window = profile.name, window
        self.threshold = self.engine.threshold(self.name)
        self.explainer = Explainer(self.engine, self.name)

    def caught(self) -> list[Document]:
        """Return the recent documents that it would deliver, best first."""
        return [document for _, document in self._ranked(self.threshold)]

    def scored(self) -> list[tuple[float, Document]]:
        """Return those with any score to speak of, likewise."""
        return self._ranked(min(_FAINTEST, self.threshold))

    def story(self, document: Document, length: int = 240) -> Story:
        opening = replace(document, text=document.text[:_MOST_EXPLAINED_CHARACTERS])
        explanation = self.explainer.explain(opening)
        spans = [(one.start, one.end) for one in explanation.highlights if one.field == "text"]
        snippet = passage(opening.text, spans, length)
        return Story(
            document.id, document.title[:300], document.timestamp, link_of(document.meta), explanation.score, snippet
        )

    def questions(self, count: int, skipped: Sequence[str] = ()) -> list[Document]:
        """Return the background documents whose verdicts would tell most."""
        model = self.engine.model
        if not (self.engine.profile(self.name).learns and model.background and model.format_version > 1):
            return []
        teacher = Teacher(self.engine, self.name)
        questions: list[Document] = []
        teacher.pass_over({*skipped, *(doc_id.rpartition("#")[0] for doc_id in skipped if "#" in doc_id)})
        while len(questions) < count and (question := teacher.question()) is not None:
            questions.append(question)
            teacher.answer(None)
        return questions

    def question_story(self, document: Document) -> Story:
        return self.story(document, _QUESTION_CHARACTERS)

    def learned_words(self, documents: Sequence[Document], count: int) -> tuple[list[str], list[str]]:
        """Return the words that most help and hurt the profile. Terms are hashes, so texts must spell them."""
        scoring = self.engine.profile(self.name).scoring
        if scoring is None or not scoring.terms:
            return [], []
        judged = [judgement.document for judgement in self.engine.judgements(self.name)][-_READ_FOR_WORDS:]
        openings = [Document("", one.title, one.text[:5000]) for one in (*documents[:_READ_FOR_WORDS], *judged)]
        batch = self.engine.batch(openings)
        vectors, tokens = batch.vectors, batch.tokens
        terms, places, frequencies = np.unique(vectors.terms, return_index=True, return_counts=True)
        gains = weights_of(terms, scoring.terms, scoring.weights) * np.sqrt(frequencies)
        totals: dict[str, float] = {}
        for at in np.argsort(-np.abs(gains))[: 20 * count]:
            first = int(vectors.tokens[places[at]])
            last = first + int(terms[at] & KIND_MASK == PAIR_TERM)
            word = " ".join(tokens.buffer[tokens.starts[first] : tokens.ends[last]].tobytes().decode().lower().split())
            totals[word] = totals.get(word, 0.0) + gains[at]
        ranked = sorted(totals, key=totals.__getitem__)
        helping = [word for word in ranked[::-1][:count] if totals[word] > 0]
        return helping, [word for word in ranked[:count] if totals[word] < 0]

    def _ranked(self, least: float) -> list[tuple[float, Document]]:
        hits = self.engine.rank(self.window.documents, np.array([least]))
        order = np.argsort(-hits.scores, kind="stable")
        return [(round(float(hits.scores[at]), 6), self.window.documents[hits.documents[at]]) for at in order]


def reasons_of(why: Why) -> list[str]:
    return list(dict.fromkeys(why.entities or [*why.phrases, *why.terms]))[:8]
