"""The pages, and the parts of them that the script fetches. They only read: changes go through the API."""

import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from starlette.responses import Response

from filterd.console.backend import ConsoleBackend, cursor_after
from filterd.console.caches.results import MOST_MATCHES, Published
from filterd.console.problems import Problem, not_found
from filterd.console.trials import reasons_of
from filterd.console.web import api
from filterd.console.web.calls import Call, Route
from filterd.console.web.rendering import rendered
from filterd.console.web.volume import volume_of
from filterd.core.records import Document, Match, Snippet, Source
from filterd.engine.explain.aims import aim_report
from filterd.engine.explain.concepts import concepts_of, lacking
from filterd.engine.snippets.passages import merged_spans

_MATCHES_A_PAGE = 30
_DIGESTS_A_PAGE = 10
_PROFILES_A_PAGE = 100
_PROFILES_BESIDE = 30
_NEAR_MISSES = 8
_TRIED_STORIES = 400  # whose titles the threshold's control can show
_LEARNED_WORDS = 16
_SHOWN_JUDGEMENTS = 200
_SHOWN_CHARACTERS = 100_000
_SECONDS_OF_FETCHING = 0.05  # for a page's passages; the script fetches the rest


class InboxEntry(NamedTuple):
    """A match in the inbox, with its near-duplicates."""

    match: Match
    reasons: list[str]
    copies: list[Match]
    life: str
    learns: bool
    verdict: bool | None


