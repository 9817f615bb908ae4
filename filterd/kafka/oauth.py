"""Tokens for SASL OAUTHBEARER: from a file that something else renews, or by OAuth's client credentials grant."""

import base64
import http.client
import ssl
import threading
import time
import urllib.error
import urllib.request
from functools import lru_cache
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from filterd.core.errors import FilterdError
from filterd.core.options import as_mapping
from filterd.kafka.connection_settings import ConnectionSettings
from filterd.kafka.failures import Refused, Unavailable
from filterd.kafka.secrets import read_secret

_SECONDS_TO_ANSWER = 10
_MOST_ANSWER_BYTES = 1 << 20
_USED_SHARE = 0.5  # of a token's life. A connection logs in again at 85% of what is left, and must then get a new one.


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60.0


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """kafka-python asks it at each login, from several threads."""

    def __init__(self, settings: ConnectionSettings, client_secret: str | None) -> None:
        self._settings, self._client_secret = settings, client_secret
        self._lock = threading.Lock()
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if self._settings.sasl_token_file:
            return (read_secret("sasl_token", None, self._settings.sasl_token_file) or "").strip()
        with self._lock:
            if time.monotonic() >= self._renew_at:
                grant = self._request_grant()
                self._token, self._renew_at = grant.access_token, time.monotonic() + _USED_SHARE * grant.expires_in
            return self._token

    def extensions(self) -> dict[str, str]:
        return as_mapping(self._settings.sasl_extensions)

    def _request_grant(self) -> _Grant:
        settings, url = self._settings, self._settings.sasl_token_url or ""
        scope = {"scope": settings.sasl_token_scope} if settings.sasl_token_scope else {}
        request = urllib.request.Request(url, urlencode({"grant_type": "client_credentials", **scope}).encode())
        client = f"{quote_plus(settings.sasl_username or '')}:{quote_plus(self._client_secret or '')}"
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(client.encode()).decode()}")
        url = url.partition("?")[0]  # for messages; the query may hold a key
        trusted = ssl.create_default_context()
        try:
            if settings.tls_ca_file:
                trusted.load_verify_locations(settings.tls_ca_file)
            with urllib.request.urlopen(request, timeout=_SECONDS_TO_ANSWER, context=trusted) as answer:
                return msgspec.json.decode(answer.read(_MOST_ANSWER_BYTES), type=_Grant, strict=False)
        except urllib.error.HTTPError as error:
            if error.code in (400, 401, 403):
                raise Refused(f"{url} refused the client's id, secret or scope (HTTP {error.code})") from None
            raise Unavailable(f"no token from {url}: HTTP {error.code}") from None
        except msgspec.DecodeError:
            raise Unavailable(f"no token from {url}: its answer has no access_token") from None
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"no token from {url}: {getattr(error, 'reason', error)}") from None


def token_provider(settings: ConnectionSettings, client_secret: str | None) -> TokenProvider:
    """Return a provider that has just given a token. At a login, its failure would show only as a timeout."""
    url, client = settings.sasl_token_url, (settings.sasl_username, client_secret)
    if bool(url) == bool(settings.sasl_token_file):
        raise FilterdError("OAUTHBEARER needs either sasl_token_url or sasl_token_file")
    if not url and any((*client, settings.sasl_token_scope)):
        raise FilterdError("sasl_token_file takes no user name, password or scope")
    if url and not all(client):
        raise FilterdError("sasl_token_url needs the client's id as sasl_username, and its secret as the SASL password")
    if url and urlsplit(url).scheme not in (("http", "https") if settings.tls is False else ("https",)):
        raise FilterdError("sasl_token_url must start with https://, because the client's secret is sent there")
    if url and "@" in urlsplit(url).netloc:
        raise FilterdError("sasl_token_url must hold no user or password; set sasl_username and the SASL password")
    provider = _shared_provider(settings, client_secret)
    if not provider.token():
        raise FilterdError(f"{settings.sasl_token_file or 'sasl_token_url'}: the token is empty")
    return provider


_shared_provider = lru_cache(maxsize=1)(TokenProvider)  # so that a replica's many connections use one token
