"""The query parameters that choose among matches, for the API and the inbox alike."""

import re
import time
from contextlib import suppress
from typing import Any, get_args

from filterd.console.archive.queries import Query, Verdict
from filterd.console.problems import Fault, invalid
from filterd.console.web.calls import Call
from filterd.core.durations import parse_duration
from filterd.core.errors import FilterdError
from filterd.documents.dates import parse_timestamp

FILTERS = ("profile", "owner", "q", "since", "until", "verdict", "unread")

_LONGEST_SEARCH = 1000  # characters


def query_in(call: Call) -> Query:
    """An empty parameter, which a form sends, is no filter. Raise Problem for one that cannot be read."""
    words, verdict = call.query.get("q", "").strip(), call.query.get("verdict") or None
    if len(words) > _LONGEST_SEARCH:
        raise invalid(Fault("q", f"expected at most {_LONGEST_SEARCH:,} characters"))
    if verdict not in (None, *get_args(Verdict)):
        raise invalid(Fault("verdict", f"expected one of {', '.join(get_args(Verdict))}"))
    chosen_verdict: Any = verdict
    if (unread := call.query.get("unread") or "false") not in ("true", "false"):
        raise invalid(Fault("unread", "expected true or false"))
    query = Query(_profiles_in(call), words, _time_in(call, "since"), _time_in(call, "until"), chosen_verdict)
    return call.backend.unread(call.person.name).only(query) if unread == "true" else query


def _profiles_in(call: Call) -> list[str] | None:
    name, owner = call.query.get("profile"), call.query.get("owner")
    names = [call.profile(name).name] if name else call.visible_profiles()
    if not owner:
        return names
    with call.backend.mirror.state() as state:
        deployed = state.catalogue.deployed
        chosen = deployed.keys() if names is None else deployed.keys() & names
        return [one for one in chosen if deployed[one].settings.owner == owner]


def _time_in(call: Call, key: str) -> float | None:
    """Read a time, or a duration, which means so long ago. A day without a time is all included."""
    if not (written := call.query.get(key, "").strip()):
        return None
    if written[-1].isalpha():
        with suppress(FilterdError):
            return time.time() - parse_duration(written)
    try:
        seconds = parse_timestamp(written).timestamp()
    except FilterdError:
        raise invalid(Fault(key, "expected a time like 2025-03-01, 2025-03-01T09:30:00Z or 7d")) from None
    return seconds + 86400 if key == "until" and re.fullmatch(r"\d{4}-\d\d-\d\d", written) else seconds
