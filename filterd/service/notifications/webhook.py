"""Posting a result as the Standard Webhooks specification describes."""

import asyncio
import base64
import ipaddress
import os
import socket
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx2
import msgspec
from standardwebhooks import Webhook

from filterd.core.errors import FilterdError
from filterd.service.notifications.destinations import Destination, webhook_address
from filterd.service.notifications.sender import Failure, words_in
from filterd.service.wire import Notification

_LEAST_SECRET_BYTES = 16
_BODY_BYTES, _BODY_SECONDS = 64 << 10, 1.0  # an answer's body is read only so that the connection can be used again


class WebhookSender:
    """It is asynchronous inside, because only so can a request be cut off whose answer comes a byte at a time."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._runner = asyncio.Runner()
        self._clients: dict[bool, httpx2.AsyncClient] = {}

    def check(self) -> None:
        self._url()
        self._signers()

    def send(self, notification: Notification) -> Failure | None:
        queued = datetime.fromtimestamp(notification.queued_at, UTC)
        body = msgspec.json.encode(
            {"type": notification.kind, "timestamp": queued, "data": msgspec.Raw(notification.result)}
        )
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": "filterd",
            "webhook-id": notification.id,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if signers := self._signers():
            headers["webhook-signature"] = " ".join(signer.sign(notification.id, now, body) for signer in signers)
        try:
            answer = self._runner.run(self._post(self._url(), headers, body))
        except TimeoutError:
            return Failure(f"it did not answer within {self._destination.timeout:g}s")
        except (httpx2.HTTPError, OSError) as error:
            return Failure(_reason(error))
        if answer.is_success:
            return None
        return Failure.of_status(answer.status_code, retry_after(answer.headers.get("retry-after", ""), time.time()))

    async def _post(self, url: httpx2.URL, headers: dict[str, str], body: bytes) -> httpx2.Response:
        client = self._client(use_proxies=not _is_loopback(url.host))
        async with asyncio.timeout(self._destination.timeout):
            answer = await client.send(client.build_request("POST", url, headers=headers, content=body), stream=True)
        client.cookies.clear()
        with suppress(TimeoutError, httpx2.HTTPError, OSError):
            async with asyncio.timeout(_BODY_SECONDS):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _BODY_BYTES:
                        break
        await answer.aclose()
        return answer

    def _client(self, use_proxies: bool) -> httpx2.AsyncClient:
        if use_proxies not in self._clients:
            self._clients[use_proxies] = httpx2.AsyncClient(
                verify=ssl.create_default_context(), trust_env=use_proxies, follow_redirects=False, timeout=None
            )
        return self._clients[use_proxies]

    def _url(self) -> httpx2.URL:
        file = self._destination.webhook_file
        try:
            return httpx2.URL(webhook_address(" ".join(words_in(file)) if file else self._destination.webhook))
        except (ValueError, httpx2.InvalidURL):
            raise FilterdError(f"{file or 'webhook'} must hold one URL of the form https://HOST/PATH") from None

    def _signers(self) -> list[Webhook]:
        file = self._destination.secret_file
        return [Webhook(_key(secret, file)) for secret in words_in(file) or [""]] if file else []


def _key(secret: str, file: Path) -> bytes:
    encoded = secret.removeprefix("whsec_")
    with suppress(ValueError):
        if len(key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)) >= _LEAST_SECRET_BYTES:
            return key
    raise FilterdError(
        f"{file}: a secret must be whsec_ and {_LEAST_SECRET_BYTES} or more random bytes in base64; "
        'make one with: echo "whsec_$(openssl rand -base64 32)"'
    )


def retry_after(header: str, now: float) -> float | None:
    """Return the seconds that a Retry-After header asks for, or None if it is not understood.

    >>> retry_after("120", 0), retry_after("Thu, 01 Jan 1970 00:01:00 GMT", 20), retry_after("soon", 0)
    (120.0, 40.0, None)
    """
    if header.isascii() and header.isdecimal():
        return float(header)
    try:
        date = parsedate_to_datetime(header)
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now)
    except (ValueError, OverflowError):
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _reason(error: BaseException) -> str:
    """Find the system's error under the library's. Neither's own message is shown, as it can name the address."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, ssl.SSLCertVerificationError):
            return "its certificate cannot be verified; for a private authority, set SSL_CERT_FILE"
        if isinstance(inner, ssl.SSLError):
            return "the TLS handshake failed"
        if isinstance(inner, socket.gaierror):
            return "its host name cannot be resolved"
        if isinstance(inner, OSError) and inner.errno:
            return f"the connection failed: {os.strerror(inner.errno)}"
        inner = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner.__cause__ or inner.__context__
    return f"the connection failed: {type(error).__name__}"
