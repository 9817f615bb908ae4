"""The editor, and the preview of its draft."""

from http import HTTPStatus

from starlette.responses import Response

from filterd.console.problems import Problem
from filterd.console.web.api.previews import preview
from filterd.console.web.calls import Call, Route
from filterd.console.web.pages.frame import whole_page
from filterd.console.web.rendering import rendered
from filterd.core.records import Document


def editor(call: Call) -> Response:
    name = call.query.get("name")
    keys, revision = call.backend.profiles.keys(name) if name else ({}, None)
    if name and revision is None:
        raise Problem(HTTPStatus.CONFLICT, "This profile is in the model file. Edit its TOML file, and train again.")
    return whole_page(call, "editor.html", name=name or "", keys=keys, revision=revision or "")


def preview_part(call: Call) -> Response:
    if (progress := call.backend.backgrounds.progress) and not call.backend.backgrounds.is_settled:
        raise Problem(HTTPStatus.SERVICE_UNAVAILABLE, f"Learning what this stream's words mean ({progress})")
    shown, question = preview(call)
    carried = question and {"doc_id": question.id, "document": _keys_to_judge(question)}
    values = {"carried": carried, "has_answers": bool(call.body.get("answers")), "input": call.backend.names.inputs[0]}
    return rendered("preview.html", preview=shown, **values)


def _keys_to_judge(question: Document) -> dict[str, str]:
    """A question travels with its answer, as it may be recent no longer when the profile is saved."""
    date = {"timestamp": question.timestamp.isoformat()} if question.timestamp else {}
    return {"title": question.title, "text": question.text} | date


ROUTES = [
    Route("GET", "/edit", editor, parameters=("name",), role="editor"),
    Route("POST", "/parts/preview", preview_part, takes=dict, role="editor"),
]
