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
from filterd.rules.program import KEYWORD, LITERAL, NAME, TICKER
from filterd.text.broken_words import APOSTROPHE, HYPHEN, LINE_END, fold_parts, may_go_on, second_part, spell_parts
from filterd.text.characters import CLASS_SHIFT, FOLDS, KINDS, SPELLINGS
from filterd.text.surroundings import (
    is_among_capitals,
    is_in_code,
    is_in_query,
    is_in_vietnamese,
    is_inside_word,
)
from filterd.text.syllables import marks_of
from filterd.text.tokens import JOINED, NUMBER, SENTENCE_START, STEM_LENGTH, UNSPACED, WORD, Tokens
from filterd.text.words import code_of, word_room

MAX_SKIPPED_MARKS = 500
"""Punctuation marks inside one match. The limit keeps a text of nothing but marks from costing its length squared."""

JOINTS = (0, LINE_END, HYPHEN, APOSTROPHE, LINE_END)
"""By usage, what may stand between the two parts of a word."""

_DOT, _COMMA, _PLUS, _HASH, _AMPERSAND, _SMALL_A, _SMALL_Z = map(ord, ".,+#&az")
_HYPHEN, _UNDERSCORE, _AT, _EQUALS, _COLON = map(ord, "-_@=:")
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
def match_end(steps: Array, slop: int, usage: int, tokens: Tokens, segment: int, start: int, alphabet: Alphabet) -> int:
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
        mark_before, is_prefix = steps[first].mark_before, steps[first + size - 1].prefix > 0
        needs_mark = first > 0 and usage >= NAME and mark_before in (_COMMA, _COLON)
        while True:
            if at + size > high or (
                first and usage >= KEYWORD and tokens.flags[at] & SENTENCE_START and not mark_before
            ):
                return -1
            lacks_mark = needs_mark and tokens.codes[at - 1] != mark_before
            end = -1 if lacks_mark else _run_end(steps[first : first + size], usage, tokens, segment, at, alphabet)
            if end >= 0 and (is_prefix or not _has_suffix(tokens, end - 1, high)):
                is_final = first + size == len(steps)
                if not is_final or is_prefix or not _continues(tokens, end - 1, 1, low, high):
                    break
            is_word = tokens.flags[at] & WORD != 0 and not (usage == NAME and _is_initial(tokens, at))
            slop -= is_word
            marks -= not is_word
            if first == 0 or slop < 0 or marks < 0:
                return -1
            at += 1
        at = end
        first += size
    return -1 if usage != LITERAL and _is_out_of_place(steps, usage, tokens, segment, start, at - 1) else at


@inlined
def _run_end(steps: Array, usage: int, tokens: Tokens, segment: int, start: int, alphabet: Alphabet) -> int:
    """Each step takes one token, or else the two parts of a word."""
    at, high = start, tokens.bounds[segment + 1]
    for step in steps:
        if at >= high:
            return -1
        last = at
        if not _takes(step, tokens, at, -1, alphabet):
            is_possible = usage != LITERAL and may_go_on(tokens, at)
            last = second_part(tokens, at, high, JOINTS[usage]) if is_possible else -1
            if last < 0 or not _takes(step, tokens, at, last, alphabet):
                return -1
        elif step.tones and usage != LITERAL and _has_other_tones(step.tones, tokens, segment, at, alphabet):
            return -1
        if step.edges and _is_inside_whole(step.edges, tokens, at, high):
            return -1
        at = last + 1
    return at


@inlined
def _is_out_of_place(steps: Array, usage: int, tokens: Tokens, segment: int, first: int, last: int) -> bool:
    if tokens.flags[first] & JOINED and is_in_query(tokens, first):
        asks_for_query = False  # as "utm_source=twitter" does
        for step in steps:
            asks_for_query |= step.code == _EQUALS
        if not asks_for_query:
            return True
    low, high = tokens.bounds[segment], tokens.bounds[segment + 1]
    is_unspaced = (tokens.flags[first] | tokens.flags[last]) & UNSPACED
    if usage >= NAME and is_unspaced and is_inside_word(tokens, first, last, low, high):
        return True
    return usage == TICKER and (
        is_among_capitals(tokens, segment, first, last) or is_in_code(tokens, first, last, high)
    )


@subroutine
def _has_other_tones(tones: int, tokens: Tokens, segment: int, at: int, alphabet: Alphabet) -> bool:
    """A word with no marks stands for any, unless its writer uses them."""
    written = marks_of(alphabet.word, spell_parts(tokens, at, -1, alphabet.kinds, alphabet.spellings, alphabet.word))
    return written != tones and (written != 0 or is_in_vietnamese(tokens, segment, at))


@inlined
def _is_initial(tokens: Tokens, at: int) -> bool:
    return _is_single_letter(tokens, at) and not _SMALL_A <= tokens.buffer[tokens.starts[at]] <= _SMALL_Z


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
def _takes(step: Any, tokens: Tokens, at: int, rest: int, alphabet: Alphabet) -> bool:
    """`rest` is the second part of the word at `at`, or -1 to try that token alone."""
    if tokens.flags[at] & WORD != step.word:  # ² has the code of 2
        return False
    if rest < 0 and step.prefix == 0 and tokens.codes[at] != step.code:
        return False
    if rest < 0 and step.prefix >= STEM_LENGTH and tokens.stems[at] != step.stem:
        return False
    is_parted = not tokens.flags[at] & JOINED
    if is_parted and (step.link == TOUCHING or (step.link == UNBROKEN and not _is_wrapped(tokens, at))):
        return False

    kinds, folds, spellings, word = alphabet
    if step.prefix or rest >= 0:
        length = fold_parts(tokens, at, rest, kinds, folds, word)
        wanted = step.prefix if step.prefix else length
        if not can_cut(word, length, wanted) or code_of(word, wanted) != step.code:
            return False
    if step.cased_code:
        length = spell_parts(tokens, at, rest, kinds, spellings, word)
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
