"""Plain definitions to compare the kernels with, and the thesis's example sentences."""

import itertools
from collections import Counter

import numpy as np

from filterd.core.records import Document
from filterd.phrases.sentences import read_sentences


def flat(sentences):
    words = np.array([word for sentence in sentences for word in sentence], np.int32)
    return words, np.cumsum([0, *map(len, sentences)])


def sentences_of(*texts):
    return read_sentences([[Document(str(number), text=text) for number, text in enumerate(texts)]])


def spelled(sentences, found):
    items = [(" ".join(sentences.spellings[word] for word in words), support) for words, support in found.items()]
    assert len(items) == len(dict(items))
    return dict(items)


def is_subsequence(short, long):
    rest = iter(long)
    return all(word in rest for word in short)


def subsequences(sentence, max_gap=None):
    """All of two words or more. A negative word is in none, but counts in a gap."""
    usable = [at for at, word in enumerate(sentence) if word >= 0]
    return {
        tuple(sentence[at] for at in places)
        for length in range(2, len(usable) + 1)
        for places in itertools.combinations(usable, length)
        if max_gap is None or all(b - a - 1 <= max_gap for a, b in itertools.pairwise(places))
    }


def brute_force(sentences, min_support, max_gap=None, max_word_frequency=None, owners=None):
    frequencies = Counter(itertools.chain(*sentences))
    holders = {}
    for number, sentence in enumerate(sentences):
        kept = [-1 if max_word_frequency and frequencies[word] > max_word_frequency else word for word in sentence]
        for sequence in subsequences(kept, max_gap):
            holders.setdefault(sequence, set()).add(number if owners is None else owners[number])
    maximal = {}
    for sequence in sorted(holders, key=len, reverse=True):
        if len(holders[sequence]) >= min_support and not any(is_subsequence(sequence, other) for other in maximal):
            maximal[sequence] = len(holders[sequence])
    return maximal


# Three sentences of Reuters-21578, as in figure 3.1 of Doucet 2005.
FIGURE_3_1 = [
    "The Congress subcommittee backed away from mandating specific retaliation against foreign countries for unfair "
    "foreign trade practices.",
    "He urged Congress to reject provisions that would mandate U.S. retaliation against foreign unfair trade "
    "practices.",
    "Washington charged France, West Germany, the U.K., Spain and the EC Commission with unfair practices on behalf of "
    "Airbus.",
]
