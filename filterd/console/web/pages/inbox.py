"""The inbox of matches and digests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from starlette.responses import Response

from filterd.console.archive.queries import Query
from filterd.console.archive.results import Archived
from filterd.console.backend import ConsoleBackend
from filterd.console.trials import reasons_of
from filterd.console.web.api.matches import with_snippet
from filterd.console.web.calls import Call, Route
from filterd.console.web.pages.frame import whole_page
from filterd.core.records import Match

_MATCHES_A_PAGE = 30
_DIGESTS_A_PAGE = 10
_PROFILES_BESIDE = 30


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
    listed: Any = backend.archive.digests if shows_digests else backend.archive.matches
    size = _DIGESTS_A_PAGE if shows_digests else _MATCHES_A_PAGE
    page = listed(Query([name] if name else None, older_than=cursor), size + 1)
    with backend.mirror.state() as state:
        names = list(state.catalogue.deployed)
    counts = backend.archive.counts()
    beside = sorted(sorted(names, key=lambda one: counts.get(one, 0), reverse=True)[:_PROFILES_BESIDE])
    return whole_page(
        call,
        "inbox.html",
        chosen=chosen,
        beside=beside if name in (None, *beside) else [name, *beside],
        profile_count=len(names),
        shows_digests=shows_digests,
        digests=[one.result for one in page[:size]] if shows_digests else [],
        entries=[] if shows_digests else _entries(backend, page[:size]),
        newest=page[0].cursor if page else "",
        is_first=not cursor,
        next=page[size - 1].cursor if len(page) > size else None,
    )


def _entries(backend: ConsoleBackend, page: Sequence[Archived[Match]]) -> list[InboxEntry]:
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
    entries = []
    for *copies, first in groups.values():
        match = with_snippet(backend, first)
        verdict = verdicts.get((match.profile, match.doc_id))
        life, learns = lives[match.profile], match.profile in learning
        entries.append(InboxEntry(match, reasons_of(match.why), copies, life, learns, verdict))
    return entries


def news_part(call: Call) -> Response:
    """Give the cursor of the newest result, by which an open inbox knows that there is more."""
    archive, name = call.backend.archive, call.query.get("profile")
    listed: Any = archive.digests if call.query.get("view") == "digests" else archive.matches
    return Response("".join(one.cursor for one in listed(Query([name] if name else None), 1)), media_type="text/plain")


ROUTES = [
    Route("GET", "/", inbox, parameters=("profile", "view", "cursor"), role="reader"),
    Route("GET", "/parts/news", news_part, parameters=("profile", "view"), role="reader"),
]
