"""A batch of documents, and the views of it that signals read. Each view is computed once, if at all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.model.arrays import Weibull
from filterd.model.schema import IdfTable
from filterd.signals.terms.vectors import Vectors, vectorise, word_counts
from filterd.signals.visa.quantiser import quantise, quantiser_of
from filterd.signals.visa.slant import slant_vectors
from filterd.text.characters import FOLDING, Folding
from filterd.text.tokens import MAGNITUDE_BASE, Tokens, refolded, tokenise

_NO_IDF = IdfTable()
_QUANTISED_AT_ONCE = 1 << 18


class TokenisedBatch:
    """A signal that needs a view of its own computes it from `tokens` or `documents`."""

    def __init__(
        self, documents: Sequence[Document], weibull: Weibull, idf: IdfTable = _NO_IDF, folding: Folding = FOLDING
    ) -> None:
        self.documents = documents
        self.tokens = tokenise(documents, MAGNITUDE_BASE, folding)
        self.weibull = weibull
        self.idf = idf
        self.folding = folding

    def like(self, documents: Sequence[Document]) -> "TokenisedBatch":
        """Return other documents, encoded as these are."""
        return TokenisedBatch(documents, self.weibull, self.idf, self.folding)

    @cached_property
    def rule_tokens(self) -> Tokens:
        """Rules are stored as text, so they know spelling variants whatever the model's format."""
        return self.tokens if self.folding is FOLDING else refolded(self.tokens)

    @cached_property
    def vectors(self) -> Vectors:
        return vectorise(self.tokens)

    @cached_property
    def bins(self) -> Array:
        """The bins overwrite the tokens' magnitudes, which nothing else reads, and so take no memory of their own."""
        magnitudes, quantiser = self.tokens.magnitudes, quantiser_of(self.weibull)
        self.tokens = self.tokens._replace(magnitudes=magnitudes[:0])
        bins = magnitudes.view(np.uint16)[: len(magnitudes)]
        for start in range(0, len(bins), _QUANTISED_AT_ONCE):
            run = slice(start, start + _QUANTISED_AT_ONCE)
            bins[run] = quantise(quantiser, magnitudes[run])
        return bins

    @cached_property
    def slants(self) -> Array:
        return slant_vectors(self.tokens, self.bins)

    @cached_property
    def tf_idf(self) -> Vectors:
        """The thesis's word vectors. Its division by the largest count cancels out of a cosine."""
        counts = word_counts(self.tokens)
        known = self.idf.terms
        idfs = np.full(len(counts.terms), self.idf.unseen, np.float32)
        if len(known):
            places = np.searchsorted(known, counts.terms) % len(known)
            seen = known[places] == counts.terms
            idfs[seen] = self.idf.values[places[seen]]
        values = counts.values * idfs
        owners = np.repeat(np.arange(len(self.documents)), np.diff(counts.bounds))
        squared_norms = np.bincount(owners, values**2, minlength=len(self.documents))
        return counts._replace(values=values, squared_norms=squared_norms.astype(np.float32))
