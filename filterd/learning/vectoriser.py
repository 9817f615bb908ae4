"""The vectors of judged documents and examples, which are made once and then laid end to end."""

from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter

import numpy as np

from filterd.core.memo import Memo
from filterd.core.records import Document
from filterd.signals.terms.vectors import Vectors, vectorise
from filterd.text.characters import Folding
from filterd.text.tokens import tokenise

Content = tuple[str, str]
"""A document's title and text, which are all that its vector depends on."""

_Vector = tuple[bytes, bytes, bytes]  # its terms, their values, and its squared norm

_REMEMBERED_BYTES = 32 << 20  # some 6,000 abstracts


def contents_of(documents: Sequence[Document]) -> list[Content]:
    return list(map(attrgetter("title", "text"), documents))


class Vectoriser:
    def __init__(self, folding: Folding) -> None:
        self._folding = folding
        self._memo = Memo[Content, _Vector](_REMEMBERED_BYTES)

    def vectors(self, documents: Sequence[Document]) -> Vectors:
        """Return what `vectorise` does, but with 0 for the terms' tokens, as there are none to point to."""
        made = self._memo.get(contents_of(documents), self._made)
        terms, values, norms = zip((b"", b"", b""), *made, strict=True)
        bounds = np.fromiter(map(len, terms), np.int64, len(terms)).cumsum() // 8
        return Vectors(
            bounds,
            np.frombuffer(bytearray().join(terms), np.uint64),
            np.frombuffer(bytearray().join(values), np.float32),
            np.zeros(bounds[-1], np.uint32),
            np.frombuffer(bytearray().join(norms), np.float32),
        )

    def _made(self, contents: list[Content]) -> list[_Vector]:
        vectors = vectorise(tokenise([Document("", *content) for content in contents], folding=self._folding))
        return [
            (vectors.terms[start:end].tobytes(), vectors.values[start:end].tobytes(), norm.tobytes())
            for (start, end), norm in zip(pairwise(vectors.bounds.tolist()), vectors.squared_norms, strict=True)
        ]
