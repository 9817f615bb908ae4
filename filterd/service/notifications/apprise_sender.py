"""Sending a result to mail or chat, through Apprise."""

import re
import threading
from pathlib import Path

import msgspec
from apprise import Apprise, AppriseAsset, NotifyFormat

from filterd.core.errors import FilterdError
from filterd.service.notifications.message import message_of
from filterd.service.notifications.sender import Failure, words_in
from filterd.service.wire import Notification

_STATUS = re.compile(r"\berror=([345]\d\d)\b")  # as most of Apprise's services log it
_UNEXPLAINED = Failure("Apprise could not deliver it; try the URL with `apprise -vv --body test URL`")


class _Attempt(threading.Thread):
    """Apprise's own time limit runs calls in one shared pool, which a service that hangs could fill."""

    def __init__(self, service: Apprise, notification: Notification) -> None:
        super().__init__(daemon=True)
        self.id, self._service = notification.id, service
        self.failure: Failure | None = _UNEXPLAINED
        self._title, self._body = message_of(notification.kind, msgspec.json.decode(notification.result))

    def run(self) -> None:
        if result := self._service.notify(self._body, self._title, body_format=NotifyFormat.TEXT):
            self.failure = None
        elif status := _STATUS.search("\n".join(entry.message for entry in result.logs())):
            self.failure = Failure.of_status(int(status[1]))


class AppriseSender:
    """An attempt cannot be cut off. While one is overdue, no other begins, and its outcome still counts."""

    def __init__(self, file: Path, timeout: float) -> None:
        self._file, self._timeout = file, timeout
        self._loaded: tuple[list[str], Apprise] | None = None
        self._attempt: _Attempt | None = None

    def check(self) -> None:
        self._service()

    def send(self, notification: Notification) -> Failure | None:
        attempt = self._attempt
        if attempt is None or (attempt.id != notification.id and not attempt.is_alive()):
            attempt = self._attempt = _Attempt(self._service(), notification)
            attempt.start()
        attempt.join(self._timeout)
        if attempt.is_alive() or attempt.id != notification.id:
            return Failure(f"it did not answer within {self._timeout:g}s")
        self._attempt = None
        return attempt.failure

    def _service(self) -> Apprise:
        urls = words_in(self._file)
        if self._loaded is None or self._loaded[0] != urls:
            asset = AppriseAsset(app_id="filterd", app_desc="filterd", async_mode=False, service_timeout=0)
            service = Apprise.instantiate(urls[0], asset) if len(urls) == 1 else None
            if service is None:  # with several, a retry for one would be a repeat for the others
                raise FilterdError(f"{self._file} must hold one URL that Apprise knows, such as mailtos://...")
            service.redirects = False
            service.socket_read_timeout = max(service.socket_read_timeout, self._timeout)
            self._loaded = urls, Apprise(service, asset)
        return self._loaded[1]
