"""Erasing a document."""

from http import HTTPStatus

from starlette.responses import Response

from filterd.console.problems import Fault, invalid
from filterd.console.web.calls import Call, Route
from filterd.core.limits import MAX_ID_LENGTH


def erase_document(call: Call) -> Response:
    """Erase a document from every console's archive, for good, and withdraw the verdicts on it."""
    backend, doc_id = call.backend, call.query.get("id", "")
    if not 0 < len(doc_id) <= MAX_ID_LENGTH:
        raise invalid(Fault("id", f"expected a document's id, of at most {MAX_ID_LENGTH:,} characters"))
    backend.erase(doc_id)
    for profile, judged_id in backend.archive.verdicts():
        if judged_id == doc_id:
            backend.verdicts.send(
                profile, backend.verdicts.checked_life(profile, None), doc_id, None, None, call.person.name
            )
    return Response(status_code=HTTPStatus.NO_CONTENT)


ROUTES = [Route("DELETE", "/api/documents", erase_document, (204, 422), None, None, ("id",), role="admin")]
