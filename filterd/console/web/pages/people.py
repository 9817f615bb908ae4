"""The admins' page of named tokens."""

from starlette.responses import Response

from filterd.console.web.calls import Call, Route
from filterd.console.web.pages.frame import whole_page


def people(call: Call) -> Response:
    with call.backend.mirror.state() as state:
        owners_in_use = {profile.settings.owner for profile in state.catalogue.deployed.values()} - {""}
    return whole_page(call, "people.html", tokens=call.backend.tokens.in_force(), owners_in_use=owners_in_use)


ROUTES = [Route("GET", "/people", people, role="admin")]
