"""Listing matches."""

from msgspec.structs import replace
from starlette.responses import Response

from filterd.console.archive.queries import Query
from filterd.console.backend import ConsoleBackend
from filterd.console.web import shapes
from filterd.console.web.calls import PAGING, Call, Route, as_json
from filterd.core.records import Match
from filterd.engine.snippets.evidence import snippet_of


def list_matches(call: Call) -> Response:
    """List recent matches, newest first. One has no snippet if Kafka no longer holds its document."""
    backend, profile, limit = call.backend, call.query.get("profile"), call.limit(20, 100)
    if profile is not None:
        backend.mirror.profile(profile)
    query = Query(None if profile is None else [profile], older_than=call.query.get("cursor"))
    page = backend.archive.matches(query, limit + 1)
    matches = [with_snippet(backend, one.result) for one in page[:limit]]
    return as_json(shapes.Matches(matches, page[limit - 1].cursor if len(page) > limit else None))


def with_snippet(backend: ConsoleBackend, match: Match) -> Match:
    document = None if match.snippet else backend.archive.document(match)
    return replace(match, snippet=snippet_of(document, match.why)) if document else match


ROUTES = [
    Route(
        "GET", "/api/matches", list_matches, (200, 404, 422), None, shapes.Matches, ("profile", *PAGING), role="reader"
    )
]
