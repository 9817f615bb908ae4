"""Listing matches."""

from msgspec.structs import replace
from starlette.responses import Response

from filterd.console.backend import ConsoleBackend, cursor_after
from filterd.console.problems import Problem
from filterd.console.web import shapes
from filterd.console.web.calls import PAGING, Call, Route, as_json
from filterd.core.records import Match
from filterd.engine.snippets.evidence import snippet_of


def list_matches(call: Call) -> Response:
    """List recent matches, newest first. One has no snippet if Kafka no longer holds its document."""
    backend, profile, limit = call.backend, call.query.get("profile"), call.limit(20, 100)
    if profile is not None:
        backend.mirror.profile(profile)
    page = backend.newest(backend.results.matches, profile, call.query.get("cursor"), limit + 1)
    matches = [with_snippet(backend, one.result) for one in page[:limit]]
    return as_json(shapes.Matches(matches, cursor_after(page[limit - 1]) if len(page) > limit else None))


def with_snippet(backend: ConsoleBackend, match: Match, fetch: bool = True) -> Match:
    try:
        document = None if match.snippet else backend.document_at(match.source, match.doc_id, fetch)
    except Problem:  # while Kafka is out of reach, the matches are still worth showing
        document = None
    return replace(match, snippet=snippet_of(document, match.why)) if document else match


ROUTES = [Route("GET", "/api/matches", list_matches, (200, 404, 422), None, shapes.Matches, ("profile", *PAGING))]
