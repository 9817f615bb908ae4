"""The HTTP API."""

from bisect import bisect_right
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from msgspec.structs import asdict, astuple, replace
from starlette.responses import Response

from filterd.console.backend import ConsoleBackend, cursor_after
from filterd.console.definitions import checked_name, document_in_body, writable_keys
from filterd.console.problems import Fault, Problem, invalid
from filterd.console.web import shapes
from filterd.console.web.calls import Call, Route, as_json, checked
from filterd.core.errors import BadRecord
from filterd.core.records import Document, Judgement, Match
from filterd.engine.explain.aims import aim_report
from filterd.engine.explain.concepts import concepts_of
from filterd.engine.snippets.evidence import snippet_of
from filterd.profiles.likely_mistakes import likely_mistakes
from filterd.signals.watch_lists import common_names

MOST_ANSWERS = 200

_PREVIEWED = 10
_LOST_PREVIEWED = 5
_MISSES_PREVIEWED = 3
_BULKY_KEYS = ("examples", "counterexamples", "watch")
_FLOOD_SHARE = 0.2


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


def post_preview(call: Call) -> Response:
    """Try a draft on recent documents. Nothing is stored."""
    return as_json(preview(call)[0])


def preview(call: Call) -> tuple[shapes.Preview, Document | None]:
    """Return also the document of the question."""
    backend, keys = call.backend, writable_keys(call.body)
    answers = checked(keys.pop("answers", []), list[shapes.Answer], "answers")
    if len(answers) > MOST_ANSWERS:
        raise invalid(Fault("answers", f"a draft may have at most {MOST_ANSWERS}"))
    name = checked(call.body.get("name") or "draft", str, "name")
    with backend.costly():
        profile = backend.profiles.read(checked_name(name), keys)
        trial = backend.draft_trial(profile, _judgements(backend, answers))
        caught, size = trial.caught, len(trial.window.documents)
        warnings = [mistake for _, mistake in likely_mistakes([profile])]
        warnings += common_names(trial.engine.profile(trial.name), trial.window.documents)
        if len(caught) > _FLOOD_SHARE * size:
            warnings.append("it catches more than a fifth of all documents, which may flood its readers")
        question = next(iter(trial.questions(1, [str(answer.doc_id) for answer in answers])), None)
        lost = trial.no_longer_caught()
        lost_stories = [trial.story(document) for document in lost[:_LOST_PREVIEWED]]
        stories = [trial.story(document) for document in caught[:_PREVIEWED]]
        asked = trial.question_story(question) if question else None
        concepts, misses = concepts_of(trial.engine.profile(trial.name)), trial.near_misses(_MISSES_PREVIEWED)
    rate = trial.window.per_day(len(caught))
    shown = shapes.Preview(
        size, len(caught), rate, trial.threshold, stories, warnings, asked, len(lost), lost_stories, concepts, misses
    )
    return shown, question


def _judgements(backend: ConsoleBackend, answers: Sequence[shapes.Answer]) -> list[Judgement]:
    judgements = []
    for answer in answers:
        if answer.relevant is not None:
            if (document := _carried(backend, answer) or backend.find_document(None, str(answer.doc_id))) is None:
                raise invalid(Fault("answers", f"there is no recent document {answer.doc_id!r:.80}; send it along"))
            judgements.append(Judgement(document, answer.relevant))
    return judgements


def _carried(backend: ConsoleBackend, answer: shapes.Answer) -> Document | None:
    if answer.document is None:
        return None
    try:
        return replace(document_in_body(answer.document, backend.decoder), id=str(answer.doc_id))
    except BadRecord as error:
        raise invalid(Fault("document", str(error))) from None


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


def list_questions(call: Call) -> Response:
    """List the recent documents whose verdicts would teach a profile most. Answer them as feedback."""
    limit = call.limit(5, 20)
    with call.backend.costly():
        trial = call.backend.trial(call.name)
        documents = trial.questions(limit)
        questions = [shapes.Question(**asdict(trial.question_story(one)), text=one.text) for one in documents]
    return as_json(shapes.Questions(questions))


def list_judgements(call: Call) -> Response:
    """List what a profile has been told, newest document first."""
    call.backend.mirror.profile(call.name)
    return as_json(shapes.Judgements(shown_judgements(call.backend.verdicts.judgements(call.name))))


def shown_judgements(judgements: Sequence[Judgement]) -> list[shapes.ShownJudgement]:
    return [
        shapes.ShownJudgement(document.id, (document.title or document.text)[:200], document.timestamp, relevant)
        for document, relevant in map(astuple, reversed(judgements))
    ]


def post_feedback(call: Call) -> Response:
    """Judge a document, or withdraw a judgement. The answer comes once Kafka has it, and a replica then learns it."""
    backend, feedback = call.backend, checked(call.body, shapes.Feedback)
    doc_id, life = str(feedback.doc_id), backend.verdicts.checked_life(feedback.profile, feedback.life)
    document = None
    if feedback.relevant is not None:
        document = _carried(backend, feedback) or backend.find_document(feedback.profile, doc_id)
    backend.verdicts.send(feedback.profile, life, doc_id, feedback.relevant, document)
    return as_json(replace(feedback, document=None, life=life), HTTPStatus.ACCEPTED)


def get_background(call: Call, status: int = HTTPStatus.OK) -> Response:
    """Describe the background of the live profiles."""
    backend, current = call.backend, call.backend.backgrounds.current
    outdated = len(backend.profiles.outdated())
    return as_json(
        shapes.BackgroundState(len(current.documents), current.term_vectors.encoder, backend.preparing, outdated),
        status,
    )


def renew_background(call: Call) -> Response:
    """Take a new background from the topic, and train the live profiles again. This goes on after the answer."""
    call.backend.ask_for_new_background()
    return get_background(call, HTTPStatus.ACCEPTED)


_PROFILE = "/api/profiles/{name}"
_PAGED = ("limit", "cursor")

ROUTES = [
    Route("GET", "/api/profiles", list_profiles, (200, 422), None, shapes.Profiles, ("owner", *_PAGED)),
    Route("GET", _PROFILE, get_profile, (200, 404), None, shapes.ShownProfile),
    Route(
        "PUT",
        _PROFILE,
        put_profile,
        (200, 201, 409, 412, 422, 429),
        shapes.Definition,
        shapes.ShownProfile,
        ("If-Match", "If-None-Match"),
    ),
    Route("DELETE", _PROFILE, delete_profile, (204, 404, 409, 412), None, None, ("If-Match",)),
    Route("GET", f"{_PROFILE}/questions", list_questions, (200, 404, 422, 429), None, shapes.Questions, ("limit",)),
    Route("GET", f"{_PROFILE}/judgements", list_judgements, (200, 404), None, shapes.Judgements),
    Route("POST", "/api/preview", post_preview, (200, 422, 429), shapes.Draft, shapes.Preview),
    Route("GET", "/api/matches", list_matches, (200, 404, 422), None, shapes.Matches, ("profile", *_PAGED)),
    Route("POST", "/api/feedback", post_feedback, (202, 404, 409, 422), shapes.Feedback, shapes.Feedback),
    Route("GET", "/api/background", get_background, (200,), None, shapes.BackgroundState),
    Route("POST", "/api/background", renew_background, (202, 409), None, shapes.BackgroundState),
]
