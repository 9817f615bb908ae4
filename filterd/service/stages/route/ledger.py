"""Comparing what one route partition has received with what the match stage says that it has read and forwarded."""

from collections.abc import Iterable

from msgspec import Struct

from filterd.service.wire import Position


class _Account(Struct, gc=False, array_like=True):
    """One input partition, as of its last reported position."""

    topic_id: str = ""
    offset: int = -1
    forwarded: int = 0
    received: int = 0  # since then
    has_gap: bool = False  # whether records have expired unread since then


class Ledger(Struct):
    accounts: dict[str, _Account] = {}  # by "topic:partition"
    has_had_gap: bool = False  # which also concerns the partitions that are not known yet
    rewind_id: str = ""  # the last that was acted on

    def receive(self, counts: Iterable[tuple[str, int, int]]) -> None:
        for topic, partition, count in counts:
            self._account(topic, partition).received += count

    def note_gap(self) -> None:
        self.has_had_gap = True
        for account in self.accounts.values():
            account.has_gap = True

    def is_rewound(self, position: Position) -> bool:
        """Tell whether the match stage has been set back, to read documents again."""
        account = self._account(position.topic, position.partition)
        is_back = position.is_fresh_start and position.topic_id == account.topic_id and position.offset < account.offset
        return is_back or position.rewind_id not in ("", self.rewind_id)

    def is_new_input(self, position: Position) -> bool:
        """Tell whether this is the first position ever, or the first in a topic that has been created anew."""
        if not position.is_fresh_start:
            return False
        account = self._account(position.topic, position.partition)
        if account.offset >= 0:
            return position.topic_id != account.topic_id
        return all(other.offset < 0 for other in self.accounts.values())

    def reached(self) -> dict[str, tuple[str, int]]:
        """Return each input partition's last reported offset, after its topic's id."""
        return {key: (one.topic_id, one.offset) for key, one in self.accounts.items() if one.offset >= 0}

    def settle(self, position: Position) -> int:
        """Return how many matches have been lost since the partition's last position.

        Only a gap can lose any. Without one, the counts differ merely by what is repeated after a crash.
        """
        account = self._account(position.topic, position.partition)
        missing = position.forwarded - account.forwarded - account.received
        self.accounts[_key(position.topic, position.partition)] = _Account(
            position.topic_id, position.offset, position.forwarded
        )
        return max(0, missing) if account.has_gap else 0

    def _account(self, topic: str, partition: int) -> _Account:
        return self.accounts.setdefault(_key(topic, partition), _Account(has_gap=self.has_had_gap))


def _key(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"
