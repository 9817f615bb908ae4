"""The kernel that tells whether a term matches at a token."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, subroutine
from filterd.rules.patterns import (
    APART,
    NO_DOMAIN_AFTER,
    NO_PART_AFTER,
    NO_PART_BEFORE,
    NO_WORD_BEFORE,
    TOUCHING,
    UNBROKEN,
)
from filterd.text.characters import CLASS_SHIFT, FOLDS, KINDS, SPELLINGS
from filterd.text.tokens import JOINED, NUMBER, STEM_LENGTH, UNSPACED, WORD, Tokens
from filterd.text.words import code_of, fold_token, spell_token, word_room

MAX_SKIPPED_MARKS = 500
"""Punctuation marks inside one match. The limit keeps a text of nothing but marks from costing its length squared."""

_DOT, _COMMA, _PLUS, _HASH, _AMPERSAND, _SMALL_A, _SMALL_Z = map(ord, ".,+#&az")
_HYPHEN, _UNDERSCORE, _AT = map(ord, "-_@")
_NUKTA_CLASS = 7
_FLAG_LETTERS = (0x1F1E6, 0x1F1FF)  # a flag is two of them


class Alphabet(NamedTuple):
    """The tables of `filterd.text.characters`, and room for one word."""

    kinds: Array
    folds: Array
    spellings: Array
    word: Array


def alphabet_for(*batches: Tokens) -> Alphabet:
    word = max((word_room(tokens.offsets) for tokens in batches), key=len)
    return Alphabet(KINDS, FOLDS, SPELLINGS, word)


@subroutine
def match_end(steps: Array, slop: int, tokens: Tokens, segment: int, start: int, alphabet: Alphabet) -> int:
    """Return the token after a match that begins at `start` and stays in its title, text or value; or -1.

    Steps that cannot be parted form a run. Taking each run at its earliest place leaves most room for the others.
    """
    low, high = tokens.bounds[segment], tokens.bounds[segment + 1]
    if _continues(tokens, start, -1, low, high) or _is_second_of_flag(tokens, start, low):
        return -1
    marks = MAX_SKIPPED_MARKS
    at = start
    first = 0
    while first < len(steps):
        size = 1
        while first + size < len(steps) and steps[first + size].link != APART:
            size += 1
        while True:
            if at + size > high:
                return -1
            taken = 0
            while taken < size and _takes(steps[first + taken], tokens, at + taken, alphabet):
                if steps[first + taken].edges and _is_inside_whole(
                    steps[first + taken].edges, tokens, at + taken, high
                ):
                    break
                taken += 1
            last = at + size - 1
            if taken == size and (steps[first + size - 1].prefix or not _has_suffix(tokens, last, high)):
                is_final = first + size == len(steps)
                if not is_final or steps[first + size - 1].prefix or not _continues(tokens, last, 1, low, high):
                    break
            slop -= tokens.flags[at] & WORD != 0
            marks -= tokens.flags[at] & WORD == 0
            if first == 0 or slop < 0 or marks < 0:
                return -1
            at += 1
        at += size
        first += size
    return at


@subroutine
def window_end(tokens: Tokens, segment: int, after: int, distance: int) -> int:
    """Return the token before which a match must start, to have at most `distance` words between `after` and itself."""
    end, marks = after, MAX_SKIPPED_MARKS
    while end < tokens.bounds[segment + 1] and distance >= 0 and marks >= 0:
        distance -= tokens.flags[end] & WORD != 0
        marks -= tokens.flags[end] & WORD == 0
        end += 1
    return end


@subroutine
def _takes(step: Any, tokens: Tokens, at: int, alphabet: Alphabet) -> bool:
    if tokens.flags[at] & WORD != step.word:  # ² has the code of 2
        return False
    if step.prefix == 0:
        if tokens.codes[at] != step.code:
            return False
    elif step.prefix >= STEM_LENGTH and tokens.stems[at] != step.stem:
        return False
    is_parted = not tokens.flags[at] & JOINED
    if is_parted and (step.link == TOUCHING or (step.link == UNBROKEN and not _is_wrapped(tokens, at))):
        return False

    kinds, folds, spellings, word = alphabet
    start: Any = np.int64(tokens.starts[at])
    if step.prefix:
        length = fold_token(tokens.buffer, start, kinds, folds, word)[0]
        if not can_cut(word, length, step.prefix) or code_of(word, step.prefix) != step.code:
            return False
    if step.cased_code:
        length = spell_token(tokens.buffer, start, kinds, spellings, word)
        wanted = step.cased_prefix if step.prefix else length
        return can_cut(word, length, wanted) and bool(code_of(word, wanted) == step.cased_code)
    return True


@subroutine
def can_cut(word: Array, length: int, prefix: int) -> bool:
    """Tell whether a prefix can end here. It cannot part a letter from a mark that makes it another: и* is not й."""
    if prefix >= length:
        return prefix == length
    point = word[prefix] & ((1 << CLASS_SHIFT) - 1)
    is_accent, is_hamza = 0x300 <= point <= 0x36F, 0x653 <= point <= 0x655  # hamza is left only in `cased:`
    return not (is_accent or is_hamza or word[prefix] >> CLASS_SHIFT == _NUKTA_CLASS)


@inlined
def _is_wrapped(tokens: Tokens, at: int) -> bool:
    """Tell whether only a line break or a zero-width space comes before a token. Korean breaks lines between words."""
    buffer = tokens.buffer
    start, size = np.int64(tokens.ends[at - 1]), np.int64(tokens.starts[at]) - np.int64(tokens.ends[at - 1])
    if size == 3:
        return bool(buffer[start] == 0xE2 and buffer[start + 1] == 0x80 and buffer[start + 2] == 0x8B)
    lead, second = buffer[start + size], buffer[start + size + 1]
    is_hangul = 0xEA <= lead <= 0xED or (lead == 0xE1 and 0x84 <= second <= 0x87)
    return not is_hangul and buffer[start + size - 1] == 10 and (size == 1 or (size == 2 and buffer[start] == 13))


@subroutine
def _is_single_letter(tokens: Tokens, at: int) -> bool:
    """The code of one character is its code point."""
    return bool(tokens.flags[at] & (WORD | UNSPACED | NUMBER) == WORD and tokens.codes[at] < 0x110000)


@subroutine
def _continues(tokens: Tokens, at: int, direction: int, low: int, high: int) -> bool:
    """Tell whether a token is only a piece of a figure (3.5, 1,000) or of initials (U.S.A, R&D) that go on."""
    mark, other = at + direction, at + 2 * direction
    if other < low or other >= high or not tokens.flags[mark] & tokens.flags[max(at, other)] & JOINED:
        return False
    code = tokens.codes[mark]
    if tokens.flags[at] & tokens.flags[other] & NUMBER:
        place = np.int64(tokens.starts[mark])
        is_comma = tokens.buffer[place] == _COMMA  # not the full-width one, which parts clauses with no space
        return bool((code == _DOT or is_comma) and not _SMALL_A <= tokens.buffer[place - 1] | 32 <= _SMALL_Z)
    return (
        bool((code == _DOT) | (code == _AMPERSAND))
        and _is_single_letter(tokens, at)
        and _is_single_letter(tokens, other)
    )


@inlined
def _is_second_of_flag(tokens: Tokens, at: int, low: int) -> bool:
    """Flags in a row pair up from the first."""
    first = at
    while first >= max(low, at - MAX_SKIPPED_MARKS) and _FLAG_LETTERS[0] <= tokens.codes[first] <= _FLAG_LETTERS[1]:
        first -= 1
        if not tokens.flags[first + 1] & JOINED:
            break
    return first < at and (at - first) % 2 == 0


@subroutine
def _is_inside_whole(edges: int, tokens: Tokens, at: int, high: int) -> bool:
    """Tell whether a handle, tag or address goes on past this token. No field's first token is JOINED."""
    flags, codes = tokens.flags, tokens.codes
    if edges & NO_WORD_BEFORE:  # but tags are written in a row: #rust#go
        follows_word = flags[at] & JOINED and flags[at - 1] & (WORD | UNSPACED) == WORD
        return bool(follows_word and not (flags[at - 1] & JOINED and codes[at - 2] == codes[at] == _HASH))
    if edges & NO_PART_BEFORE:
        if not flags[at] & JOINED:
            return False
        mark = codes[at - 1]
        is_joint = (mark == _DOT) | (mark == _HYPHEN) | (mark == _PLUS)
        return bool(mark == _UNDERSCORE or (is_joint and flags[at - 1] & JOINED and flags[at - 2] & WORD))
    if at + 1 >= high or not flags[at + 1] & JOINED:
        return False
    mark = codes[at + 1]
    joins_word = at + 2 < high and flags[at + 2] & (WORD | UNSPACED | JOINED) == WORD | JOINED
    if edges & NO_DOMAIN_AFTER:  # a capital starts a sentence whose space is missing
        return bool(mark == _DOT and joins_word and _SMALL_A <= tokens.buffer[tokens.starts[at + 2]] <= _SMALL_Z)
    is_joint = (mark == _DOT) | (mark == _HYPHEN) | (mark == _AT)
    goes_on_unspaced = flags[at] & UNSPACED and flags[at + 1] & WORD
    return bool(edges & NO_PART_AFTER and (mark == _UNDERSCORE or goes_on_unspaced or (is_joint and joins_word)))


@subroutine
def _has_suffix(tokens: Tokens, at: int, high: int) -> bool:
    """Tell whether signs that follow make another name of a token: C is not C#, and C+ is not C++."""
    if at + 1 >= high or not tokens.flags[at + 1] & JOINED:
        return False
    sign = tokens.codes[at + 1]
    if sign != _PLUS and sign != _HASH:
        return False
    joins_words = at + 2 < high and tokens.flags[at + 2] & (WORD | UNSPACED | NUMBER | JOINED) == WORD | JOINED
    return bool(tokens.codes[at] == sign or (_is_single_letter(tokens, at) and not joins_words))
