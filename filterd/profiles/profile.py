"""A profile as its author wrote it, before training."""

from typing import Literal

from msgspec import Struct

from filterd.core.errors import FilterdError
from filterd.core.records import Delivery, Document

Method = Literal["fused", "visa-word", "visa-sentence", "doucet"]
PhraseMatching = Literal["adj_baseline", "balanced", "no_inv", "dist_pen", "max_d"]

Entity = tuple[str, ...]
"""A row of a watch list: a name, and then its aliases."""


class Aim(Struct, frozen=True, gc=False, array_like=True):
    """What the threshold is set for: linear utility, or a target precision or recall between 0 and 1."""

    measure: Literal["utility", "precision", "recall"] = "utility"
    target: float = 0.0


class Settings(Struct, frozen=True, gc=False, omit_defaults=True):
    """The keys of a profile file that travel with the model."""

    description: str = ""  # always evidence; a rule or a watch list narrows what it delivers
    keywords: tuple[str, ...] = ()
    rule: str | None = None
    always: str | None = None
    method: Method | None = None  # None takes the method given to `train`
    phrase_matching: PhraseMatching = "balanced"
    aim: Aim = Aim()
    threshold: float | None = None  # replaces the one that training sets
    half_life: float | None = None  # seconds of document time in which a judgement loses half its weight
    delivery: Delivery = Delivery()
    watch: tuple[Entity, ...] = ()
    owner: str = ""  # a free label
    enabled: bool = True  # a paused profile delivers nothing, and keeps what it has learned
    note: str = ""  # text for people, and never evidence

    def __post_init__(self) -> None:
        if isinstance(self.keywords, str):
            raise FilterdError(f"keywords must be a tuple of strings, such as ({self.keywords!r},)")


class Profile(Struct):
    name: str
    settings: Settings = Settings()
    examples: list[Document] = []
    counterexamples: list[Document] = []
