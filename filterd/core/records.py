"""The records that pass between the stages, and out to users."""

from datetime import datetime
from typing import Any

from msgspec import Struct

Source = dict[str, str | int]
"""Where a document is: `file` and `line`, or `topic`, `partition` and `offset`."""


class Document(Struct, gc=False):
    """A document as the engine sees it: `text` is the visible text, and `html` the markup it came from, if any."""

    id: str
    title: str = ""
    text: str = ""
    timestamp: datetime | None = None  # always in UTC
    source: Source = {}
    meta: dict[str, Any] = {}
    topics: tuple[str, ...] = ()
    html: str | None = None


class Why(Struct, gc=False, omit_defaults=True):
    """The strongest evidence for a match."""

    terms: list[str]  # the words that scored most, and the terms of a rule that hit
    phrases: list[str]
    prototype: str | None  # the id of the profile's nearest example
    rule: str | None = None  # the rule that delivered the document, where no score did; of a long one, its start
    entities: list[str] = []  # of the profile's watch list, the most prominent first


class Snippet(Struct, gc=False):
    """A passage of a document in plain text, and the start and end of each piece of evidence, in its characters."""

    text: str
    highlights: list[tuple[int, int]]


class Match(Struct, gc=False, omit_defaults=True):
    id: str
    profile: str
    doc_id: str
    score: float
    timestamp: datetime | None
    title: str
    why: Why
    model: str
    source: Source
    meta: dict[str, Any]
    duplicate_of: str | None = None
    snippet: Snippet | None = None  # these two only if `include` names them
    document: dict[str, Any] | None = None
    updates: str | None = None  # the id of the match of this document's earlier text
    owner: str | None = None  # of the profile, when it matched


class Candidate(Struct, gc=False):
    """One document's matches, before routing."""

    position: int  # of the document in its batch
    matches: list[Match]


class Delivery(Struct, frozen=True, gc=False, array_like=True):
    """What a profile asks of the route stage. Durations are in seconds."""

    route: str | None = None
    top_k: int = 10
    window: float = 3600.0
    cap: int | None = None
    cap_period: float = 3600.0
    drop_duplicates: bool = False
    notify: tuple[str, ...] = ()  # names of destinations


class Judgement(Struct, gc=False):
    """A user's verdict on a document, for one profile."""

    document: Document
    relevant: bool
