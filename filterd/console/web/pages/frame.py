"""What every whole page has around its content."""

from typing import Any

from starlette.responses import Response

from filterd.console.web.calls import Call
from filterd.console.web.rendering import rendered


def whole_page(call: Call, template: str, **values: Any) -> Response:
    backend = call.backend
    return rendered(template, backend=backend, csrf_token=call.csrf_token, person=call.person, **values)
