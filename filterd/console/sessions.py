"""Browsers' sessions. Nothing is stored of one until it is ended, and then only until it would have expired."""

import secrets
import time
from typing import NamedTuple

from filterd.console.caches.mirror import StateMirror
from filterd.console.link import KafkaLink

SESSION_SECONDS = 14 * 86400

_KIND = "ended_session"


class Session(NamedTuple):
    expiry: int  # in epoch seconds
    id: str
    token_hash: str = ""  # of the named token that began it; empty for the console's token

    @classmethod
    def new(cls, token_hash: str) -> "Session":
        return cls(int(time.time()) + SESSION_SECONDS, secrets.token_hex(12), token_hash)


class EndedSessions:
    def __init__(self, mirror: StateMirror, link: KafkaLink) -> None:
        self._mirror, self._link = mirror, link

    def __contains__(self, session: Session) -> bool:
        with self._mirror.state() as state:
            return session.id in state.records[_KIND]

    def add(self, session: Session) -> None:
        now = time.time()
        with self._mirror.state() as state:
            expired = [session_id for session_id, expiry in state.records[_KIND].items() if int(expiry) < now]
        self._link.store_records(_KIND, {session.id: b"%d" % session.expiry} | dict.fromkeys(expired))
