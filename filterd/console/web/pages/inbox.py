"""The inbox of matches and digests."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from starlette.responses import Response

from filterd.console.backend import ConsoleBackend, cursor_after
from filterd.console.caches.results import Published
from filterd.console.trials import reasons_of
from filterd.console.web.api.matches import with_snippet
from filterd.console.web.calls import Call, Route
from filterd.console.web.pages.frame import whole_page
from filterd.console.web.rendering import rendered
from filterd.core.records import Match

_MATCHES_A_PAGE = 30
_DIGESTS_A_PAGE = 10
_PROFILES_BESIDE = 30
_SECONDS_OF_FETCHING = 0.05  # for a page's passages; the script fetches the rest


class InboxEntry(NamedTuple):
    """A match in the inbox, with its near-duplicates."""

    match: Match
    reasons: list[str]
    copies: list[Match]
    life: str
    learns: bool
    verdict: bool | None


def inbox(call: Call) -> Response:
    backend, name, cursor = call.backend, call.query.get("profile"), call.query.get("cursor")
    chosen = backend.mirror.profile(name) if name else None
    shows_digests = call.query.get("view") == "digests"
    buffer: Any = backend.results.digests if shows_digests else backend.results.matches
    size = _DIGESTS_A_PAGE if shows_digests else _MATCHES_A_PAGE
    page = backend.newest(buffer, name, cursor, size + 1)
    with backend.mirror.state() as state:
        names = list(state.catalogue.deployed)
    beside = sorted(sorted(names, key=backend.results.matches.count, reverse=True)[:_PROFILES_BESIDE])
    return whole_page(
        call,
        "inbox.html",
        chosen=chosen,
        beside=beside if name in (None, *beside) else [name, *beside],
        profile_count=len(names),
        shows_digests=shows_digests,
        digests=[one.result for one in page[:size]] if shows_digests else [],
        entries=[] if shows_digests else _entries(backend, page[:size]),
        newest=cursor_after(page[0]) if page else "",
        is_first=not cursor,
        next=cursor_after(page[size - 1]) if len(page) > size else None,
    )


def _entries(backend: ConsoleBackend, page: Sequence[Published[Match]]) -> list[InboxEntry]:
    """The oldest of a story's copies on the page stands for them all, in the place of the newest."""
    matches = [one.result for one in page]
    originals = {(match.profile, match.doc_id): match.duplicate_of for match in matches}
    groups: dict[tuple[str, str], list[Match]] = {}
    for match in matches:
        story = match.duplicate_of or (match.id if match.updates else match.doc_id)  # an update is news
        groups.setdefault((match.profile, originals.get((match.profile, story)) or story), []).append(match)
    with backend.mirror.state() as state:
        learning = {
            name for name, _ in groups if name in state.catalogue.deployed and state.catalogue.deployed[name].learns
        }
        lives = {name: state.catalogue.life_of(name) for name, _ in groups}
    verdicts = {(name, one.document.id): one.relevant for name in learning for one in backend.verdicts.judgements(name)}
    entries, deadline = [], time.monotonic() + _SECONDS_OF_FETCHING
    for *copies, first in groups.values():
        match = with_snippet(backend, first, fetch=time.monotonic() < deadline)
        verdict = verdicts.get((match.profile, match.doc_id))
        life, learns = lives[match.profile], match.profile in learning
        entries.append(InboxEntry(match, reasons_of(match.why), copies, life, learns, verdict))
    return entries


def news_part(call: Call) -> Response:
    """Give the cursor of the newest result, by which an open inbox knows that there is more."""
    backend = call.backend
    buffer: Any = backend.results.digests if call.query.get("view") == "digests" else backend.results.matches
    return Response(
        "".join(map(cursor_after, backend.newest(buffer, call.query.get("profile"), None, 1))), media_type="text/plain"
    )


def passage_part(call: Call) -> Response:
    published = call.backend.results.matches.find(call.query.get("profile", ""), call.query.get("match", ""))
    return rendered("passage.html", snippet=published and with_snippet(call.backend, published.result).snippet)


ROUTES = [
    Route("GET", "/", inbox),
    Route("GET", "/parts/news", news_part),
    Route("GET", "/parts/passage", passage_part),
]
