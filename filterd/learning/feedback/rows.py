"""Documents as the rows of a profile's regression. Each column is scaled by its prior standard deviation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.learning import tuned
from filterd.learning.background import Background
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers import matrix
from filterd.learning.vectoriser import contents_of
from filterd.model.arrays import encode
from filterd.model.schema import Concepts, Scoring, TrainedProfile
from filterd.signals.concepts import LEAST_COUNT, ConceptIndex, presences
from filterd.signals.scorer import Scorer
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise_texts

NO_CONCEPTS = Concepts((), 1, 0)

KEYWORD_DEVIATIONS = 2

USUAL_PRESENCE = 1 / 3
"""A concept's weight turns about this presence, which is that of a document that only just has it."""


class Rows(NamedTuple):
    margins: Array  # by the profile, though without its required names
    is_prominent: Array  # a keyword delivers it
    has: Array  # bool, by document and concept
    terms: Array
    term_deviations: Array
    concept_deviations: Array
    # The columns:
    words: matrix.Matrix
    meaning: Array
    concepts: Array


def rows_of(
    profile: TrainedProfile, documents: Sequence[Document], background: Background, space: SemanticSpace
) -> Rows:
    scoring = profile.scoring or Scoring()
    concepts = scoring.concepts or NO_CONCEPTS
    readings = _readings(profile, documents, background)
    margins, is_prominent, lengths, counts = readings[:, 0], readings[:, 1] > 0, readings[:, 2], readings[:, 3:]

    vocabulary, words = matrix.own_rows(background.vectors_of(documents), scoring.pivot)
    # Without term vectors, the words must also say what the meaning would.
    variance = tuned.WORD_VARIANCE + (0 if space.size else tuned.MEANING_VARIANCE)
    # A keyword's floor knows nothing of the rest of the document, so there the rest has more to say.
    deviations = np.sqrt(variance) * (KEYWORD_DEVIATIONS if scoring.keywords else 1) * background.idfs(vocabulary.terms)
    # The author's own words are in the right documents and the wrong ones alike.
    authors = matrix.numbers_in(vocabulary, _authors_terms(profile, background))
    deviations[authors[authors >= 0]] = 0
    words.values[:] *= deviations[words.columns]

    weights = np.abs([concept.weight for concept in concepts.listed])
    concept_deviations = np.sqrt(tuned.CONCEPT_VARIANCE * np.sqrt(weights / (weights.sum() or 1)))
    # A prominent keyword's floor does not depend on the concepts.
    by_prior = ~is_prominent[:, None]
    return Rows(
        margins,
        is_prominent,
        counts >= LEAST_COUNT,
        vocabulary.terms,
        deviations,
        concept_deviations,
        words,
        np.sqrt(tuned.MEANING_VARIANCE) * space.points_of(documents, scoring.pivot),
        by_prior * concept_deviations * (presences(concepts, counts, lengths) - USUAL_PRESENCE),
    )


def reading_digest(profile: TrainedProfile) -> bytes:
    """It is the same for profiles that give every document the same margin."""
    return xxh3_128_digest(encode((profile.scoring, profile.settings.phrase_matching)))


def _readings(profile: TrainedProfile, documents: Sequence[Document], background: Background) -> Array:
    """Return a row for each document: its margin, whether a keyword is prominent, its length, and its counts."""
    scoring = profile.scoring or Scoring()
    concepts = replace(scoring.concepts, requires_name=False) if scoring.concepts else None

    def read(keys: list[tuple[bytes, str, str]]) -> list[bytes]:
        batch = background.batch.like([Document("", title, text) for _, title, text in keys])
        unexplained = replace(scoring, concepts=concepts or UNSET, phrases=[])
        scored = Scorer([replace(profile, scoring=unexplained)], profile.method).score(batch, np.array([-np.inf]))
        is_prominent = np.zeros(len(keys))
        if scored.mentions is not None:
            is_prominent[scored.mentions.documents] = scored.mentions.prominent
        lengths, counts = np.diff(batch.tokens.bounds[::2]), ConceptIndex([concepts]).counts(batch.tokens)
        return [row.tobytes() for row in np.column_stack((scored.margins, is_prominent, lengths, counts))]

    digest = reading_digest(profile)
    remembered = background.readings.get([(digest, *content) for content in contents_of(documents)], read)
    return np.frombuffer(b"".join(remembered)).reshape(len(documents), -1)


def _authors_terms(profile: TrainedProfile, background: Background) -> Array:
    keywords = profile.scoring.keywords.listed if profile.scoring and profile.scoring.keywords else ()
    texts = (profile.settings.description, *(form for keyword in keywords for form in keyword.forms))
    terms: Array = background.memo.get_one(
        ("authors", *texts), lambda: vectorise(tokenise_texts(texts, background.batch.folding)).terms.copy()
    )
    return terms
