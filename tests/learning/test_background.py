from collections import Counter

import numpy as np
import pytest

from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.background import Background
from filterd.learning.common_words import common_terms
from filterd.learning.evidence import idfs
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise
from tests.invented import stories

OTHERS = [*stories(3, seed=1), Document("empty"), Document("odd", "Last year", "Officials said so \ud800. 地铁开通。")]


@pytest.mark.parametrize("size", [0, 40])
def test_term_statistics_are_those_of_the_documents_even_for_terms_that_they_lack(size):
    background, terms = Background(stories(size), DEFAULT_WEIBULL), np.unique(vectorise(tokenise(OTHERS)).terms)
    counts = Counter(background.batch.vectors.terms.tolist())
    frequencies = np.array([counts[term] for term in terms.tolist()])
    assert background.frequencies(terms).tolist() == frequencies.tolist()

    imagined = parameters.IDF_PRIOR_DOCUMENTS * parameters.COMMON_WORD_SHARE * np.isin(terms, common_terms())
    scales = background.idfs(terms) / idfs(terms, frequencies + imagined, size + parameters.IDF_PRIOR_DOCUMENTS)
    assert scales == pytest.approx(np.full(len(terms), scales[0]))
    assert background.scores(terms, np.ones(len(terms))).sum() == pytest.approx(size * background.means(terms).sum())


def test_remembered_vectors_are_those_of_the_documents_together():
    background = Background([], DEFAULT_WEIBULL)
    for documents in ([], OTHERS[:2], OTHERS[::-1], OTHERS * 2):
        found, expected = background.vectors_of(documents), vectorise(tokenise(documents))
        assert all(map(np.array_equal, found._replace(tokens=expected.tokens), expected))
