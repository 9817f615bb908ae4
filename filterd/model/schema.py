"""The model: plain data, with arrays as little-endian bytes. Changing a field changes the file's format version."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.model.arrays import CELL, KEY_PAIR, SLANT_SIZE, Weibull
from filterd.profiles.profile import Method, Settings

_Weight = Annotated[float, Meta(ge=0, le=1e6)]
_LARGEST = 1e12  # far above what training gives, and its square still fits a float32
_LEAST_SCORE = 1e-5  # even with a threshold of 0, a document with no evidence is no match


def _require(condition: bool) -> None:
    """Kernels check no bounds, so arrays that do not fit together must never reach them."""
    if not condition:
        raise ValueError("values that do not fit together")


def _require_moderate(values: Array) -> None:
    """An overflow or a NaN would make scores that are not numbers."""
    _require(bool(np.abs(values).max(initial=0) <= _LARGEST))


class Prototype(Struct, gc=False, array_like=True):
    """An example that documents are compared with."""

    id: str
    histogram: bytes
    slant: bytes

    def __post_init__(self) -> None:
        _require(len(self.histogram) % CELL.itemsize == 0 and len(self.slant) == 4 * SLANT_SIZE)
        _require_moderate(np.frombuffer(self.slant, "<f4"))


class Phrase(Struct, gc=False, array_like=True):
    text: str
    words: bytes  # uint64 codes
    support: int  # the examples that it was mined from; 0 for the author's keyphrase

    def __post_init__(self) -> None:
        _require(len(self.words) % 8 == 0)


class Scoring(Struct, gc=False):
    """All that scoring needs of one profile.

    A document's margin is the bias, plus the `terms` signal, plus each other signal times its weight.
    For `fused`, matching/probability.py turns it into the score. For the papers' methods it is the score itself.
    """

    terms: bytes = b""  # uint64, distinct and ascending
    weights: bytes = b""  # float32
    pivot: Annotated[float, Meta(ge=0, le=_LARGEST)] = 0.0
    phrases: list[Phrase] = []
    key_pairs: bytes = b""
    prototypes: list[Prototype] = []
    bias: float = 0.0
    phrase_weight: _Weight = 0.0
    histogram_weight: _Weight = 0.0
    slant_weight: _Weight = 0.0
    threshold: Annotated[float, Meta(gt=0, le=1)] = 1 / 3

    def __post_init__(self) -> None:
        _require(len(self.terms) % 8 == 0 and len(self.terms) == 2 * len(self.weights))
        _require(len(self.key_pairs) % KEY_PAIR.itemsize == 0 and abs(self.bias) <= _LARGEST)
        _require_moderate(np.frombuffer(self.weights, "<f4"))
        _require_moderate(np.frombuffer(self.key_pairs, KEY_PAIR)["weight"])


class TrainedProfile(Struct, gc=False):
    name: str
    settings: Settings
    method: Method
    scoring: Scoring | None  # None for a plain alert
    inputs: str = ""  # a digest of all that training read, so that an unchanged profile is not trained again
    fully_judged: bool = False  # trained on labelled documents; feedback corrects it instead of retraining it
    examples: list[int] = []  # places in Model.documents
    counterexamples: list[int] = []

    @property
    def learns(self) -> bool:
        return self.scoring is not None and self.method == "fused"

    @property
    def threshold(self) -> float:
        if self.scoring is None:
            return 1.0
        return self.scoring.threshold if self.settings.threshold is None else max(self.settings.threshold, _LEAST_SCORE)


class WordRarity(Struct, frozen=True):
    """Inverse document frequencies, which the `doucet` method needs to normalise a document."""

    terms: bytes = b""  # uint64, ascending
    values: bytes = b""  # float32
    unseen: float = 1.0

    def __post_init__(self) -> None:
        _require(len(self.terms) % 8 == 0 and len(self.terms) == 2 * len(self.values))
        _require_moderate(np.append(np.frombuffer(self.values, "<f4"), self.unseen))


class Recipe(Struct, frozen=True):
    """What held-out folds showed to work across all the topics of a labelled set."""

    pivot: float
    team: tuple[str, ...]  # of the machines in learning/term_weights.py
    coefficients: tuple[float, ...]  # of the pooled calibration; see learning/recipe.py


class Model(Struct):
    profiles: list[TrainedProfile]
    weibull: Weibull
    rarity: WordRarity = WordRarity()
    sources: str = ""  # a digest of the labelled and background documents
    recipe: Recipe | None = None
    background: list[Document] = []  # a sample, kept because learning from feedback needs it again
    documents: list[Document] = []  # the profiles' examples and counterexamples, likewise
    judgements: dict[str, list[Judgement]] = {}  # by profile, even one that is gone or does not learn
    version: str = ""  # a digest of the rest

    def __post_init__(self) -> None:
        places = range(len(self.documents))
        _require(all(place in places for own in self.profiles for place in own.examples + own.counterexamples))
        _require(len({profile.name for profile in self.profiles}) == len(self.profiles))
