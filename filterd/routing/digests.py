"""The record that ranks one profile's matches in one window."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from filterd.core.records import Source


class Result(Struct, gc=False):
    rank: int
    doc_id: str
    score: float
    title: str
    source: Source
    meta: dict[str, Any]


class Digest(Struct, gc=False):
    """The window has no start or end if it holds documents that came before any date in a replay."""

    id: str
    profile: str
    window_start: datetime | None
    window_end: datetime | None
    total: int
    results: list[Result]
