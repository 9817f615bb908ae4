"""What verdicts do to the promise of a prominent keyword.

One wrong story with "gold" in its title should stop the stories like it, and not every such headline. So the doubts are
a small classifier of their own, learned from the judged documents that it would deliver.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import strongest
from filterd.learning.feedback import parameters
from filterd.learning.feedback.memorising import moved, shifts_to_agree
from filterd.learning.solvers import matrix
from filterd.learning.solvers.logistic import most_probable_changes, with_margin_variance
from filterd.model.schema import Keywords, Scoring, TrainedProfile
from filterd.signals.keywords import KeywordMatcher
from filterd.signals.scorer import margins_of
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise_texts


def with_doubts(
    profile: TrainedProfile, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    """Learn the doubts afresh. Each document that the keyword is prominent in ends up on its verdict's side."""
    scoring = profile.scoring or Scoring()
    if not scoring.keywords:
        return scoring
    keywords = Keywords(scoring.keywords.listed, scoring.keywords.floor)
    scoring = replace(scoring, keywords=keywords)
    batch = background.batch.like([judgement.document for judgement in judgements])
    mentions = KeywordMatcher([scoring]).find(batch.tokens)
    places = mentions.documents[mentions.prominent]
    relevant = np.array([judgements[place].relevant for place in places], np.bool_)
    if relevant.all():
        return scoring

    vectors, margins = matrix.take(batch.vectors, places), margins_of(replace(profile, scoring=scoring), batch)[places]
    vocabulary, rows = matrix.own_rows(vectors, scoring.pivot)
    # The keywords themselves are in every one of these documents, so they are not what is wrong with one.
    own = vectorise(tokenise_texts(form for keyword in keywords.listed for form in keyword.forms)).terms
    variances = background.idfs(vocabulary.terms) ** 2 * ~np.isin(vocabulary.terms, own)
    variances = with_margin_variance(rows, variances, parameters.DOUBT_VARIANCE)
    changes, bias = most_probable_changes(
        rows,
        margins + parameters.DOUBT_CLEARANCE * ~relevant,
        relevant,
        weights[places],
        variances,
        parameters.FLOOR_VARIANCE,
        parameters.PASSES,
    )
    kept = strongest(vocabulary.terms, np.abs(changes) * np.sqrt(vocabulary.counts), parameters.NEW_TERMS)
    sparse = np.zeros(len(changes))
    sparse[kept] = changes[kept]

    shifts = shifts_to_agree(profile, margins + bias + matrix.times(rows, sparse), relevant, vectors)
    stored = vocabulary.terms[kept].astype("<u8").tobytes(), changes[kept].astype("<f4").tobytes()
    doubts = moved(
        *stored, scoring.pivot, vectors, shifts * (weights[places] > parameters.MEMORISED_WEIGHT), background
    )
    return replace(scoring, keywords=Keywords(keywords.listed, keywords.floor, bias, *doubts))