def _page(call: Call, template: str, **values: Any) -> Response:
    backend = call.backend
    fault = backend.mirror.fault or backend.results.fault or backend.documents.fault
    return rendered(template, backend=backend, fault=fault, csrf_token=call.csrf_token, **values)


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
    return _page(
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
        match = api.with_snippet(backend, first, fetch=time.monotonic() < deadline)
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
    return rendered("passage.html", snippet=published and api.with_snippet(call.backend, published.result).snippet)


def document(call: Call) -> Response:
    backend, name, doc_id = call.backend, call.query.get("profile", ""), call.query.get("id", "")
    profile = backend.mirror.profile(name)
    found = backend.document_at(_source_in(call), doc_id) if "offset" in call.query else None
    found = found or backend.find_document(name, doc_id)
    if found is None:
        raise Problem(HTTPStatus.GONE, "Kafka no longer holds this document, so it cannot be shown or judged here.")
    with backend.costly():
        explanation = backend.trial(name).explainer.explain(found)
    title, text = (
        Snippet(
            shown, merged_spans(shown, [(one.start, one.end) for one in explanation.highlights if one.field == field])
        )
        for field, shown in (("title", found.title[:1000]), ("text", found.text[:_SHOWN_CHARACTERS]))
    )
    verdict = next((one.relevant for one in backend.verdicts.judgements(name) if one.document.id == doc_id), None)
    values = {"title": title, "text": text, "is_cut": len(found.text) > _SHOWN_CHARACTERS, "verdict": verdict}
    lacks = lacking(explanation.concepts)
    return _page(call, "document.html", profile=profile, document=found, explanation=explanation, lacks=lacks, **values)


def _source_in(call: Call) -> Source:
    try:
        return {"topic": call.query["topic"], **{key: int(call.query[key]) for key in ("partition", "offset")}}
    except (KeyError, ValueError):
        raise not_found("this is no address of a document") from None


def profiles(call: Call) -> Response:
    backend, wanted, after = call.backend, call.query.get("q", "").strip(), call.query.get("cursor", "")
    with backend.mirror.state() as state:
        found = [
            one
            for name, one in state.catalogue.deployed.items()
            if wanted.lower() in f"{name}\n{one.settings.owner}".lower()
        ]
        live = set(state.live_profiles)
    rest = sorted((one for one in found if one.name > after), key=lambda one: one.name)
    return _page(
        call,
        "profiles.html",
        wanted=wanted,
        total=len(found),
        profiles=rest[:_PROFILES_A_PAGE],
        live=live,
        next=rest[_PROFILES_A_PAGE - 1].name if len(rest) > _PROFILES_A_PAGE else None,
        background=backend.backgrounds.current,
    )


def profile(call: Call) -> Response:
    backend, name = call.backend, call.query.get("name", "")
    keys, revision = backend.profiles.keys(name)
    matches = backend.newest(backend.results.matches, name, None, MOST_MATCHES)
    judgements, delivered = backend.verdicts.judgements(name), {one.result.doc_id for one in matches}
    on_matches = [one.relevant for one in judgements if one.document.id in delivered]
    times = [min(one.result.timestamp.timestamp(), one.time) if one.result.timestamp else one.time for one in matches]
    deployed = backend.mirror.profile(name)
    return _page(
        call,
        "profile.html",
        profile=deployed,
        concepts=concepts_of(deployed),
        aim=aim_report(deployed, len(judgements)),
        keys=keys,
        revision=revision,
        match_count=len(matches),
        volume=volume_of(times),
        approved=sum(on_matches),
        judged=len(on_matches),
        judgement_count=len(judgements),
        judgements=api.shown_judgements(judgements)[:_SHOWN_JUDGEMENTS],
    )


def tuning_part(call: Call) -> Response:
    """Give what takes scoring of the recent documents, so that the profile's page does not wait for it."""
    backend, name = call.backend, call.query.get("name", "")
    keys, revision = backend.profiles.keys(name)
    with backend.costly():
        backend.documents.loaded.wait(10)
        trial = backend.trial(name)
        scored = trial.scored
        documents = [document for _, document in scored]
        helping, hurting = trial.learned_words([*documents[:200], *trial.engine.model.documents[:100]], _LEARNED_WORDS)
        near_misses = trial.near_misses(_NEAR_MISSES)
    boundary = max(0, sum(score >= trial.threshold for score, _ in scored) - _TRIED_STORIES // 2)
    titles = {at: (one.title or one.text)[:120] for at, one in list(enumerate(documents))[boundary:][:_TRIED_STORIES]}
    return rendered(
        "tuning.html",
        profile=backend.mirror.profile(name),
        is_live=revision is not None,
        is_fixed="threshold" in keys,
        threshold=trial.threshold,
        effect={
            "scores": [score for score, _ in scored],
            "titles": titles,
            "size": len(trial.window.documents),
            "days": trial.window.days,
        },
        near_misses=near_misses,
        verdicts={one.document.id: one.relevant for one in trial.engine.catalogue.judgements(name)},
        helping=helping,
        hurting=hurting,
    )


def editor(call: Call) -> Response:
    name = call.query.get("name")
    keys, revision = call.backend.profiles.keys(name) if name else ({}, None)
    if name and revision is None:
        raise Problem(HTTPStatus.CONFLICT, "This profile is in the model file. Edit its TOML file, and train again.")
    return _page(call, "editor.html", name=name or "", keys=keys, revision=revision or "")


def preview_part(call: Call) -> Response:
    if (progress := call.backend.backgrounds.progress) and not call.backend.backgrounds.is_settled:
        raise Problem(HTTPStatus.SERVICE_UNAVAILABLE, f"Learning what this stream's words mean ({progress})")
    preview, question = api.preview(call)
    carried = question and {"doc_id": question.id, "document": _keys_to_judge(question)}
    values = {"carried": carried, "has_answers": bool(call.body.get("answers")), "input": call.backend.names.inputs[0]}
    return rendered("preview.html", preview=preview, **values)


def _keys_to_judge(question: Document) -> dict[str, str]:
    """A question travels with its answer, as it may be recent no longer when the profile is saved."""
    date = {"timestamp": question.timestamp.isoformat()} if question.timestamp else {}
    return {"title": question.title, "text": question.text} | date


ROUTES = [
    Route("GET", "/", inbox),
    Route("GET", "/document", document),
    Route("GET", "/profiles", profiles),
    Route("GET", "/profile", profile),
    Route("GET", "/edit", editor),
    Route("GET", "/parts/news", news_part),
    Route("GET", "/parts/passage", passage_part),
    Route("GET", "/parts/tuning", tuning_part),
    Route("POST", "/parts/preview", preview_part, takes=dict),
]
