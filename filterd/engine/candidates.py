"""From hits to records. Fields are gathered by column, so that no Python code runs for each match."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from filterd.core.errors import FilterdError
from filterd.core.kernel import Array
from filterd.core.limits import quote
from filterd.core.options import INCLUDABLE
from filterd.core.records import Candidate, Document, Match
from filterd.documents.decoding import to_mapping
from filterd.documents.records.fields import check_passed_meta
from filterd.documents.records.paths import MISSING, look_up
from filterd.engine.matcher import Hits
from filterd.engine.snippets import SnippetMaker
from filterd.engine.steps import CHARACTERS_A_MATCH
from filterd.signals.batch import TokenisedBatch
from filterd.text.sketches import sketches

SCORE_DIGITS = 6

_DIGEST_BYTES = 16
_FEW_MATCHES = 4  # so many copies of a title cost less than its tokens do


class CandidateWriter:
    """A match's id is the hash of the profile's name, XORed with the hash of the document's id, title and text."""

    def __init__(self, names: Sequence[str], version: str, passed_meta: Sequence[str], include: Sequence[str]) -> None:
        if not set(include) <= set(INCLUDABLE):
            raise FilterdError(f"include must be a list of {' or '.join(map(repr, INCLUDABLE))}, not {quote(include)}")
        self._include = frozenset(include)
        self._names = np.array(names, object)
        self._name_digests = _digests_of(names)
        self._version = version
        self._passed_meta = tuple(passed_meta)
        check_passed_meta(self._passed_meta, {})

    def name_places(self, names: Mapping[int, str]) -> None:
        """Give places to other profiles, or add places. The arrays double when they are full."""
        if (size := max(names, default=-1) + 1) > len(self._names):
            self._names = np.resize(self._names, 2 * size)
            self._name_digests = np.resize(self._name_digests, (2 * size, self._name_digests.shape[1]))
        self._names[list(names)] = list(names.values())
        self._name_digests[list(names)] = _digests_of(names.values())

    def candidates(self, batch: TokenisedBatch, hits: Hits, origin: int) -> list[Candidate]:
        """Count positions from the batch's document `origin`."""
        is_first = np.diff(hits.documents, prepend=-1) > 0
        positions, owners = hits.documents[is_first], np.cumsum(is_first) - 1
        documents = list(map(batch.documents.__getitem__, positions.tolist()))
        content, offsets = batch.tokens.buffer.data, batch.tokens.offsets[::2]
        fingerprints = [
            xxh3_128_digest(xxh3_128_digest(content[start:end]) + document.id.encode())
            for document, start, end in zip(
                documents, offsets[positions].tolist(), offsets[positions + 1].tolist(), strict=True
            )
        ]
        ids = _as_numbers(fingerprints)[owners] ^ self._name_digests[hits.profiles]

        def column(by_document: Iterable[Any]) -> list[Any]:
            return np.fromiter(by_document, object, len(documents))[owners].tolist()  # type: ignore[no-any-return]

        matches = list(
            map(
                Match,
                ids.tobytes().hex(" ", _DIGEST_BYTES).split(" "),
                self._names[hits.profiles].tolist(),
                column(map(attrgetter("id"), documents)),
                hits.scores.round(SCORE_DIGITS).tolist(),
                column(map(attrgetter("timestamp"), documents)),
                column(map(attrgetter("title"), documents)),
                hits.whys,
                repeat(self._version),
                column(map(attrgetter("source"), documents)),
                column(self._passed_on(documents)),
            )
        )
        by_document = [
            matches[start:end] for start, end in pairwise([*np.flatnonzero(is_first).tolist(), len(matches)])
        ]
        if self._include:
            for document, own in zip(documents, by_document, strict=True):
                self._add_included(document, own)
        own_sketches = sketches(batch.tokens, positions)
        return list(map(Candidate, (positions - origin).tolist(), fingerprints, own_sketches, by_document))

    def costs(self, batch: TokenisedBatch, counts: Array) -> Array:
        """Weigh each document's number of matches by how much of the document every one of them repeats."""
        positions = np.flatnonzero(counts > _FEW_MATCHES)
        documents = list(map(batch.documents.__getitem__, positions.tolist()))
        repeated = [len(document.id) + len(document.title) for document in documents]
        for at, passed in enumerate(self._passed_on(documents)):
            repeated[at] += sum(len(str(value)) for value in passed.values())
        if "document" in self._include:
            for at, document in enumerate(documents):
                repeated[at] += len(document.html or document.text) + len(repr(document.meta))
        if max(repeated, default=0) < CHARACTERS_A_MATCH:  # as it nearly always is
            return counts
        costs = counts.copy()
        costs[positions] *= 1 + np.array(repeated) // CHARACTERS_A_MATCH
        return costs

    def _add_included(self, document: Document, matches: list[Match]) -> None:
        maker = SnippetMaker(document) if "snippet" in self._include else None
        record = to_mapping(document) if "document" in self._include else None
        for match in matches:
            match.snippet, match.document = maker.snippet(match.why) if maker else None, record

    def _passed_on(self, documents: Sequence[Document]) -> list[dict[str, Any]]:
        passed: list[dict[str, Any]] = [{} for _ in documents]
        for key in self._passed_meta:
            for own, document in zip(passed, documents, strict=True):
                if document.meta and (value := look_up(document.meta, key)) is not MISSING:
                    own[key] = value
        return passed


def _digests_of(names: Iterable[str]) -> Array:
    return _as_numbers([xxh3_128_digest(name.encode()) for name in names]).copy()


def _as_numbers(digests: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(digests), np.uint64).reshape(-1, _DIGEST_BYTES // 8)
