"""A collection's sequences as a ranked list for people to read."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from filterd.core.progress import Progress, quiet
from filterd.phrases.mining import Sequences
from filterd.phrases.sentences import Sentences
from filterd.phrases.significance import expected_supports, mutual_information, t_scores
from filterd.text.characters import UNSPACED_LETTER, describe

_SEQUENCES_AT_A_TIME = 20_000


class RankedPhrase(Struct, gc=False):
    phrase: list[str]
    support: int
    expected: float
    t: float
    pmi: float | None  # for pairs only


def rank(
    sentences: Sentences, sequences: Sequences, max_gap: int | None = None, progress: Progress = quiet
) -> Iterator[RankedPhrase]:
    """Score the sequences now, and return them by falling t. Dropped words count in lengths and in probabilities."""
    count, word_count = len(sequences.supports), len(sentences.words)
    chances = sentences.frequencies[sequences.words] / word_count
    lengths = np.diff(sentences.bounds)
    expected = np.empty(count)
    for start in range(0, count, _SEQUENCES_AT_A_TIME):
        progress("ranking phrases", start, count)
        end = start + _SEQUENCES_AT_A_TIME
        expected[start:end] = expected_supports(chances, sequences.bounds[start : end + 1], lengths, max_gap)
    scores = t_scores(sequences.supports, expected, len(lengths))
    information = mutual_information(chances, sequences.bounds, sequences.supports, word_count)

    def phrases() -> Iterator[RankedPhrase]:
        order = np.argsort(-scores, kind="stable")
        for start in range(0, count, _SEQUENCES_AT_A_TIME):
            chosen = order[start : start + _SEQUENCES_AT_A_TIME]
            figures = (column[chosen].tolist() for column in (expected, scores, information))
            for (words, support), by_chance, t, pmi in zip(sequences.take(chosen).items(), *figures, strict=True):
                spelled = [sentences.spellings[word] for word in words]
                yield RankedPhrase(spelled, support, by_chance, t, None if math.isnan(pmi) else pmi)

    return phrases()


def as_text(words: Sequence[str]) -> str:
    """Join words with spaces, but not the characters of a script that is written without them.

    >>> as_text(["new", "汽", "车"])
    'new 汽车'
    """
    unspaced = [not word.isascii() and describe(word[0])[0] == UNSPACED_LETTER for word in words]
    spaces = ("" if index == 0 or (unspaced[index - 1] and unspaced[index]) else " " for index in range(len(words)))
    return "".join(map(str.__add__, spaces, words))
