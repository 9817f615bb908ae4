"""One document with all its evidence."""

from http import HTTPStatus

from starlette.responses import Response

from filterd.console.problems import Problem, not_found
from filterd.console.web.calls import Call, Route
from filterd.console.web.pages.frame import whole_page
from filterd.core.records import Snippet, Source
from filterd.engine.explain.concepts import lacking
from filterd.engine.snippets.passages import merged_spans

_SHOWN_CHARACTERS = 100_000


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
    return whole_page(
        call, "document.html", profile=profile, document=found, explanation=explanation, lacks=lacks, **values
    )


def _source_in(call: Call) -> Source:
    try:
        return {"topic": call.query["topic"], **{key: int(call.query[key]) for key in ("partition", "offset")}}
    except (KeyError, ValueError):
        raise not_found("this is no address of a document") from None


ROUTES = [
    Route("GET", "/document", document, parameters=("profile", "id", "topic", "partition", "offset"), role="reader")
]
