"""What a handler is given, and how the table of routes describes one."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

import msgspec
from starlette.responses import Response

from filterd.console.backend import ConsoleBackend
from filterd.console.problems import Fault, invalid

PROFILE_PATH = "/api/profiles/{name}"
PAGING = ("limit", "cursor")

_Body = TypeVar("_Body")


class Call(NamedTuple):
    backend: ConsoleBackend
    name: str  # of the profile in the path, if there is one
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: dict[str, Any]
    csrf_token: str

    def limit(self, default: int, most: int) -> int:
        written = self.query.get("limit", str(default))
        if not (written.isascii() and written.isdecimal() and len(written) < 9 and 1 <= int(written) <= most):
            raise invalid(Fault("limit", f"expected a whole number from 1 to {most:,}"))
        return int(written)


def checked(value: object, kind: type[_Body], key: str = "") -> _Body:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at `$")
        raise invalid(Fault((key + place.rstrip("`")).lstrip("."), reason)) from None


class Route(NamedTuple):
    """The handler's docstring, and the last four fields, are the route's description in OpenAPI."""

    method: str
    path: str
    handler: Callable[[Call], Response]
    statuses: tuple[int, ...] = (200,)
    takes: Any = None
    gives: Any = None
    parameters: tuple[str, ...] = ()


def as_json(value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")
