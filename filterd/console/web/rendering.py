"""Templates, which escape every value, and the few ways in which they word one."""

from collections.abc import Iterator
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from filterd.core.records import Snippet
from filterd.documents.links import link_of


def rendered(template: str, status: int = HTTPStatus.OK, /, **values: Any) -> Response:
    return HTMLResponse(_environment.get_template(template).render(values), status)


def address(path: str, **query: object) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def pieces(snippet: Snippet) -> Iterator[tuple[str, bool]]:
    """Yield a snippet's text in pieces, each with whether it is highlighted."""
    at = 0
    for start, end in snippet.highlights:
        yield from ((snippet.text[at:start], False), (snippet.text[start:end], True))
        at = end
    yield snippet.text[at:], False


def _counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _rate(per_day: float) -> str:
    return f"{per_day:,.0f}" if per_day >= 10 else f"{per_day:g}"


def _moment(time: datetime) -> str:
    """The script puts this in the reader's zone."""
    return f"{time.astimezone(UTC):%d %b %Y, %H:%M} UTC"


_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_environment.globals.update(address=address, link_of=link_of, csrf_token="", person=None)
_environment.filters.update(pieces=pieces, counted=_counted, rate=_rate, moment=_moment)
