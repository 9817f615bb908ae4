"""What a signal is. To add one, subclass `Signal` in a module of its own, and list it in signals/registry.py.

A profile's margin is its bias, plus the `terms` signal, plus each of these signals times the profile's weight for it.
`terms` stands apart: it has no bounds, and its inverted index selects the pairs on which the others are computed.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec.structs import astuple

from filterd.core.columns import Column
from filterd.core.kernel import Array
from filterd.core.memo import Memo
from filterd.core.records import Document, Why
from filterd.core.splicing import Encoded, Texts, json_lines
from filterd.model.methods import MethodTraits
from filterd.model.schema import Scoring
from filterd.profiles.profile import Settings
from filterd.signals.batch import TokenisedBatch

Pairs = tuple[Array, Array]
"""Documents' and profiles' numbers, side by side, ordered by document and then by profile."""

UNLIMITED = 1 << 62
"""As the number of pairs after which a search may stop."""


class Corpus(Protocol):
    """Documents like the stream's: the labelled set or the background. It may be empty."""

    batch: TokenisedBatch
    memo: Memo[Hashable, Any]

    def word_probabilities(self, codes: Array) -> Array: ...

    def pair_frequencies(self, pairs: Array, max_distance: int, counted: Array) -> Array: ...


class Examples(NamedTuple):
    """What a signal learns one profile from."""

    settings: Settings
    documents: Sequence[Document]  # the relevant ones, of which there may be none
    corpus: Corpus
    others: Array  # bool: the corpus's documents that are not known to be relevant
    prefer_newest: bool  # the documents come oldest first, and are learned again after each judgement, so be quick

    def at_most(self, count: int) -> Sequence[Document]:
        """Return the newest documents or, where none are preferred, a sample."""
        return self.documents[-count:] if self.prefer_newest else sample(self.documents, count)


@dataclass
class WhyColumns:
    """The fields of `Why`, each with a list for every pair. A signal fills a column, or extends its lists."""

    terms: Column
    phrases: Column
    prototype: Column  # lists of one at most
    rule: Column  # likewise
    entities: Column

    @classmethod
    def empty(cls, count: int) -> "WhyColumns":
        return cls(**dict.fromkeys(Why.__struct_fields__, Column.empty(count)))

    @classmethod
    def of(cls, why: Why) -> "WhyColumns":
        lists = [value if isinstance(value, list) else [value] * (value is not None) for value in astuple(why)]
        return cls(*(Column.of_lists([values]) for values in lists))

    @classmethod
    def joined(cls, parts: Sequence["WhyColumns"]) -> "WhyColumns":
        return cls(**{name: Column.joined([vars(part)[name] for part in parts]) for name in Why.__struct_fields__})

    def take(self, pairs: Array) -> "WhyColumns":
        return WhyColumns(**{name: column.take(pairs) for name, column in vars(self).items()})

    def encoded(self) -> Texts:
        return json_lines(Why, **{name: Encoded.of(column) for name, column in vars(self).items()})


class Signal(ABC):
    """One kind of evidence. The class learns a profile's data, and an instance scores a list of profiles.

    Replicas must agree, so what is learned may depend only on the arguments, and a pair's value and explanation only
    on its document and its profile: never on the rest of the batch or of the list.
    """

    name: ClassVar[str]
    """The key of its weight and data in the model, and its label in `explain` and `show`."""

    @classmethod
    def learn(cls, scoring: Scoring, examples: Examples) -> Scoring:
        """Return the scoring with this signal's data, as `scoring.with_data(cls.name, data)` does."""
        return scoring

    @classmethod
    def extend(cls, scoring: Scoring, examples: Examples) -> Scoring:
        """Add newly judged examples to a profile that was trained on labelled documents, which are gone by then."""
        return scoring

    @classmethod
    def default_weight(cls, scoring: Scoring) -> float:
        """Return the weight, 0 or more, for a profile that has no labelled documents to fit one on."""
        return 0.0

    @classmethod
    def explains(cls, method: MethodTraits) -> bool:
        """Tell whether it has a part in the `why` of this method's matches, whatever its weight."""
        return False

    @abstractmethod
    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        """Build the tables for profiles, which are numbered by their place. Some may have no data for this signal.

        A scorer does so only if a profile gives the signal a weight, or if it `explains`. Data comes from a file:
        raise FilterdError if it is unfit for use.
        """

    @abstractmethod
    def values(self, batch: TokenisedBatch, pairs: Pairs) -> Array:
        """Return each pair's value, between 0 and 1. Scoring relies on that bound to skip hopeless pairs."""

    def explain(self, batch: TokenisedBatch, pairs: Pairs, why: WhyColumns) -> None:  # noqa: B027
        """Write its part of each pair's `why`. Called only if it `explains`."""


def sample(documents: Sequence[Document], size: int) -> list[Document]:
    """Return a seeded random sample, in the documents' order."""
    chosen = random.Random(0).sample(range(len(documents)), min(size, len(documents)))
    return [documents[place] for place in sorted(chosen)]
