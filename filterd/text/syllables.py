"""The marks that alone tell Vietnamese syllables apart, and that folding drops: bão is a storm, and báo a newspaper."""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, lean_kernel, subroutine
from filterd.text.characters import CLASS_SHIFT, FOLDS, KINDS, SPELLINGS
from filterd.text.tokens import Tokens
from filterd.text.words import fold_token, spell_token, word_room

_MARKS = tuple(map(ord, "\u0300\u0301\u0303\u0309\u0323\u0302\u0306\u031bđ"))
_VOWELS = tuple(map(ord, "aeiouy"))
_CAPITAL_D, _SMALL_D = map(ord, "Đđ")


def tones_of(tokens: Tokens) -> Array:
    """Return the `marks_of` each token that is one Latin syllable, and 0 for the others."""
    tones = np.zeros(len(tokens.codes), np.uint16)
    if tokens.buffer.max(initial=0) >= 0x80:
        _find_tones(tokens, KINDS, FOLDS, SPELLINGS, word_room(tokens.offsets), tones)
    return tones


@lean_kernel
def _find_tones(tokens: Tokens, kinds: Array, folds: Array, spellings: Array, word: Array, tones: Array) -> None:
    for token in range(len(tones)):
        start: Any = np.int64(tokens.starts[token])
        if _is_one_syllable(word, fold_token(tokens.buffer, start, kinds, folds, word)[0]):
            tones[token] = marks_of(word, spell_token(tokens.buffer, start, kinds, spellings, word))


@subroutine
def marks_of(spelt: Array, length: int) -> int:
    """Return a bit for each kind of mark that a word has. Their places do not count, as hòa is also written hoà."""
    found = 0
    for place in range(length):
        point = spelt[place] & ((1 << CLASS_SHIFT) - 1)
        for bit, mark in enumerate(_MARKS):
            found |= (mark == (_SMALL_D if point == _CAPITAL_D else point)) << bit
    return found


@subroutine
def _is_one_syllable(folded: Array, length: int) -> bool:
    """Tell whether a word has only Latin letters, and one run of vowels."""
    runs, in_run = 0, False
    for place in range(length):
        if folded[place] > 127:
            return False
        is_vowel = folded[place] in _VOWELS
        runs, in_run = runs + (is_vowel and not in_run), is_vowel
    return runs == 1
