"""Listing, saving and deleting profiles."""

from bisect import bisect_right
from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from filterd.console.backend import ConsoleBackend
from filterd.console.definitions import writable_keys
from filterd.console.web import shapes
from filterd.console.web.calls import PAGING, PROFILE_PATH, Call, Route, as_json
from filterd.engine.explain.aims import aim_report
from filterd.engine.explain.concepts import concepts_of

_BULKY_KEYS = ("examples", "counterexamples", "watch")


def list_profiles(call: Call) -> Response:
    """List profiles by name."""
    limit, owner = call.limit(100, 1000), call.query.get("owner")
    with call.backend.mirror.state() as state:
        names = sorted(name for name, one in state.catalogue.deployed.items() if owner in (None, one.settings.owner))
        rest = names[bisect_right(names, call.query.get("cursor", "")) :]
        shown = [_shown(call.backend, name) for name in rest[:limit]]
    brief = [{key: value for key, value in one.items() if key not in _BULKY_KEYS} for one in shown]
    return as_json({"profiles": brief, "next": rest[limit - 1] if len(rest) > limit else None})


def get_profile(call: Call, status: int = HTTPStatus.OK) -> Response:
    """Get a profile. The ETag of a live one is its revision."""
    with call.backend.mirror.state():
        shown = _shown(call.backend, call.name) | {"concepts": concepts_of(call.backend.mirror.profile(call.name))}
    return as_json(shown, status, {"etag": f'"{shown["revision"]}"'} if shown["live"] else {})


def put_profile(call: Call) -> Response:
    """Create or replace a live profile. The answer comes once Kafka has it. Its judgements outlive an edit."""
    only_new = call.headers.get("if-none-match") == "*"
    with call.backend.costly():
        is_new = call.backend.profiles.put(call.name, writable_keys(call.body), call.headers.get("if-match"), only_new)
    return get_profile(call, HTTPStatus.CREATED if is_new else HTTPStatus.OK)


def delete_profile(call: Call) -> Response:
    """Delete a live profile and its judgements."""
    call.backend.profiles.delete(call.name, call.headers.get("if-match"))
    return Response(status_code=HTTPStatus.NO_CONTENT)


def _shown(backend: ConsoleBackend, name: str) -> dict[str, Any]:
    with backend.mirror.state() as state:
        (keys, revision), profile = backend.profiles.keys(name), backend.mirror.profile(name)
        aim = aim_report(profile, len(state.catalogue.judgements(name)) if profile.fully_judged else 0)
    read_only = {"name": name, "live": revision is not None, "revision": revision, "learns": profile.learns, "aim": aim}
    return {"enabled": True} | keys | read_only | {"life": profile.life or ""}


ROUTES = [
    Route("GET", "/api/profiles", list_profiles, (200, 422), None, shapes.Profiles, ("owner", *PAGING), role="reader"),
    Route("GET", PROFILE_PATH, get_profile, (200, 404), None, shapes.ShownProfile, role="reader"),
    Route(
        "PUT",
        PROFILE_PATH,
        put_profile,
        (200, 201, 409, 412, 422, 429),
        shapes.Definition,
        shapes.ShownProfile,
        ("If-Match", "If-None-Match"),
        role="editor",
    ),
    Route("DELETE", PROFILE_PATH, delete_profile, (204, 404, 409, 412), None, None, ("If-Match",), role="editor"),
]
