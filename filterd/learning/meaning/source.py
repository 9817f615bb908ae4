"""Where a training run's term vectors come from: the earlier model, an encoder, or the background's words."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.code_digest import code_digest
from filterd.core.kernel import Array
from filterd.core.progress import Progress
from filterd.core.records import Document
from filterd.learning.background import Background
from filterd.learning.meaning import parameters, term_vectors
from filterd.learning.meaning.encoder import STANDARD_ENCODER, STANDARD_REVISION, Encoder, EncoderUnavailable
from filterd.learning.sources import digest_of, texts_digest
from filterd.model.schema import TermVectors
from filterd.text.languages import ENGLISH

_STANDARD_IDENTITY = f"{STANDARD_ENCODER}@{STANDARD_REVISION}"

_log = logging.getLogger("filterd")


class EncodedQuery(NamedTuple):
    """What the encoder makes of an author's words."""

    point: Array  # among the term vectors, at length 1
    text: Array  # the encoder's own vector of the whole text
    words: dict[str, Array]  # and of each word or name alone


class Meaning:
    """`choice` is "auto", "none", or the name of an encoder, which must be there whether or not it is then needed."""

    def __init__(self, choice: str, background: Background, earlier: TermVectors | None, progress: Progress) -> None:
        self._choice, self._background, self._earlier, self._progress = choice, background, earlier, progress
        self._named = None if choice in ("auto", "none") else Encoder(choice)

    @cached_property
    def term_vectors(self) -> TermVectors:
        if len(self._background) < parameters.LEAST_DOCUMENTS:
            if self._named:
                _log.warning(
                    "the encoder is not used: it needs a background of %d documents", parameters.LEAST_DOCUMENTS
                )
            return TermVectors()
        identity = self._wanted_identity()
        if identity is not None and not self._is_at_hand(identity) and self._encoder is None:
            identity = None
        if self._earlier is not None and self._is_at_hand(identity):
            return self._earlier
        made = self._from_encoder() if identity else None
        return replace(made or term_vectors.from_words(self._background), inputs=self._inputs(identity))

    def encoded(self, text: str, words: Sequence[str]) -> EncodedQuery | None:
        """Return None unless the term vectors are the encoder's own, and it can read the text."""
        stored, documents = self.term_vectors, [Document("", text=text)]
        if stored.encoder is None or self._encoder is None or not self._encoder.knows(documents)[0]:
            return None
        if self._encoder.identity != stored.encoder:
            return None
        whole, *parts = self._encoder.encode([*documents, *(Document("", text=word) for word in words)])
        return EncodedQuery(term_vectors.point_of(whole, stored), whole, dict(zip(words, parts, strict=True)))

    def _wanted_identity(self) -> str | None:
        is_english = self._background.language == ENGLISH
        if self._named is None:
            return _STANDARD_IDENTITY if self._choice == "auto" and is_english else None
        if self._named.english_only and not is_english:
            _log.warning("the encoder is not used: it knows only English, and the background is in another language")
            return None
        return self._named.identity

    def _is_at_hand(self, identity: str | None) -> bool:
        return self._earlier is not None and self._earlier.inputs == self._inputs(identity)

    def _inputs(self, identity: str | None) -> str:
        return digest_of((code_digest(__name__), identity, self._background_digest))

    def _from_encoder(self) -> TermVectors | None:
        encoder, documents = self._encoder, self._background.documents
        assert encoder is not None
        places = np.flatnonzero(encoder.knows(documents))
        if len(places) < parameters.LEAST_KNOWN_SHARE * len(documents):
            _log.warning(
                "the encoder is not used: it can read only %d%% of the background", 100 * len(places) / len(documents)
            )
            return None
        encoded = encoder.encode([documents[place] for place in places.tolist()], self._progress)
        made = term_vectors.from_encoder(self._background, places, encoded, encoder.identity)
        words = self._background.recurring_words(parameters.MOST_WORDS)
        if not (made.size and words):
            return made
        return term_vectors.with_words(made, words, encoder.encode_words(words, self._progress))

    @cached_property
    def _background_digest(self) -> str:
        return texts_digest(self._background.documents)

    @cached_property
    def _encoder(self) -> Encoder | None:
        try:
            return self._named or Encoder(STANDARD_ENCODER)
        except EncoderUnavailable as error:
            if self._choice == "auto" and self._earlier is not None and self._earlier.encoder is not None:
                raise EncoderUnavailable(
                    f"{error}. The profiles were trained with an encoder, and would be worse without it; "
                    "try again when it can be had, or accept that with `--encoder none`"
                ) from error
            _log.warning("%s; training goes on with words alone", error)
            return None
