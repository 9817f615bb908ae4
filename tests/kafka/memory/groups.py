"""The coordinator of a consumer group, by Kafka's classic protocol: all members join, and their leader assigns."""

import asyncio
import uuid
from dataclasses import dataclass
from enum import Enum, auto

from kafka import errors

_LONGEST_COMMIT_METADATA = 4096


class _State(Enum):
    JOINING = auto()  # until every member has joined again, or has run out of time
    ASSIGNING = auto()  # until the leader has sent the assignments
    STABLE = auto()


@dataclass
class _Member:
    subscription: bytes | None = None
    assignment: bytes = b""
    session_seconds: float = 0.0
    has_joined: bool = False  # during this rebalance
    expiry: asyncio.TimerHandle | None = None


class Group:
    """Its first member is its leader. The methods raise the errors that Kafka would answer with."""

    def __init__(self):
        self.commits = {}  # an offset and its metadata, by topic and partition
        self._members, self._generation, self._state = {}, 0, _State.STABLE
        self._enrolled, self._state_changed = set(), asyncio.Event()

    @property
    def member_ids(self):
        return list(self._members)

    def enrol(self):
        """Return an id with which a new member can join."""
        self._enrolled.add(member_id := str(uuid.uuid4()))
        return member_id

    async def join(self, member_id, subscription, session_seconds):
        """Return the generation and each member's subscription, once all have joined."""
        if member_id in self._enrolled:
            self._enrolled.remove(member_id)
            self._members[member_id] = _Member()
        member = self._member(member_id)
        is_leader = member_id == next(iter(self._members))
        needs_rebalance = subscription != member.subscription or (is_leader and self._state is _State.STABLE)
        member.subscription, member.session_seconds = subscription, session_seconds
        if needs_rebalance or self._state is _State.JOINING:
            member.has_joined, generation = True, self._generation
            self._rebalance()
            while self._generation == generation:
                await self._state_changed.wait()
        self._member(member_id)
        return self._generation, {key: one.subscription for key, one in self._members.items()}

    async def sync(self, member_id, generation, assignments):
        """Return the member's assignment, once the leader has sent them all."""
        self.heartbeat(member_id, generation)
        if self._state is _State.ASSIGNING and member_id == next(iter(self._members)):
            for key, member in self._members.items():
                member.assignment = assignments.get(key, b"")
            self._enter(_State.STABLE)
        if self._state is _State.ASSIGNING:
            await self._state_changed.wait()
        self.heartbeat(member_id, generation)
        return self._members[member_id].assignment

    def heartbeat(self, member_id, generation):
        self._hear_from(member_id, generation)
        if self._state is _State.JOINING:
            raise errors.RebalanceInProgressError

    def leave(self, member_id):
        self._member(member_id)
        del self._members[member_id]
        self._rebalance()

    def commit(self, member_id, generation, partition, offset, metadata):
        """Only the current generation may commit. While there are no members, so may a tool."""
        if self._members or generation >= 0:
            self._hear_from(member_id, generation)
            if self._state is _State.ASSIGNING:
                raise errors.RebalanceInProgressError
        if len(metadata) > _LONGEST_COMMIT_METADATA:
            raise errors.OffsetMetadataTooLargeError
        self.commits[partition] = offset, metadata

    def _member(self, member_id):
        if member_id not in self._members:
            raise errors.UnknownMemberIdError
        return self._members[member_id]

    def _hear_from(self, member_id, generation):
        self._member(member_id)
        if generation != self._generation:
            raise errors.IllegalGenerationError
        self._renew_session(member_id)

    def _renew_session(self, member_id):
        member = self._members[member_id]
        if member.expiry:
            member.expiry.cancel()
        member.expiry = asyncio.get_running_loop().call_later(member.session_seconds, self._expire, member_id)

    def _expire(self, member_id):
        """A member that waits for the others to join cannot send heartbeats, and stays."""
        if member_id in self._members and not self._members[member_id].has_joined:
            self.leave(member_id)

    def _rebalance(self):
        self._enter(_State.JOINING)
        if all(member.has_joined for member in self._members.values()):
            self._generation += 1
            for member_id, member in self._members.items():
                member.has_joined = False
                self._renew_session(member_id)
            self._enter(_State.ASSIGNING if self._members else _State.STABLE)

    def _enter(self, state):
        self._state = state
        self._state_changed.set()
        self._state_changed.clear()
