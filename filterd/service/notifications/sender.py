"""What a webhook and an Apprise service have in common."""

from pathlib import Path
from typing import NamedTuple, Protocol

from filterd.kafka.secrets import read_secret
from filterd.service.wire import Notification

# These are about one message, or say that no more are wanted. A 401 or a 404 can be mended, and then all should arrive.
_FINAL_STATUSES = (400, 410, 413, 415, 422)


class Failure(NamedTuple):
    reason: str  # in filterd's own words, since a library's or a server's could hold the URL
    is_final: bool = False
    retry_after: float | None = None  # seconds, if the destination asked for a pause

    @classmethod
    def of_status(cls, status: int, retry_after: float | None = None) -> "Failure":
        note = ", and redirects are not followed" if 300 <= status < 400 else ""
        return cls(f"it answered with status {status}{note}", status in _FINAL_STATUSES, retry_after)


class Sender(Protocol):
    """One thread uses it. It reads its files for each attempt, so that a secret can be replaced while it runs."""

    def check(self) -> None:
        """Raise FilterdError if the destination's files are wrong. Nothing is sent."""

    def send(self, notification: Notification) -> Failure | None:
        """Make one attempt, within the destination's timeout. Return None if it was acknowledged.

        Raise FilterdError as `check` does.
        """


def words_in(file: Path) -> list[str]:
    return (read_secret("", None, file) or "").split()
