"""Candidates as release 0.1.0 forwarded them, with a whole record for each match."""

import numpy as np
from msgspec import Struct

from filterd.core.candidates import ID, Candidates, Origin, PackedCandidates, objects
from filterd.core.columns import Texts
from filterd.core.records import Delivery, Match
from filterd.service import wire


class _Candidate(Struct, gc=False, array_like=True):
    position: int
    fingerprint: bytes
    sketch: bytes
    matches: list[Match]


class Forwarded(Struct, tag="Candidates", gc=False):
    clock: float
    deliveries: dict[str, Delivery]
    candidates: list[_Candidate]
    dates: list[float]
    arrivals: list[float]

    def migrated(self) -> wire.Forwarded:
        """Raise ValueError or IndexError if the record is damaged."""
        matches = [match for candidate in self.candidates for match in candidate.matches]
        firsts = [candidate.matches[0] for candidate in self.candidates]
        candidates = Candidates(
            matches[0].model,  # a record holds one step of one engine
            np.arange(len(firsts)),
            [Origin(one.doc_id, one.timestamp, one.title, one.source, one.meta, one.document) for one in firsts],
            [candidate.fingerprint for candidate in self.candidates],
            [candidate.sketch for candidate in self.candidates],
            np.arange(len(firsts)).repeat([len(candidate.matches) for candidate in self.candidates]),
            np.frombuffer(bytes.fromhex("".join(match.id for match in matches)), ID),
            objects([match.profile for match in matches]),
            np.array([match.score for match in matches]),
            Texts.of(match.why for match in matches),
            objects([match.snippet for match in matches]),
        )
        return wire.Forwarded(self.clock, self.deliveries, PackedCandidates.of(candidates), self.dates, self.arrivals)
