"""Named tokens. The log keeps each under its hash, so every console knows it and none can tell it."""

import hashlib
import secrets
import threading
from datetime import UTC, datetime
from functools import lru_cache
from http import HTTPStatus

import msgspec
from msgspec.structs import replace

from filterd.console.caches.mirror import StateMirror
from filterd.console.link import KafkaLink
from filterd.console.people import ADMIN, Person, name_key
from filterd.console.problems import Fault, Problem, not_found
from filterd.core.limits import quote

TOKEN_START = "filterd_"  # by which a scanner of leaked secrets can know one

_KIND = "token"


class StoredToken(msgspec.Struct, frozen=True):
    """A revoked one stays until its name is given again, so that the name does not pass for an unlisted person's."""

    person: Person
    by: str
    at: datetime
    is_revoked: bool = False


class Tokens:
    def __init__(self, mirror: StateMirror, link: KafkaLink) -> None:
        self._mirror, self._link = mirror, link
        self._writing = threading.Lock()  # from the check of a name until the change has been read back

    def holder(self, token_hash: str) -> Person | None:
        with self._mirror.state() as state:
            value = state.records[_KIND].get(token_hash)
        return None if value is None or _decoded(value).is_revoked else _decoded(value).person

    def in_force(self) -> list[StoredToken]:
        tokens = (token for token in self._by_hash().values() if not token.is_revoked)
        return sorted(tokens, key=lambda token: name_key(token.person.name))

    def named(self, name: str) -> dict[str, StoredToken]:
        """Return a name's tokens by their hashes. There are two only if two consoles gave the name at once."""
        key = name_key(name)
        return {digest: token for digest, token in self._by_hash().items() if name_key(token.person.name) == key}

    def issue(self, person: Person, by: str) -> tuple[str, StoredToken]:
        """Return the token itself, which is kept nowhere, and what is kept of it."""
        secret = TOKEN_START + secrets.token_urlsafe(32)
        stored = StoredToken(person, by, datetime.now(UTC).replace(microsecond=0))
        with self._writing:
            earlier = self.named(person.name)
            if name_key(person.name) == ADMIN.name or not all(token.is_revoked for token in earlier.values()):
                message = f"there is already a token {quote(person.name)}; choose another name"
                raise Problem(HTTPStatus.CONFLICT, message, [Fault("name", message)])
            self._link.store_records(_KIND, {hash_of(secret): msgspec.json.encode(stored)} | dict.fromkeys(earlier))
        return secret, stored

    def revoke(self, name: str) -> None:
        with self._writing:
            revoked = {
                digest: msgspec.json.encode(replace(token, is_revoked=True))
                for digest, token in self.named(name).items()
                if not token.is_revoked
            }
            if not revoked:
                raise not_found(f"there is no token {quote(name)}")
            self._link.store_records(_KIND, revoked)

    def _by_hash(self) -> dict[str, StoredToken]:
        with self._mirror.state() as state:
            values = dict(state.records[_KIND])
        return {digest: _decoded(value) for digest, value in values.items()}


def hash_of(token: str) -> str:
    """A token has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=1 << 14)
def _decoded(value: bytes) -> StoredToken:
    return msgspec.json.decode(value, type=StoredToken)
