"""Words that a document writes in two parts: across a line's end, or with a hyphen or an apostrophe inside.

The tokeniser cannot join them, as "long-\\nterm" is two words and "pipe-\\nline" is one. So a term is tried both ways.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, subroutine
from filterd.text import octets
from filterd.text.octets import in_range
from filterd.text.tokens import JOINED, NUMBER, SENTENCE_START, UNSPACED, WORD, Tokens
from filterd.text.words import fold_token, spell_token

LINE_END, HYPHEN, APOSTROPHE = range(1, 4)
"""What may stand between the parts. Each includes those before it."""

_HYPHEN, _APOSTROPHE = map(ord, "-'")
_STARTS_JOINT = np.isin(np.arange(256), [joint.encode()[0] for joint in "-'`\xad’ʼ"])  # by first byte


@subroutine
def has_broken_line(buffer: Array, start: int, end: int) -> bool:
    """Tell quickly whether a line of these bytes may end in a hyphen, by the last byte of each kind of hyphen."""
    for at in range(start, end, octets.WIDTH):
        hyphens = in_range(buffer, at, 45, 45) | in_range(buffer, at, 0xAD, 0xAD) | in_range(buffer, at, 0x90, 0x91)
        after_space = in_range(buffer, at + 1, 32, 32) & in_range(buffer, at + 2, 10, 13)
        if hyphens & (in_range(buffer, at + 1, 10, 13) | after_space):
            return True
    return False


@inlined
def may_go_on(tokens: Tokens, at: int) -> bool:
    """Tell quickly whether it is worth looking for a `second_part`."""
    return bool(_STARTS_JOINT[tokens.buffer[np.uint64(tokens.ends[np.uint64(at)])]])


@subroutine
def second_part(tokens: Tokens, at: int, high: int, joints: int) -> int:
    """Return the token that may be the rest of the word at `at`, or -1."""
    buffer, flags, end = tokens.buffer, tokens.flags, np.int64(tokens.ends[at])
    if at + 1 >= high or flags[at] & (WORD | UNSPACED) != WORD:
        return -1
    is_soft = buffer[end] == 0xC2 and buffer[end + 1] == 0xAD
    is_typographic = buffer[end] == 0xE2 and buffer[end + 1] == 0x80 and 0x90 <= buffer[end + 2] <= 0x91
    is_hyphen = buffer[end] == _HYPHEN or is_typographic
    is_apostrophe = joints >= APOSTROPHE and tokens.codes[at + 1] == _APOSTROPHE and flags[at + 1] & JOINED != 0
    rest = at + 1 if is_soft else at + 2
    if not (is_soft or is_hyphen or is_apostrophe) or rest >= high:
        return -1
    if flags[rest] & (WORD | UNSPACED | SENTENCE_START) != WORD or flags[at] & flags[rest] & NUMBER:
        return -1
    if flags[rest] & JOINED:
        return rest if joints >= HYPHEN else -1
    after = end + 1 + is_soft + 2 * is_typographic
    return rest if not is_apostrophe and 10 <= buffer[after + (buffer[after] == 32)] <= 13 else -1


@subroutine
def fold_parts(tokens: Tokens, at: int, rest: int, kinds: Array, folds: Array, word: Array) -> int:
    """Fold a token into `word`, and after it the token `rest` unless that is -1. Return the length."""
    first: Any = np.int64(tokens.starts[at])
    length = fold_token(tokens.buffer, first, kinds, folds, word)[0]
    if rest < 0:
        return length
    second: Any = np.int64(tokens.starts[rest])
    return length + fold_token(tokens.buffer, second, kinds, folds, word[length:])[0]


@subroutine
def spell_parts(tokens: Tokens, at: int, rest: int, kinds: Array, spellings: Array, word: Array) -> int:
    """Like `fold_parts`, but keep case and accents."""
    first: Any = np.int64(tokens.starts[at])
    length = spell_token(tokens.buffer, first, kinds, spellings, word)
    if rest < 0:
        return length
    second: Any = np.int64(tokens.starts[rest])
    return length + spell_token(tokens.buffer, second, kinds, spellings, word[length:])
