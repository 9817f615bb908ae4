"""Learned weights in the log: which of them a reader takes, and which profiles still need some learned or stored.

A record's key says how far its writer had read the log. So compaction cannot let a stale writer replace newer weights,
and readers can tell the newer of two, even when more judgements have come since.
"""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from filterd.core.errors import BadRecord
from filterd.engine.catalogue import ProfileCatalogue
from filterd.engine.weights import LearningInputs, Weights
from filterd.kafka.structs import Record
from filterd.learning.sources import digest_of
from filterd.model.arrays import decoder_of
from filterd.service import wire

_KEY_START = b"weights:"
_RETIRED_KEY_START = b"lesson:"  # an earlier learner's weights, which are only deleted
KEY_STARTS = (_KEY_START, _RETIRED_KEY_START)

_SECONDS_OF_PATIENCE = 10.0


class WeightsLabel(NamedTuple):
    """What a key says that its weights were learned from."""

    offset: int  # the judgements before this one
    basis: str  # that of LearningInputs, with the judgements that the model file has for the profile
    judgements: str


NO_LABEL = WeightsLabel(-1, "", "")
_key_decoder = msgspec.json.Decoder(tuple[str, WeightsLabel])
_value_decoder = decoder_of(wire.StoredWeights)


def weights_key(name: str, label: WeightsLabel) -> bytes:
    return _KEY_START + msgspec.json.encode((name, label))


class WeightsLog:
    """Gives a catalogue the weights that fit it. It is told of every change, and then `review` brings it up to date."""

    def __init__(self, catalogue: ProfileCatalogue) -> None:
        self.awaited: dict[str, float] = {}  # profiles whose weights here lag their judgements, and since when
        self.unstored: set[str] = set()  # profiles for which the log has not just the weights that fit
        self._catalogue = catalogue
        self._labels: dict[str, dict[bytes, WeightsLabel]] = defaultdict(dict)  # of the records that the log holds
        self._learned_to: dict[str, int] = {}  # the catalogue's weights cover the judgements before these offsets
        self._unlearned: dict[str, list[int]] = defaultdict(list)  # the offsets of the judgements after that
        self._changed = set(catalogue.model.judgements)
        self._filed: dict[str, str] = {}
        self._last_taken_at = 0.0

    def note_changes(self, names: Iterable[str]) -> None:
        self._changed.update(names)

    def note_judgement(self, name: str, offset: int) -> None:
        self._changed.add(name)
        self._unlearned[name].append(offset)

    def add(self, record: Record) -> None:
        """Raise BadRecord if it is damaged. Another learner's weights are not even decoded."""
        key = record.key or b""
        name, label = parse_key(key)
        self._changed.add(name)
        if record.value is None:
            self._labels[name].pop(key, None)
            return
        # An offset beyond the record's own is from a log that this one was copied from.
        self._labels[name][key] = label = label._replace(offset=min(label.offset, record.offset))
        if (inputs := self._catalogue.learning_inputs(name)) is None or label.basis != self._basis(name, inputs):
            return
        is_newer = label.offset > self.learned_to(name) or label.judgements == inputs.judgements
        if not is_newer or self._catalogue.has_learned(name):
            return
        if scoring := wire.unpack(record.value, _value_decoder).scoring:
            self._catalogue.load_weights(name, Weights(inputs._replace(judgements=label.judgements), scoring))
            self._learned_to[name], self._last_taken_at = label.offset, time.monotonic()

    def review(self, offset: int) -> int:
        """The log has been applied up to `offset`. Return how many more of its judgements the weights now cover."""
        covered = 0
        for name in self._changed:
            if self._catalogue.has_learned(name):
                self._learned_to[name] = offset
                self.awaited.pop(name, None)
            else:
                self.awaited.setdefault(name, time.monotonic())
            if unlearned := self._unlearned.get(name):
                count = bisect_left(unlearned, self.learned_to(name))
                del unlearned[:count]
                covered += count
            if any(self.changes_due(name, offset)):
                self.unstored.add(name)
            else:
                self.unstored.discard(name)
        self._changed.clear()
        return covered

    def learned_to(self, name: str) -> int:
        return self._learned_to.get(name, -1)

    def changes_due(self, name: str, offset: int) -> tuple[bytes | None, list[bytes]]:
        """Return the key under which the log needs a profile's weights, if it does, and the keys to delete."""
        labels, inputs = self._labels.get(name, {}), self._catalogue.learning_inputs(name)
        if inputs is None:
            return None, list(labels)
        wanted = WeightsLabel(offset, self._basis(name, inputs), inputs.judgements)
        newest = max(labels, key=labels.__getitem__, default=None)
        if newest and labels[newest]._replace(offset=offset) == wanted:
            return None, [key for key in labels if key != newest]
        return weights_key(name, wanted), list(labels)

    def will_not_come(self, name: str) -> bool:
        """Tell whether awaited weights are stored in no form that fits here, or whoever should store them is silent."""
        newest = max(self._labels.get(name, {}).values(), default=NO_LABEL)
        silence = time.monotonic() - max(self.awaited[name], self._last_taken_at)
        return newest.offset > self.learned_to(name) or silence > _SECONDS_OF_PATIENCE

    def set_aside(self, name: str) -> None:
        """Call for no more work on a profile until it next changes."""
        self.awaited.pop(name, None)
        self.unstored.discard(name)

    def _basis(self, name: str, inputs: LearningInputs) -> str:
        if name not in self._filed:
            self._filed[name] = digest_of(self._catalogue.model.judgements.get(name, []))
        return digest_of((inputs.basis, self._filed[name]))


def parse_key(key: bytes) -> tuple[str, WeightsLabel]:
    if key.startswith(_RETIRED_KEY_START):
        return key.removeprefix(_RETIRED_KEY_START).decode(errors="replace"), NO_LABEL
    try:
        return _key_decoder.decode(key.removeprefix(_KEY_START))
    except (msgspec.DecodeError, ValueError):
        raise BadRecord(wire.DAMAGED) from None
