"""Posting a result as the Standard Webhooks specification describes."""

import asyncio
import base64
import ipaddress
import ssl
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from pathlib import Path

import httpx2
import msgspec
from standardwebhooks import Webhook

from filterd.core.errors import FilterdError
from filterd.service.notifications.destinations import Destination, webhook_address
from filterd.service.notifications.records import Notification
from filterd.service.notifications.sender import Parcel, SendFailure, why_unreachable, words_in

_LEAST_SECRET_BYTES = 16
_BODY_BYTES, _BODY_SECONDS = 64 << 10, 1.0  # an answer's body is read only so that the connection can be used again


class WebhookSender:
    """It is asynchronous inside, because only so can a request be cut off whose answer comes a byte at a time."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._clients: dict[bool, httpx2.AsyncClient] = {}

    def check(self) -> None:
        self._client_for(self._url())  # now, as it takes long enough to make a first attempt seem slow
        self._signers()

    def begin(self, parcel: Parcel) -> Future[SendFailure | None]:
        (notification,) = parcel.notifications
        return asyncio.run_coroutine_threadsafe(self._send(notification), self._loop)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name=f"webhook.{self._destination.name}", daemon=True).start()
        return loop

    async def _send(self, notification: Notification) -> SendFailure | None:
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
            answer = await self._post(self._url(), headers, body)
        except TimeoutError:
            return SendFailure.of_timeout(self._destination.timeout)
        except (httpx2.HTTPError, OSError) as error:
            return SendFailure(
                why_unreachable(error), is_outage=isinstance(error, httpx2.ConnectError | httpx2.ProxyError)
            )
        if answer.is_success:
            return None
        return SendFailure.of_status(
            answer.status_code, retry_after(answer.headers.get("retry-after", ""), time.time())
        )

    async def _post(self, url: httpx2.URL, headers: dict[str, str], body: bytes) -> httpx2.Response:
        client = self._client_for(url)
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

    def _client_for(self, url: httpx2.URL) -> httpx2.AsyncClient:
        use_proxies = not _is_loopback(url.host)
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
