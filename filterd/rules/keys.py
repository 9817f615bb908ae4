"""The kernel that finds where a document has the rules' keys."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.hash_table import ABSENT, find
from filterd.core.kernel import Array, inlined, subroutine
from filterd.rules import program as layout
from filterd.rules.program import KeyTable
from filterd.rules.terms import Alphabet, can_cut
from filterd.text.broken_words import LINE_END, fold_parts, has_broken_line, may_go_on, second_part
from filterd.text.surroundings import has_query
from filterd.text.tokens import WORD, Tokens
from filterd.text.words import code_of, fold_token

META_SALT = np.uint64(layout.META_SALT)
_PREFIX_SALT, _STEM_SALT = np.uint64(layout.PREFIX_SALT), np.uint64(layout.STEM_SALT)
_MEASURE_SALT, _PAIR_FACTOR = np.uint64(layout.MEASURE_SALT), np.uint64(layout.PAIR_FACTOR)
_SPREAD = np.uint64(layout.SPREAD)

MOST_KEYS_A_WORD = 6
"""Besides its prefixes: itself and a pair; and if it is broken at a line's end, the whole word and three pairs."""

OCCURRENCE = np.dtype([("token", "u4"), ("segment", "i4"), ("previous", "i4")])
"""A key at a token. A segment is a title, a text or a metadata value: an index into its Tokens' `bounds`."""


class SightedKeys(NamedTuple):
    """The keys of the document at hand. An entry counts only if it has that document's stamp, so none is reset."""

    stamp: Array  # int64[1]: even, and new for each document
    stamps: Array  # int64, by key
    last_occurrences: Array  # int32, by key
    listed: Array  # int32: each that was found, once
    uncertain: Array  # int64[1]: the stamp, if a key may be in a link's query or a broken word, and so prove nothing


class Stretch(NamedTuple):
    """Some tokens of a segment, or a segment that is a measure and has none."""

    segment: int
    start: int
    end: int
    salt: np.uint64  # of the field
    is_measure: bool


def no_keys(table: KeyTable) -> SightedKeys:
    keys = table.size
    (stamp, uncertain), (last_occurrences, listed) = np.zeros((2, 1), np.int64), np.zeros((2, keys), np.int32)
    return SightedKeys(stamp, np.zeros(keys, np.int64), last_occurrences, listed, uncertain)


@subroutine
def note_keys(
    table: KeyTable,
    sighted: SightedKeys,
    tokens: Tokens,
    alphabet: Alphabet,
    stretch: Stretch,
    occurrences: Array,
    found: Any,
    occurred: Any,
) -> tuple[int, int]:
    """Add to the `found` distinct keys and the `occurred` occurrences, which must have room. Return the new counts."""
    first, salt, high = occurred, stretch.salt, tokens.bounds[stretch.segment + 1]
    if stretch.is_measure:
        occurred = _note(table, _MEASURE_SALT + salt, stretch.start, occurrences, occurred)
    for at in range(stretch.start, stretch.end):
        occurred = _note(table, tokens.codes[np.uint64(at)] + salt, at, occurrences, occurred)
    for at in range(stretch.start, stretch.end if table.has_pairs else 0):
        if tokens.flags[at] & WORD:  # a pair occurs at its first word, and passes over marks
            following = _word_from(tokens, at + 1, high)
            if following < high:
                pair = tokens.codes[at] * _PAIR_FACTOR + tokens.codes[following]
                occurred = _note(table, pair + salt, at, occurrences, occurred)
    kinds, folds, _, word = alphabet
    for at in range(stretch.start, stretch.end if len(table.prefix_lengths) else 0):
        start: Any = np.int64(tokens.starts[at])
        if table.short_initials[tokens.buffer[start]] or _may_be_key(table, tokens.stems[at] + _STEM_SALT + salt):
            length = fold_token(tokens.buffer, start, kinds, folds, word)[0]
            for prefix in table.prefix_lengths:
                if prefix > length:
                    break
                if can_cut(word, length, prefix):
                    occurred = _note(table, code_of(word, prefix) + _PREFIX_SALT + salt, at, occurrences, occurred)
    if table.has_variants and salt == 0 and stretch.start < stretch.end:
        text_start: Any = np.int64(tokens.starts[stretch.start])
        text_end: Any = np.int64(tokens.ends[min(stretch.end, high - 1)])
        is_broken = has_broken_line(tokens.buffer, text_start, text_end)
        if is_broken or has_query(tokens.buffer, text_start, text_end):
            sighted.uncertain[0] = sighted.stamp[0]
        for at in range(stretch.start, stretch.end if is_broken else 0):
            if may_go_on(tokens, at):
                occurred = _note_broken_word(table, tokens, alphabet, stretch.segment, at, occurrences, occurred)

    for place in range(first, occurred):
        occurrence = occurrences[place]
        key = occurrence.previous
        is_new = sighted.stamps[key] != sighted.stamp[0]
        occurrence.segment, occurrence.previous = stretch.segment, -1 if is_new else sighted.last_occurrences[key]
        sighted.stamps[key], sighted.last_occurrences[key] = sighted.stamp[0], place
        if is_new:
            sighted.listed[found], found = key, found + 1
    return found, occurred


@inlined
def _word_from(tokens: Tokens, start: int, high: int) -> int:
    at = start
    while at < high and not tokens.flags[at] & WORD:
        at += 1
    return at


@subroutine
def _note_broken_word(
    table: KeyTable, tokens: Tokens, alphabet: Alphabet, segment: int, at: int, occurrences: Array, count: Any
) -> Any:
    """If a word is broken at a line's end here, add the keys that it has as a whole and not by its parts."""
    low, high = tokens.bounds[segment], tokens.bounds[segment + 1]
    rest = second_part(tokens, at, high, LINE_END)
    if rest < 0:
        return count
    kinds, folds, _, word = alphabet
    first_length, length = (
        fold_parts(tokens, at, -1, kinds, folds, word),
        fold_parts(tokens, at, rest, kinds, folds, word),
    )
    code = code_of(word, length)
    count = _note(table, code, at, occurrences, count)
    for prefix in table.prefix_lengths:
        if first_length < prefix <= length and can_cut(word, length, prefix):
            count = _note(table, code_of(word, prefix) + _PREFIX_SALT, at, occurrences, count)
    before, after = at - 1, _word_from(tokens, rest + 1, high)
    while before >= low and not tokens.flags[before] & WORD:
        before -= 1
    if before >= low:
        count = _note(table, tokens.codes[before] * _PAIR_FACTOR + code, before, occurrences, count)
    if after < high:
        count = _note(table, code * _PAIR_FACTOR + tokens.codes[after], at, occurrences, count)
        rest = second_part(tokens, after, high, LINE_END)
        if rest >= 0:
            following = code_of(word, fold_parts(tokens, after, rest, kinds, folds, word))
            count = _note(table, code * _PAIR_FACTOR + following, at, occurrences, count)
    return count


@inlined
def _may_be_key(table: KeyTable, hashed: np.uint64) -> bool:
    place = hashed * _SPREAD >> table.sieve_shift
    return bool(table.sieve[place >> np.uint64(3)] >> (place & np.uint64(7)) & np.uint64(1))


@subroutine
def _note(table: KeyTable, hashed: np.uint64, token: int, occurrences: Array, count: Any) -> Any:
    """Add an occurrence if the hash is a key's, and return their number. The key waits in its `previous`."""
    if not _may_be_key(table, hashed):
        return count
    key = find(table.numbers, hashed)
    occurrences[count].token, occurrences[count].previous = token, key
    return count + (key != ABSENT)
