"""The findings of a backtest, as `--json` prints them."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from filterd.core.records import Source


class Sample(Struct, gc=False):
    """A document that is shown to the reader."""

    doc_id: str
    score: float
    title: str
    excerpt: str
    timestamp: datetime | None
    source: Source
    evidence: list[str]  # of a match: its strongest phrases and words, or the rule that delivered it
    link: str | None = None  # its `url`, if that is http or https


class ThresholdCount(Struct, gc=False):
    """How many documents a threshold would match, before repeats and duplicates are dropped and caps applied."""

    threshold: float
    matches: int


class Change(Struct):
    """A profile's deliveries, compared with those of the other model."""

    status: Literal["added", "removed", "kept"]
    matches_before: int
    gained: int
    lost: int
    best_gained: list[Sample]
    best_lost: list[Sample]  # with the other model's scores


class ProfileResult(Struct):
    name: str
    description: str
    rule: str | None
    always: str | None
    threshold: float | None  # None where there are no scores: a plain alert, or a removed profile
    matches: int  # delivered, exactly as by `replay`
    duplicates: int  # of those, the ones marked as near-duplicates
    held: int  # by the cap
    per_day: float | None  # the mean over the days that have documents
    days: dict[date, int]
    best: list[Sample]
    barely_matched: list[Sample]
    barely_missed: list[Sample]
    thresholds: list[ThresholdCount]
    change: Change | None

    def samples(self) -> list[tuple[str, list[Sample]]]:
        """Return each list of documents that is not empty, under its heading."""
        lists = [
            ("First matches" if self.threshold is None else "Best matches", self.best),
            ("Borderline: weakest matches", self.barely_matched),
            ("Borderline: nearest misses", self.barely_missed),
        ]
        if self.change:
            lists += [("Gained", self.change.best_gained), ("Lost, with their old scores", self.change.best_lost)]
        return [(heading, samples) for heading, samples in lists if samples]


class Backtest(Struct, kw_only=True):
    version: int = 1
    model: str
    against: str | None
    documents: int
    undated: int
    days: dict[date, int]  # documents by their day in UTC, in order
    profiles: list[ProfileResult]  # the most changed first, and then the busiest
