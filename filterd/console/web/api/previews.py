"""Trying a draft on recent documents."""

from collections.abc import Sequence

from starlette.responses import Response

from filterd.console.backend import ConsoleBackend
from filterd.console.definitions import checked_name, writable_keys
from filterd.console.problems import Fault, invalid
from filterd.console.web import shapes
from filterd.console.web.api.feedback import carried_document
from filterd.console.web.calls import Call, Route, as_json, checked
from filterd.core.records import Document, Judgement
from filterd.engine.explain.concepts import concepts_of
from filterd.profiles.likely_mistakes import likely_mistakes
from filterd.signals.watch_lists import common_names

MOST_ANSWERS = 200
_PREVIEWED = 10
_LOST_PREVIEWED = 5
_MISSES_PREVIEWED = 3
_FLOOD_SHARE = 0.2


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
            if (
                document := carried_document(backend, answer) or backend.find_document(None, str(answer.doc_id))
            ) is None:
                raise invalid(Fault("answers", f"there is no recent document {answer.doc_id!r:.80}; send it along"))
            judgements.append(Judgement(document, answer.relevant))
    return judgements


ROUTES = [Route("POST", "/api/preview", post_preview, (200, 422, 429), shapes.Draft, shapes.Preview, role="editor")]
