"""How topics and documents are spelled in TREC's space-separated files."""

import re
from urllib.parse import quote, unquote


def as_in_a_run(name: str) -> str:
    """Percent-encode spaces and control characters, which would break a run's columns or reach a terminal."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]", lambda found: quote(found[0]), name)


def plain_name(topic: str) -> str:
    """Early TREC files number a topic 051 in one place and 51 in another, and a run spells a space as %20."""
    return topic.lstrip("0") if topic.isdigit() else unquote(topic)
