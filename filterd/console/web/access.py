"""Who may ask: the token, a browser's session, and the checks that keep other sites from using either."""

import hashlib
import hmac
import ipaddress
import secrets
import time
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from filterd.console.problems import Problem

SESSION_SECONDS = 14 * 86400
CSRF_HEADER = "x-csrf-token"

SAFETY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Access:
    """A session is a signed cookie, so it outlives a restart, and ends when the token changes."""

    def __init__(self, token: str, public_hosts: tuple[str, ...], bound_host: str, port: int) -> None:
        self._token = token.encode()
        self._public_hosts = set(map(str.lower, public_hosts))
        self._hosts = {"localhost", bound_host.lower(), *self._public_hosts}
        self._cookie = f"filterd_session_{port}"  # browsers share a host's cookies between its ports

    def check_host(self, request: Request) -> None:
        """A site that points its own name at this address must get nothing. An address cannot be pointed so."""
        host = _host_in(f"//{request.headers.get('host', '')}")
        if host not in self._hosts and not _is_address(host):
            raise Problem(HTTPStatus.BAD_REQUEST, "this host's name is not the console's; add it to console_hosts")

    def check_caller(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and self.is_token(bearer.strip())
        if not has_token and not self._has_session(request):
            raise Problem(HTTPStatus.UNAUTHORIZED, "send the console's token as Authorization: Bearer TOKEN")
        if request.method not in ("GET", "HEAD"):
            self.check_origin(request)  # with the token too, as a sign-on proxy adds it to whatever a browser sends
            if not has_token and not _are_equal(request.headers.get(CSRF_HEADER, ""), self.csrf_token(request)):
                raise Problem(HTTPStatus.FORBIDDEN, "the page is out of date; load it again")

    def check_origin(self, request: Request) -> None:
        """Another port of the same name is another site. A proxy that rewrites Host must be on the usual port."""
        origin = request.headers.get("origin")
        allowed = {request.headers.get("host"), *self._public_hosts}
        if origin is not None and origin.partition("://")[2] not in allowed:
            raise Problem(HTTPStatus.FORBIDDEN, "the call comes from another site")

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token)

    def csrf_token(self, request: Request) -> str:
        return self._signature(f"csrf.{request.cookies.get(self._cookie, '')}")

    def sign_in(self, request: Request, response: Response) -> None:
        claim = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(12)}"
        is_secure = request.headers.get("origin", "").startswith("https://")
        value = f"{claim}.{self._signature(claim)}"
        response.set_cookie(self._cookie, value, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax")

    def sign_out(self, response: Response) -> None:
        response.delete_cookie(self._cookie)

    def _has_session(self, request: Request) -> bool:
        claim, _, signature = request.cookies.get(self._cookie, "").rpartition(".")
        expiry = claim.partition(".")[0]
        return _are_equal(signature, self._signature(claim)) and expiry.isdecimal() and int(expiry) > time.time()

    def _signature(self, text: str) -> str:
        return hmac.new(self._token, text.encode(errors="replace"), hashlib.sha256).hexdigest()


def _are_equal(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode())


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
