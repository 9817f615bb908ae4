"""Which names Kafka allows for a topic, and how much of that length the names that filterd derives need."""

import re

DIGESTS_SUFFIX = ".digests"  # after a route
CHECKPOINTS_SUFFIX = ".internal.checkpoints"  # the longest that follows a prefix

_LONGEST_NAME = 249
_NAME = re.compile(rf"(?!\.\.?\Z)[A-Za-z0-9._-]{{1,{_LONGEST_NAME}}}")


def is_topic_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def naming_rule(suffix: str = "") -> str:
    """Say, for an error message, what a name may hold if `suffix` must fit after it."""
    return f"1 to {_LONGEST_NAME - len(suffix)} ASCII letters, digits, dots, hyphens and underscores"
