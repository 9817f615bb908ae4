"""Keyphrases as weighted word pairs (section 5.3 of Doucet's thesis)."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

Word = TypeVar("Word", bound=Hashable)


class Preset(NamedTuple):
    """How much a pair is worth when its words are apart in the keyphrase, or the other way round."""

    max_distance: int  # the most words between the two
    inversion: float  # the factor for the reverse order
    adjacency: float  # the factor for each word between the two
    duplication: float = 1.2  # the factor for a pair that arises more than once; the thesis gives no value


PRESETS = {
    "adj_baseline": Preset(0, 0.0, 1.0),
    "balanced": Preset(5, 0.5, 0.8),
    "no_inv": Preset(5, 0.0, 0.8),
    "dist_pen": Preset(5, 0.5, 0.2),
    "max_d": Preset(10, 0.5, 0.8),
}
"""The five runs of the thesis's table 5.2."""


def ordered_pairs(phrase: Sequence[Word], max_distance: int | None = None) -> Iterator[tuple[Word, Word, int]]:
    """Yield each two words of a phrase in their order, with the number of words between them."""
    window = len(phrase) if max_distance is None else max_distance + 1
    for place, first in enumerate(phrase):
        for distance, second in enumerate(phrase[place + 1 : place + 1 + window]):
            yield first, second, distance


def key_pairs(keyphrases: Iterable[Sequence[Word]], preset: Preset) -> dict[tuple[Word, Word], float]:
    """Return the integrity of each pair in the keyphrases. Times the pair's idf, it is the reward for a match.

    A pair that arises several times keeps its best value, raised once by the duplication bonus.

    >>> key_pairs([["crude", "oil"]], PRESETS["balanced"])
    {('crude', 'oil'): 1.0, ('oil', 'crude'): 0.5}
    """
    best: dict[tuple[Word, Word], float] = {}
    repeated = set()
    for keyphrase in keyphrases:
        for first, second, distance in ordered_pairs(keyphrase, preset.max_distance):
            forward = preset.adjacency**distance
            backward = forward * preset.inversion if first != second else 0.0
            for pair, integrity in (((first, second), forward), ((second, first), backward)):
                if integrity > 0:
                    if pair in best:
                        repeated.add(pair)
                    best[pair] = max(integrity, best.get(pair, 0.0))
    for pair in repeated:
        best[pair] *= preset.duplication
    return best


def word_share(keywords: Iterable[Sequence[Word]]) -> float:
    """Return the thesis's λ: the weight of the word score against the phrase score, which gets the rest.

    `keywords` is the whole query. An entry of two words or more is a keyphrase.

    >>> word_share([["wheat"], ["export", "subsidy"]])
    0.6
    """
    words: set[Word] = set()
    in_keyphrases: set[Word] = set()
    for keyword in keywords:
        words.update(keyword)
        if len(keyword) > 1:
            in_keyphrases.update(keyword)
    return len(words) / (len(words) + len(in_keyphrases)) if words else 1.0
