"""One pass over a batch's bytes that yields every word's code and every sentence's start.

A word's code is Visa's polynomial over its folded characters, `y = Σ k^i · c[L-i]`, kept in two views: modulo 2^64 with
a large odd k, which identifies the word, and as a real number with a small k, which the quantiser bins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.kernel import Array, inlined, lean_kernel
from filterd.records import Document
from filterd.text import characters
from filterd.text.characters import (
    CLASS_SHIFT,
    DIGIT,
    INVISIBLE,
    KIND_MASK,
    LETTER,
    LOWER_CASE,
    MARK,
    MAX_FOLD,
    NEWLINE,
    PAGE_BITS,
    PLAIN_LETTER,
    SYMBOL,
    UNLOADED,
    UNSPACED_LETTER,
)

IDENTITY_BASE = np.uint64(0x9E3779B97F4A7C15)
MAGNITUDE_BASE = 2.0
STEM_LENGTH = 5

WORD = 1  # not punctuation or a symbol
UNSPACED = 2  # one character of a script that is written without spaces
NUMBER = 4  # starts with a digit
JOINED = 8  # no space parts it from the token before
SENTENCE_START = 16

_LONGEST_REORDERED_RUN = 30  # of marks; Unicode's stream-safe limit, which keeps the work linear

# How firmly a mark ends a sentence: never, before a space and a capital, before a space, or always.
_NO_STOP, _PERIOD, _SPACED_STOP, _FULL_STOP, _CLOSER = range(5)
_STOPS = np.zeros(0x3020, np.uint8)
_STOPS[[ord(mark) for mark in ".…"]] = _PERIOD
_STOPS[[ord(mark) for mark in "!?"]] = _SPACED_STOP
_STOPS[[ord(mark) for mark in "。।॥؟۔։።፧။។៕།‼⁇⁈⁉"]] = _FULL_STOP
_STOPS[[ord(mark) for mark in "\"')]}»›」』】》〉"]] = _CLOSER


class Tokens(NamedTuple):
    """A batch's words and punctuation marks, as parallel arrays.

    Document `d` has its title in tokens `bounds[2d]:bounds[2d+1]` and its text in `bounds[2d+1]:bounds[2d+2]`.
    """

    buffer: Array  # uint8: each title and text in UTF-8, followed by a line feed
    offsets: Array  # int64: where each title and text starts in `buffer`
    bounds: Array  # int64
    codes: Array  # uint64
    stems: Array  # uint64: the code of the first STEM_LENGTH folded characters
    magnitudes: Array  # float32
    starts: Array  # uint32: the token as written is `buffer[start:end]`
    ends: Array  # uint32
    flags: Array  # uint8


def tokenise(documents: Sequence[Document], magnitude_base: float = MAGNITUDE_BASE) -> Tokens:
    """Tokenise a batch of under 4 GiB.

    >>> tokens = tokenise([Document("1", text="Café, CAFE")])
    >>> bool(tokens.codes[0] == tokens.codes[2])
    True
    """
    fields = [field.encode(errors="replace") for document in documents for field in (document.title, document.text)]
    offsets = np.zeros(len(fields) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, fields), np.int64, len(fields)) + 1, out=offsets[1:])
    fields.append(b"")
    buffer = np.frombuffer(b"\n".join(fields), np.uint8)

    bounds = np.zeros(len(offsets), np.int64)
    room = _most_tokens(buffer)
    columns = [np.empty(room, kind) for kind in (np.uint64, np.uint64, np.float32, np.uint32, np.uint32, np.uint8)]
    tokens = Tokens(buffer, offsets, bounds, *columns)
    word = word_room(offsets)
    while True:
        missing_pages = np.zeros(len(characters.KINDS) >> PAGE_BITS, np.bool_)
        _scan(tokens, characters.KINDS, characters.FOLDS, np.float32(magnitude_base), word, missing_pages)
        if not missing_pages.any():
            return Tokens(buffer, offsets, bounds, *(column[: bounds[-1]] for column in columns))
        for page in np.flatnonzero(missing_pages):
            characters.load_page(int(page))


def tokenise_texts(texts: Sequence[str]) -> Tokens:
    """Tokenise plain strings, each as the text of a document with no title."""
    return tokenise([Document("", text=text) for text in texts])


def spelling(tokens: Tokens, token: int) -> str:
    """Return a token as it was written."""
    return tokens.buffer[tokens.starts[token] : tokens.ends[token]].tobytes().decode()


def word_room(offsets: Array) -> Array:
    """Return an array that can hold any word of these fields. No character folds to more than two a byte."""
    return np.empty(2 * int(np.diff(offsets).max(initial=0)) + MAX_FOLD, np.uint32)


@lean_kernel
def _most_tokens(buffer: Array) -> int:
    """Bound the number of tokens: each starts a character that is no space and does not continue an ASCII word."""
    count = 1
    for at in range(1, len(buffer)):
        byte = buffer[at]
        inside_word = _is_ascii_letter(byte) & _is_ascii_letter(buffer[at - 1])
        count += (byte > 32) & (byte & 0xC0 != 0x80) & (not inside_word)
    return count


@inlined
def _is_ascii_letter(byte: int) -> bool:
    return bool(np.uint8((byte | 32) - 97) < 26)


@inlined
def _decode(buffer: Array, at: int) -> tuple[int, int]:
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


@inlined
def code_of(word: Array, length: int) -> np.uint64:
    """Return the code of the first characters of a folded word."""
    code = np.uint64(0)
    for place in range(length):
        code = code * IDENTITY_BASE + np.uint64(word[place] & ((1 << CLASS_SHIFT) - 1))
    return code


@lean_kernel
def _expand(
    buffer: Array, start: int, kinds: Array, folds: Array, word: Array, keep_accents: np.bool_
) -> tuple[int, int]:
    length = 0
    base = UNLOADED
    at = end = start
    while True:
        point, after = _decode(buffer, at)
        kind = kinds[point] & KIND_MASK
        if at > start and kind != MARK and kind != INVISIBLE and (kind < LETTER or base < LETTER):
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
def _encode(
    buffer: Array, start: int, kinds: Array, folds: Array, base: np.float32, word: Array
) -> tuple[int, int, float, int]:
    """Return the code, stem, magnitude and end of the token at `start`."""
    code = stem = np.uint64(0)
    magnitude = np.float32(0)
    at = start
    # Most words are ASCII throughout, and need no decoding, expansion or reordering.
    while buffer[np.uint64(at)] < 0x80 and kinds[buffer[np.uint64(at)]] & KIND_MASK >= LETTER:
        letter = buffer[np.uint64(at)] | 32
        code = code * IDENTITY_BASE + np.uint64(letter)
        magnitude = magnitude * base + np.float32(letter)
        at += 1
        stem = code if at - start <= STEM_LENGTH else stem
    if at > start and buffer[np.uint64(at)] < 0x80:
        return code, stem, magnitude, at  # type: ignore[return-value]

    length, at = fold_token(buffer, start, kinds, folds, word)
    code = np.uint64(0)
    magnitude = np.float32(0)
    for place in range(length):
        letter = word[place] & ((1 << CLASS_SHIFT) - 1)
        code = code * IDENTITY_BASE + np.uint64(letter)
        magnitude = magnitude * base + np.float32(letter)
        stem = code if place < STEM_LENGTH else stem
    return code, stem, magnitude, at  # type: ignore[return-value]


@lean_kernel
def _scan(tokens: Tokens, kinds: Array, folds: Array, base: np.float32, word: Array, missing_pages: Array) -> None:
    buffer = tokens.buffer
    count = np.uint64(0)
    for field in range(len(tokens.offsets) - 1):
        at = tokens.offsets[field]
        field_end = tokens.offsets[field + 1]
        line_breaks = 2  # since the last token; a blank line starts a sentence, and so does a field
        spaced = True
        stop = _NO_STOP
        after_abbreviation = False
        while at < field_end:
            point, after = _decode(buffer, at)
            traits = kinds[np.uint64(point)]
            kind = traits & KIND_MASK
            if kind < SYMBOL:
                if kind == UNLOADED:
                    missing_pages[point >> PAGE_BITS] = True
                line_breaks += kind == NEWLINE
                spaced |= kind != INVISIBLE
                at = after
                continue

            code, stem, magnitude, end = _encode(buffer, at, kinds, folds, base, word)
            mark = _NO_STOP
            if kind == SYMBOL and code < len(_STOPS):
                mark = _STOPS[code]
                if mark == _SPACED_STOP and point > 0x7F:  # full-width ！ and ？ are followed by no space
                    mark = _FULL_STOP
                elif mark == _PERIOD:
                    mark = _SPACED_STOP if spaced else _NO_STOP if after_abbreviation else _PERIOD

            starts_sentence = line_breaks >= 2
            if stop != _NO_STOP:
                starts_sentence |= (
                    (spaced or mark == _NO_STOP)
                    if stop == _FULL_STOP
                    else spaced and (stop == _SPACED_STOP or not traits & LOWER_CASE)
                )
            stop = mark if mark != _CLOSER else _NO_STOP if spaced else stop
            # An initial, or a short title such as Mr or Dr.
            after_abbreviation = (kind == PLAIN_LETTER) & (end - after <= (0 if traits & LOWER_CASE else 1))

            tokens.codes[count] = code
            tokens.stems[count] = stem
            tokens.magnitudes[count] = magnitude
            tokens.starts[count] = at
            tokens.ends[count] = end
            tokens.flags[count] = (
                WORD * (kind != SYMBOL)
                | UNSPACED * (kind == UNSPACED_LETTER)
                | NUMBER * (kind == DIGIT)
                | JOINED * (not spaced)
                | SENTENCE_START * starts_sentence
            )
            count += np.uint64(1)
            line_breaks = 0
            spaced = buffer[np.uint64(end)] == 32
            at = end + spaced
        tokens.bounds[field + 1] = count
