"""Steps that kernels take on one token: decode it, fold it, and work out its code.

A word's code is Visa's polynomial over its folded characters, `y = Σ k^i · c[L-i]`, kept in two views: modulo 2^64 with
a large odd k, which identifies the word, and as a real number with a small k, which the quantiser bins.
"""

import numpy as np

from filterd.core.kernel import Array, inlined, subroutine
from filterd.text.characters import CLASS_SHIFT, INVISIBLE, KIND_MASK, LETTER, MARK, MAX_FOLD, PLAIN_LETTER, UNLOADED
from filterd.text.spelling_variants import NIKHAHIT_CLASS, SARA_AA

IDENTITY_BASE = np.uint64(0x9E3779B97F4A7C15)
STEM_LENGTH = 5

Encoded = tuple[np.uint64, np.uint64, np.float32]
"""A token's code, the code of its stem, and its magnitude."""

_POINT_MASK = (1 << CLASS_SHIFT) - 1
_LONGEST_REORDERED_RUN = 30  # of marks; Unicode's stream-safe limit, which keeps the work linear


def word_room(offsets: Array) -> Array:
    """Return an array that can hold any word of these fields. No character folds to more than two a byte."""
    return np.empty(2 * int(np.diff(offsets).max(initial=0)) + MAX_FOLD, np.uint32)


@subroutine
def decode(buffer: Array, at: int) -> tuple[int, int]:
    """Return the code point at a position of valid UTF-8, and the next position."""
    lead = np.int64(buffer[np.uint64(at)])
    if lead < 0x80:
        return int(lead), at + 1
    second = buffer[np.uint64(at + 1)] & 63
    if lead < 0xE0:
        return (lead & 31) << 6 | second, at + 2
    third = buffer[np.uint64(at + 2)] & 63
    if lead < 0xF0:
        return (lead & 15) << 12 | second << 6 | third, at + 3
    return (lead & 7) << 18 | second << 12 | third << 6 | buffer[np.uint64(at + 3)] & 63, at + 4


@inlined
def fold_token(buffer: Array, start: int, kinds: Array, folds: Array, word: Array) -> tuple[int, int]:
    """Write the folded characters of the token at `start` into `word`. Return their number and the token's end.

    Marks are put in canonical order, and carry their combining class above CLASS_SHIFT.
    """
    return _expand(buffer, start, kinds, folds, word, np.bool_(False))


@inlined
def spell_token(buffer: Array, start: int, kinds: Array, spellings: Array, word: Array) -> int:
    """Like `fold_token`, but keep case and accents, and return only the number of characters."""
    return _expand(buffer, start, kinds, spellings, word, np.bool_(True))[0]


@subroutine
def code_of(word: Array, length: int) -> np.uint64:
    """Return the code of the first characters of a folded word."""
    code = np.uint64(0)
    for place in range(length):
        code = code * IDENTITY_BASE + np.uint64(word[place] & _POINT_MASK)
    return code


@subroutine
def _expand(
    buffer: Array, start: int, kinds: Array, folds: Array, word: Array, keep_accents: np.bool_
) -> tuple[int, int]:
    length = 0
    base = UNLOADED
    at = end = start
    while True:
        point, after = decode(buffer, at)
        kind = kinds[point] & KIND_MASK
        if at > start and kind != MARK and kind != INVISIBLE and (kind < LETTER or base < LETTER):
            ends_sara_am = length > 0 and word[length - 1] >> CLASS_SHIFT == NIKHAHIT_CLASS and point in SARA_AA
            if not ends_sara_am:
                return length, end
        at = after
        if kind == INVISIBLE:
            continue
        end = at
        if kind != MARK:
            base = kind
        elif base >= PLAIN_LETTER and not keep_accents:
            continue
        for part in range(MAX_FOLD):
            folded = folds[point, part]
            if folded == 0:
                break
            place = length
            while (
                place > max(0, length - _LONGEST_REORDERED_RUN)
                and 0 < folded >> CLASS_SHIFT < word[place - 1] >> CLASS_SHIFT
            ):
                word[place] = word[place - 1]
                place -= 1
            word[place] = folded
            length += 1


@inlined
def encode_token(
    buffer: Array, start: int, kinds: Array, folds: Array, base: np.float32, word: Array
) -> tuple[Encoded, int, int]:
    """Encode the token at `start`. Return also its folded length and its end."""
    code = stem = np.uint64(0)
    magnitude = np.float32(0)
    length, end = 0, start
    # Most letters fold to one letter and have no mark after them, so that nothing needs to be expanded or reordered.
    while True:
        point, after = decode(buffer, end)
        kind = kinds[np.uint64(point)] & KIND_MASK
        if kind < LETTER or folds[np.uint64(point), 1]:
            break
        letter = folds[np.uint64(point), 0]
        code = code * IDENTITY_BASE + np.uint64(letter)
        magnitude = magnitude * base + np.float32(letter)
        length, end = length + 1, after
        stem = code if length <= STEM_LENGTH else stem
    if length and kind != MARK and kind != INVISIBLE and kind < LETTER:
        return (code, stem, magnitude), length, end
    length, end = fold_token(buffer, start, kinds, folds, word)
    return _encode_folded(word, length, base), length, end


@inlined
def _encode_folded(word: Array, length: int, base: np.float32) -> Encoded:
    code = stem = np.uint64(0)
    magnitude = np.float32(0)
    for place in range(length):
        letter = word[np.uint64(place)] & _POINT_MASK
        code = code * IDENTITY_BASE + np.uint64(letter)
        magnitude = magnitude * base + np.float32(letter)
        stem = code if place < STEM_LENGTH else stem
    return code, stem, magnitude


@inlined
def encode_bytes(first: np.uint64, second: np.uint64, length: np.int32, base: np.float32) -> Encoded:
    """Encode up to 16 bytes of folded ASCII, held in two machine words, without a branch."""
    code, stem, magnitude = _extend(np.uint64(0), np.float32(0), first, length, base)
    code, _, magnitude = _extend(code, magnitude, second, np.int32(length - 8), base)
    return code, stem, magnitude


@inlined
def _extend(code: np.uint64, magnitude: np.float32, letters: np.uint64, length: np.int32, base: np.float32) -> Encoded:
    stem = code
    for place in range(8):
        letter = letters >> np.uint64(8 * place) & np.uint64(255)
        longer_code = code * IDENTITY_BASE + letter
        longer_magnitude = magnitude * base + np.float32(np.int32(letter))
        code = longer_code if place < length else code
        magnitude = longer_magnitude if place < length else magnitude
        stem = code if place < STEM_LENGTH else stem
    return code, stem, magnitude
