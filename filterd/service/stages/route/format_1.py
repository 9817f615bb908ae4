"""Candidates as release 0.1.0 forwarded them, with a whole record for each match."""

from collections import Counter

import numpy as np
from msgspec import Struct

from filterd.core.candidates import ID, Candidates, PackedCandidates
from filterd.core.columns import objects
from filterd.core.origins import Origin, Origins
from filterd.core.records import Delivery, Match
from filterd.core.splicing import Texts
from filterd.service import wire
from filterd.text.sketches import SKETCH_SIZE


class _LegacyCandidate(Struct, gc=False, array_like=True):
    position: int
    fingerprint: bytes
    sketch: bytes
    matches: list[Match]


class LegacyForwarded(Struct, tag="Candidates", gc=False):
    clock: float
    deliveries: dict[str, Delivery]
    candidates: list[_LegacyCandidate]
    dates: list[float]
    arrivals: list[float]

    def migrated(self) -> wire.Forwarded:
        """Raise ValueError or LookupError if the record is damaged."""
        matches = [match for candidate in self.candidates for match in candidate.matches]
        firsts = [candidate.matches[0] for candidate in self.candidates]
        candidates = Candidates(
            matches[0].model,  # a record holds one step of one engine
            np.arange(len(firsts)),
            Origins.of(
                [Origin(one.doc_id, one.timestamp, one.title, one.source, one.meta, one.document) for one in firsts]
            ),
            np.array([candidate.fingerprint for candidate in self.candidates], ID),
            np.array([candidate.sketch for candidate in self.candidates], f"V{SKETCH_SIZE}"),  # padded with zeros
            np.arange(len(firsts)).repeat([len(candidate.matches) for candidate in self.candidates]),
            np.frombuffer(bytes.fromhex("".join(match.id for match in matches)), ID),
            objects([match.profile for match in matches]),
            np.array([match.score for match in matches]),
            Texts.of(match.why for match in matches),
        )
        dates, arrivals = (np.array(times, "<f8").tobytes() for times in (self.dates, self.arrivals))
        sources = Counter((str(match.source["topic"]), int(match.source["partition"])) for match in matches)
        counts = [(*source, count) for source, count in sources.items()]
        return wire.Forwarded(self.clock, self.deliveries, PackedCandidates.of(candidates), dates, arrivals, counts)
