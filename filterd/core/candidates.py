"""Matches as columns, from the engine through routing to the bytes that are written. Objects are made on demand."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from xxhash import xxh3_128_digest

from filterd.core.columns import Column, Field, Texts, spliced
from filterd.core.kernel import Array
from filterd.core.origins import FIELDS, Origins
from filterd.core.records import Candidate, Match, Snippet, Why

ID = np.dtype("V16")


class Candidates(Struct, gc=False):
    """The matches of some documents. Those of one document stand together, and every document has some."""

    model: str

    # By document:
    positions: Array  # in its batch
    origins: Origins
    fingerprints: Array  # ID, of its id and text: equal for a repeat
    sketches: Array  # raw bytes, of its words: close for a near-duplicate

    # By match:
    owners: Array  # its document's number here
    ids: Array  # ID: its document's fingerprint, XORed with a hash of its profile's name
    profiles: Array  # of names
    scores: Array
    whys: Texts
    snippets: Array | None = None
    duplicate_of: Array | None = None  # a document's id or None; routing sets it
    updates: Array | None = None  # a match's id or None; likewise

    def __len__(self) -> int:
        return len(self.owners)

    def bounds(self) -> Array:
        """Return where each document's matches start, and where the last one's end."""
        return self.owners.searchsorted(np.arange(len(self.origins) + 1))

    def profile_codes(self) -> Array:
        """Return a hash of each match's profile."""
        codes: Array = self.ids.view(np.uint64)[::2] ^ self.fingerprints.view(np.uint64)[::2][self.owners]
        return codes

    def ids_under(self, rows: Array, fingerprints: Array) -> Array:
        """Return, as text, the ids that these matches' profiles give to documents with other fingerprints."""
        own = self.ids[rows].view(np.uint64) ^ self.fingerprints[self.owners[rows]].view(np.uint64)
        return objects((own ^ fingerprints.view(np.uint64)).tobytes().hex(" ", ID.itemsize).split())

    def take(self, rows: Array) -> "Candidates":
        """Return these matches, among which those of one document must stand together."""
        documents, owners = runs_of(self.owners[rows])
        return Candidates(
            self.model,
            self.positions[documents],
            self.origins.take(documents),
            self.fingerprints[documents],
            self.sketches[documents],
            owners,
            self.ids[rows],
            self.profiles[rows],
            self.scores[rows],
            self.whys.take(rows),
            *(None if own is None else own[rows] for own in (self.snippets, self.duplicate_of, self.updates)),
        )

    def id_lines(self) -> str:
        return self.ids.tobytes().hex("\n", ID.itemsize) + "\n" * bool(len(self))

    def id_texts(self) -> Texts:
        starts = np.arange(len(self)) * (2 * ID.itemsize + 1)
        return Texts(np.frombuffer(self.id_lines().encode(), np.uint8), starts, starts + 2 * ID.itemsize)

    def matches(self) -> list[Match]:
        if not len(self):
            return []
        origins = map(astuple, map(self.origins.objects().__getitem__, self.owners.tolist()))
        doc_ids, timestamps, titles, sources, metas, documents = zip(*origins, strict=True)
        ids, scores, whys = self.id_lines().split(), self.scores.tolist(), self.whys.decoded(Why)
        optional = self.duplicate_of, self.snippets, self.updates
        duplicate_of, snippets, updates = (repeat(None) if own is None else own for own in optional)
        columns = ids, self.profiles, doc_ids, scores, timestamps, titles, whys, repeat(self.model), sources, metas
        return list(map(Match, *columns, duplicate_of, snippets, documents, updates))

    def by_document(self, first_position: int = 0) -> list[Candidate]:
        matches = self.matches()
        own = [matches[start:end] for start, end in pairwise(self.bounds().tolist())]
        return list(map(Candidate, (self.positions + first_position).tolist(), own))

    def json_texts(self) -> Texts:
        """Return what msgspec would write for `matches`, one a line."""
        return spliced(self._fields(self.origins.texts()), len(self)) if len(self) else Texts.of([])

    def json_blocks(self, size: int) -> Iterator[memoryview]:
        """Yield those lines in blocks that repeat about `size` bytes of the documents, or have one match."""
        if not len(self):
            return
        fields, step = self._fields(self.origins.texts()), max(size // int(self.origins.sizes().max()), 1)
        for start in range(0, len(self), step):
            some = fields if step >= len(self) else [_cut(field, start, start + step) for field in fields]
            yield spliced(some, min(step, len(self) - start)).text.data

    def _fields(self, shared: Texts) -> list[Field]:
        firsts = Column.of(shared, self.owners * FIELDS).rows
        doc_id, timestamp, title, source, meta = (Column(shared, firsts + np.int32(place)) for place in range(5))
        own = np.arange(len(self), dtype=np.int32).reshape(-1, 1)
        fields = [
            Field(b'{"id":"', Column(self.id_texts(), own)),
            Field(b'","profile":', Column(Texts.of(self.profiles.tolist()), own)),
            Field(b',"doc_id":', doc_id),
            Field(b',"score":', Column(Texts.of(self.scores.tolist()), own)),
            Field(b',"timestamp":', timestamp),
            Field(b',"title":', title),
            Field(b',"why":', Column(self.whys, own)),
            Field(b',"model":%b,"source":' % msgspec.json.encode(self.model), source),
            Field(b',"meta":', meta),
        ]
        fields += _optional(b',"duplicate_of":', self.duplicate_of) + _optional(b',"snippet":', self.snippets)
        if (has_document := shared.text[shared.starts[FIELDS - 1 :: FIELDS]] == ord("{")).any():
            rows = np.where(has_document[self.owners, None], firsts + np.int32(5), np.int32(-1))
            fields.append(Field(b',"document":', Column(shared, rows)))
        fields += _optional(b',"updates":', self.updates)
        return [*fields[:-1], fields[-1]._replace(closing=b"}\n", absent=b"}\n")]


def profile_digests(names: Iterable[str]) -> Array:
    """Return what each profile adds to its matches' ids, as a row of two numbers."""
    return np.frombuffer(bytearray().join(xxh3_128_digest(name.encode()) for name in names), np.uint64).reshape(-1, 2)


def runs_of(numbers: Array) -> tuple[Array, Array]:
    """Return the value of each run of equal numbers, and each number's run.

    >>> runs_of(np.array([7, 7, 2]))
    (array([7, 2]), array([0, 0, 1]))
    """
    is_first = np.ones(len(numbers), np.bool_)
    np.not_equal(numbers[1:], numbers[:-1], out=is_first[1:])
    return numbers[is_first], is_first.cumsum() - 1


def objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _optional(key: bytes, values: Array | None) -> list[Field]:
    """Return a field that the records have where their value is not None, or no field if there are no values."""
    if values is None:
        return []
    places = np.not_equal(values, None).nonzero()[0]  # type: ignore[call-overload]
    return [Field(key, Column.of(Texts.of(values[places].tolist())).spread(places, len(values)))]


def _cut(field: Field, start: int, end: int) -> Field:
    return field._replace(column=Column(field.column.values, field.column.rows[start:end]))


_NONE, _NO_IDS = np.empty(0, np.int64), np.empty(0, ID)
NO_CANDIDATES = Candidates(
    "", _NONE, Origins.of([]), _NO_IDS, _NO_IDS, _NONE, _NO_IDS, objects([]), np.empty(0), Texts.of([])
)


class PackedCandidates(Struct, gc=False, array_like=True):
    """Candidates that are not yet routed, as plain data for another process. Arrays are little-endian."""

    model: str
    positions: bytes  # uint32
    origins: bytes  # JSON Lines
    fingerprints: bytes
    sketches: bytes
    counts: bytes  # uint32: each document's number of matches
    ids: bytes
    profiles: list[str]
    scores: bytes  # float64
    whys: bytes  # JSON Lines
    snippets: list[Snippet | None] | None

    @classmethod
    def of(cls, candidates: Candidates) -> "PackedCandidates":
        return cls(
            candidates.model,
            candidates.positions.astype("<u4").tobytes(),
            candidates.origins.packed(),
            candidates.fingerprints.tobytes(),
            candidates.sketches.tobytes(),
            np.bincount(candidates.owners).astype("<u4").tobytes(),
            candidates.ids.tobytes(),
            candidates.profiles.tolist(),
            candidates.scores.astype("<f8").tobytes(),
            candidates.whys.packed().text.tobytes(),
            None if candidates.snippets is None else candidates.snippets.tolist(),
        )

    def unpacked(self) -> Candidates:
        """Raise ValueError if the columns do not fit together, as kernels check no bounds."""
        positions, counts = (np.frombuffer(own, "<u4").astype(np.int64) for own in (self.positions, self.counts))
        if not len(counts):
            return NO_CANDIDATES
        origins, fingerprints = Origins.of_lines(self.origins), np.frombuffer(self.fingerprints, ID)
        sketches = np.frombuffer(self.sketches, f"V{len(self.sketches) // len(counts)}")
        ids, scores, whys = np.frombuffer(self.ids, ID), np.frombuffer(self.scores, "<f8"), Texts.of_lines(self.whys)
        by_document = {len(positions), len(counts), len(origins), len(fingerprints), len(sketches)}
        by_match = {counts.sum(), whys.size, len(ids), len(self.profiles), len(scores), len(self.snippets or ids)}
        if len(by_document) > 1 or len(by_match) > 1 or not counts.all():
            raise ValueError("columns that do not fit together")
        owners, profiles = np.arange(len(counts)).repeat(counts), objects(self.profiles)
        snippets = objects(self.snippets) if self.snippets else None
        return Candidates(
            self.model, positions, origins, fingerprints, sketches, owners, ids, profiles, scores, whys, snippets
        )
