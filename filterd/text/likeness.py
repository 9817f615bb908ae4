"""Whether two sketches are of near-duplicates. Only those that agree on a whole band are compared.

Two documents are near-duplicates if most of their word pairs are the same, as their sketches estimate it, and they do
not merely fill in one template. An edit adds, cuts or rewords; a template replaces figures, names and title. Nor may
their meaning differ: a negation, an opposite or another figure makes news of the same words.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, subroutine
from filterd.text.sketches import BINS, BORROWED, FORMAT

MIN_SIMILARITY = 0.6
TERSE_WORDS = 40  # a shorter text says little that its title does not
SHORT_WORDS = 60  # in a shorter text, one other figure is other news
PASSAGE_WORDS = 8  # so many more words may bring a negation along, and deny nothing that was said


@inlined
def band_of(sketch: Any, band: int) -> int:
    bins, at = sketch.bins, 4 * band
    return int(bins[at] | bins[at + 1] << 8 | bins[at + 2] << 16 | bins[at + 3] << 24) & 0x7F7F7F7F


@inlined
def are_alike(one: Any, other: Any) -> bool:
    used = shared = 0
    for place in range(BINS):
        used += one.bins[place] & other.bins[place] < BORROWED
        shared += (one.bins[place] == other.bins[place]) & (one.bins[place] < BORROWED)
    if other.format != FORMAT or shared < MIN_SIMILARITY * used:
        return False
    if _has_other_figures(one, other) or (one.length and other.length and _means_otherwise(one, other)):
        return False
    is_untitled = one.title[0] == 0 or other.title[0] == 0
    is_retitled = _replaced(one.title, other.title, 8) > 0
    if is_retitled and min(one.words, other.words) < TERSE_WORDS:
        return False
    return not ((is_retitled or is_untitled) and _replaced(one.names, other.names, 6) > 0)


@inlined
def _means_otherwise(one: Any, other: Any) -> bool:
    if one.figure_count == other.figure_count and one.all_figures != other.all_figures:
        return True
    longer, shorter = (one, other) if one.negations > other.negations else (other, one)
    may_be_added_passage = longer.length >= shorter.length + PASSAGE_WORDS
    if one.opening_negations != other.opening_negations or (
        one.negations != other.negations and not may_be_added_passage
    ):
        return True
    for side in range(0, len(one.sides), 2):
        gained = np.int64(one.sides[side]) - np.int64(other.sides[side])
        if gained * (np.int64(one.sides[side + 1]) - np.int64(other.sides[side + 1])) < 0:
            return True
    return _has_one_other_title_word(one, other)


@inlined
def _has_one_other_title_word(one: Any, other: Any) -> bool:
    """No list has every opposite in every language. A last word is let off, as it is often the publisher's name."""
    differences = 0
    for place in range(min(int(one.title_words) - 1, len(one.title))):
        differences += one.title[place] != other.title[place]
    return bool(one.title_words == other.title_words and differences == 1)


@inlined
def _has_other_figures(one: Any, other: Any) -> bool:
    gained, lost = _missing(one.figures, other.figures, 8), _missing(other.figures, one.figures, 8)
    if min(one.words, other.words) >= SHORT_WORDS:
        return min(gained, lost) > 1
    # A figure that comes as words go has replaced one that was spelt out.
    return bool((gained and (lost or 0 < one.words < other.words)) or (lost and 0 < other.words < one.words))


@inlined
def _replaced(one: Array, other: Array, leading: int) -> int:
    """Count the leading items that each list has and the other lacks. The rest allow for items pushed along."""
    return min(_missing(one, other, leading), _missing(other, one, leading))


@subroutine
def _missing(items: Array, among: Array, leading: int) -> int:
    missing = 0
    for place in range(leading):
        is_present = items[place] == 0
        for item in among:
            is_present |= item == items[place]
        missing += not is_present
    return missing
