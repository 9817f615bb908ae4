"""A document's sketch: a few bytes by which text/likeness.py knows a lightly edited copy of it.

It holds a one-permutation MinHash of the word pairs (or runs of four characters, in a script without spaces), and the
first few of the title's words, the opening names and the figures, which are what a template replaces. It ends with
what turns a story into another, however few words that takes: all its figures, its negations and its opposites.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.text.characters import KINDS, ROLE_SHIFT
from filterd.text.polarity import (
    FIRST_SIDE,
    NEGATION,
    NUMBER_WORD,
    OPPOSITIONS,
    OTHER,
    Lexicon,
    class_of,
    lexicon,
    may_be_listed,
    pair_key,
)
from filterd.text.sentences import CAPITAL_LATIN, CAPITAL_OTHER, CASELESS, CHARACTER
from filterd.text.tokens import JOINED, NUMBER, UNSPACED, WORD, Tokens
from filterd.text.words import decode

BINS = 48
BANDS = 12  # of four bins; only sketches that agree on a whole band are compared
BORROWED = 128  # marks a bin that no word pair fell into, and that repeats its neighbour
FORMAT = 1
_OPENING_WORDS = 60
_OPENING_TOKENS = 40
_NAME_ROLES = 1 << CAPITAL_LATIN | 1 << CAPITAL_OTHER | 1 << CASELESS | 1 << CHARACTER
MIX = np.uint64(0xD6E8FEB86659FD93)
NO_PAIR = np.uint32(0xFFFFFFFF)

SKETCH = np.dtype(
    [
        ("bins", "u1", BINS),
        ("format", "u1"),  # 0 for a document with no words, which duplicates nothing
        ("words", "u1"),  # of the text, without figures, up to 255; 0 for a table, which is as terse as can be
        ("title", "<u2", 11),
        ("names", "u1", 12),
        ("figures", "u1", 12),
        # Release 0.1.0 wrote only the fields above. Its sketches are read with zeros here.
        ("all_figures", "<u4"),  # a sum of hashes
        ("length", "<u2"),  # in words
        ("figure_count", "u1"),
        ("negations", "u1"),
        ("opening_negations", "u1"),
        ("title_words", "u1"),
        ("sides", "u1", 2 * OPPOSITIONS),  # the words on each side of each opposition
    ]
)
SKETCH_SIZE = SKETCH.itemsize


def sketches(tokens: Tokens, positions: Array) -> Array:
    """Return a sketch of SKETCH_SIZE raw bytes for each of the documents at these positions of a batch."""
    made = np.zeros(len(positions), SKETCH)
    _sketch_all(tokens, KINDS, lexicon(), np.ascontiguousarray(positions, np.int64), np.empty(512, np.uint32), made)
    return made.view(f"V{SKETCH_SIZE}")


@lean_kernel
def _sketch_all(tokens: Tokens, kinds: Array, known: Lexicon, positions: Array, room: Array, made: Array) -> None:
    least = room[:BINS]
    for place, document in enumerate(positions):
        title, text, end = tokens.bounds[2 * document], tokens.bounds[2 * document + 1], tokens.bounds[2 * document + 2]
        sketch = made[place]
        words, figures = hash_pairs(tokens, title, end, least)
        if words == 0:
            continue
        sketch.format = FORMAT
        fill_bins(least, sketch.bins)
        title_words = _list_title(tokens, title, text, sketch.title)
        sketch.words = 0 if 3 * figures > words else min(max(words - figures - title_words, 0), 255)
        _list_names(tokens, kinds, text, min(end, text + _OPENING_WORDS), sketch.names)
        if figures:
            _list_figures(tokens, text if text < end else title, end, sketch.figures)
        sketch.length, sketch.title_words = min(words, 0xFFFF), min(title_words, 255)
        _count_polarity(tokens, known, title, text, end, room, sketch)


@inlined
def _count_polarity(tokens: Tokens, known: Lexicon, title: int, text: int, end: int, room: Array, sketch: Any) -> None:
    """Counts wrap around, as they are only compared. The few tokens that may count are first listed, with no branch."""
    for start in range(title, end, len(room)):
        listed, previous = np.uint64(0), tokens.codes[max(start - 1, 0)]
        for at in range(np.uint64(start), np.uint64(min(start + len(room), end))):
            code, flags = tokens.codes[at], tokens.flags[at]
            may_count = may_be_listed(known, code) | (flags & NUMBER != 0)
            if flags & UNSPACED:
                may_count |= may_be_listed(known, pair_key(previous, code))
            room[listed], previous = at, code
            listed += np.uint64(may_count)
        for at in room[:listed]:
            code, flags = tokens.codes[at], tokens.flags[at]
            kind = NUMBER_WORD if flags & NUMBER else class_of(known, code)
            if flags & UNSPACED and kind == OTHER and at > title:
                kind = class_of(known, pair_key(tokens.codes[at - 1], code))
            if kind == NUMBER_WORD:
                sketch.all_figures += np.uint32((code * MIX ^ code * MIX >> np.uint64(29)) * MIX >> np.uint64(32))
                sketch.figure_count += 1
            elif kind == NEGATION:
                sketch.negations += 1
                sketch.opening_negations += at < text + _OPENING_TOKENS
            elif kind >= FIRST_SIDE:
                sketch.sides[kind - FIRST_SIDE] += 1


@inlined
def hash_pairs(tokens: Tokens, start: int, end: int, least: Array) -> tuple[int, int]:
    """Keep the least hash of the word pairs that fall in each bin. Return the numbers of words and of figures."""
    for place in range(BINS):
        least[place] = NO_PAIR
    recent = np.uint64(0)
    words = figures = 0
    for at in range(np.uint64(start), np.uint64(end)):
        flags = tokens.flags[at]
        # A word takes half of `recent`, a character of a script without spaces a quarter, and a mark none of it.
        bits = np.uint64(32 * (flags & WORD) - 16 * (flags & UNSPACED != 0))
        recent = recent << bits | tokens.codes[at] * MIX >> np.uint64(32) >> np.uint64(32) - bits
        pair = (recent ^ recent >> np.uint64(29)) * MIX
        where = (pair >> np.uint64(32)) * np.uint64(BINS) >> np.uint64(32)
        least[where] = min(least[where], np.uint32(pair >> np.uint64(16)) if recent else NO_PAIR)
        words += flags & WORD
        figures += flags & NUMBER != 0
    return words, figures


@inlined
def fill_bins(least: Array, bins: Array) -> None:
    """Store seven bits of each bin. Neighbours go to different bands, because they may be copies."""
    value = NO_PAIR
    for place in range(BINS):
        value = least[place]
        if value != NO_PAIR:
            break
    for place in range(BINS - 1, -1, -1):
        is_empty = least[place] == NO_PAIR
        value = value if is_empty else least[place]
        bins[place % BANDS * 4 + place // BANDS] = _digest(np.uint64(value), 127) - np.uint64(1) | is_empty * np.uint8(
            BORROWED
        )


@inlined
def _digest(code: np.uint64, largest: int) -> np.uint64:
    """Return a hash from 1 to `largest`. In a list, 0 is an unused place."""
    return ((code * MIX >> np.uint64(32)) * np.uint64(largest) >> np.uint64(32)) + np.uint64(1)


@inlined
def _list_title(tokens: Tokens, start: int, end: int, listed: Array) -> int:
    words = 0
    for at in range(start, end):
        if tokens.flags[at] & WORD:
            if words < len(listed):
                listed[words] = _digest(tokens.codes[at], 0xFFFF)
            words += 1
    return words


@inlined
def _list_names(tokens: Tokens, kinds: Array, start: int, end: int, listed: Array) -> None:
    """List the words that may be names: those with a capital, or all in a script that has none."""
    count = 0
    for at in range(np.uint64(start), np.uint64(end)):
        start_byte: Any = np.int64(tokens.starts[at])
        is_name = _NAME_ROLES >> (kinds[np.uint64(decode(tokens.buffer, start_byte)[0])] >> ROLE_SHIFT) & 1 == 1
        listed[count] = _digest(tokens.codes[at], 0xFF) * is_name
        count += is_name
        if count == len(listed):
            break


@inlined
def _list_figures(tokens: Tokens, start: int, end: int, listed: Array) -> None:
    """List the figures. 1,250.5 and 6-1/8 are one each."""
    count = 0
    at = start
    while at < end and count < len(listed):
        if tokens.flags[at] & NUMBER:
            code = tokens.codes[at]
            while (
                at + 2 < end
                and tokens.flags[at + 1] & (WORD | JOINED) == JOINED
                and tokens.flags[at + 2] & (NUMBER | JOINED) == NUMBER | JOINED
            ):
                at += 2
                code = code * MIX + tokens.codes[at]
            listed[count] = _digest(code, 0xFF)
            count += 1
        at += 1
