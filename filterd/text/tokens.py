"""One pass over a batch's bytes that yields every word's code and every sentence's start."""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.errors import FilterdError
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.text import characters, octets
from filterd.text.characters import FOLDING, KIND_MASK, LETTER, MARK, PAGE_BITS, ROLE_SHIFT, SYMBOL, Folding
from filterd.text.octets import count_bits, in_range, lowest_bit
from filterd.text.sentences import (
    FIELD_START,
    JOINED,
    LINE_BREAK,
    LONG,
    NUMBER,
    SENTENCE_START,
    SPACED,
    STEPS,
    UNSPACED,
    WORD,
)
from filterd.text.words import (
    IDENTITY_BASE,
    STEM_LENGTH,
    Encoded,
    decode,
    encode_bytes,
    encode_token,
    fold_token,
    word_room,
)

__all__ = [
    "IDENTITY_BASE",
    "JOINED",
    "MAGNITUDE_BASE",
    "NUMBER",
    "SENTENCE_START",
    "STEM_LENGTH",
    "UNSPACED",
    "WORD",
    "Tokens",
    "flatten",
    "fold_token",
    "refolded",
    "spelling",
    "tokenise",
    "tokenise_flat",
    "tokenise_texts",
]

MAGNITUDE_BASE = 2.0

_COLUMNS = [np.dtype(kind) for kind in (np.uint64, np.uint64, np.float32, np.uint32, np.uint32, np.uint8)]
_ONE = np.uint64(1)
_LANES = 8
_HIGH_BITS = np.uint64(0x8080808080808080)
_CASE_BITS = np.uint64(0x2020202020202020)
# Setting the case bit folds a letter or a digit. These turn what it makes of a mark into the mark's fold.
_ASCII_FIXES = (characters.FOLDS[:128, 0] ^ (np.arange(128) | 32)).astype(np.uint64)
_STEPS = np.ascontiguousarray(STEPS.view(np.uint16)[..., 0])  # flags and state in one load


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


def tokenise(
    documents: Sequence[Document], magnitude_base: float = MAGNITUDE_BASE, folding: Folding = FOLDING
) -> Tokens:
    """Tokenise a batch of under 4 GiB.

    >>> tokens = tokenise([Document("1", text="Café, CAFE")])
    >>> bool(tokens.codes[0] == tokens.codes[2])
    True
    """
    return tokenise_flat(*flatten(documents), magnitude_base, folding)


def tokenise_flat(buffer: Array, offsets: Array, magnitude_base: float, folding: Folding) -> Tokens:
    """The buffer must have `octets.WIDTH` bytes to spare after its end."""
    if offsets[-1] >= 1 << 32:
        raise FilterdError(f"a batch has {offsets[-1]:,} bytes of text; pass under 4 GiB at a time")
    pages = np.zeros(len(characters.LOADED), np.bool_)
    columns = _columns(_survey(buffer, pages))
    characters.load_pages(pages)
    bounds = np.zeros(len(offsets), np.int64)
    tokens = Tokens(buffer, offsets, bounds, *columns)
    _scan(tokens, folding.kinds, folding.folds, np.float32(magnitude_base), word_room(offsets))
    return Tokens(buffer, offsets, bounds, *(column[: bounds[-1]] for column in columns))


def tokenise_texts(texts: Iterable[str], folding: Folding = FOLDING) -> Tokens:
    """Tokenise plain strings, each as the text of a document with no title."""
    return tokenise_flat(*_flatten_texts(texts), MAGNITUDE_BASE, folding)


def refolded(tokens: Tokens) -> Tokens:
    """Return the tokens that the same text has under the current folding."""
    is_ascii = tokens.buffer.max(initial=0) < 0x80
    return tokens if is_ascii else tokenise_flat(tokens.buffer, tokens.offsets, MAGNITUDE_BASE, FOLDING)


def spelling(tokens: Tokens, token: int) -> str:
    """Return a token as it was written."""
    return tokens.buffer[tokens.starts[token] : tokens.ends[token]].tobytes().decode()


def flatten(documents: Sequence[Document]) -> tuple[Array, Array]:
    """Return the `buffer` and `offsets` of Tokens."""
    texts = [field for document in documents for field in (document.title, document.text)]
    try:
        fields = list(map(str.encode, texts))
    except UnicodeEncodeError:  # half of a surrogate pair
        fields = [text.encode(errors="replace") for text in texts]
    offsets = np.zeros(len(fields) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, fields), np.int64, len(fields)) + 1, out=offsets[1:])
    fields.append(bytes(octets.WIDTH))
    return np.frombuffer(b"\n".join(fields), np.uint8)[: offsets[-1]], offsets


def _flatten_texts(texts: Iterable[str]) -> tuple[Array, Array]:
    """Keep no object for each text, as a list in one document's metadata may have millions."""
    joined, offsets = bytearray(), array("q", [0])
    for text in texts:
        offsets.append(len(joined) + 1)
        joined += b"\n%b\n" % text.encode(errors="replace")
        offsets.append(len(joined))
    joined += bytes(octets.WIDTH)
    return np.frombuffer(bytes(joined), np.uint8)[: offsets[-1]], np.frombuffer(offsets, np.int64)


def _columns(room: int) -> list[Array]:
    """Carve the arrays out of one block. The allocator keeps that for the next batch, which saves its page faults."""
    block = np.empty(room * sum(kind.itemsize for kind in _COLUMNS), np.uint8)
    columns = []
    for kind in _COLUMNS:
        columns.append(block[: room * kind.itemsize].view(kind))
        block = block[room * kind.itemsize :]
    return columns


@lean_kernel
def _survey(buffer: Array, pages: Array) -> int:
    """Flag the pages that may need loading, and return a bound on the number of tokens.

    Each token starts at a character that is no space and does not continue an ASCII word.
    """
    count = _LANES  # for what `_scan` writes past the last token
    in_word = np.uint64(0)  # whether the window before ended in one
    two_byte_leads = np.uint64(0)
    for at in range(0, len(buffer), octets.WIDTH):
        letters = _ascii_letters_and_digits(buffer, at)
        visible = in_range(buffer, at, 33, 127) | in_range(buffer, at, 0xC0, 0xFF)
        count += count_bits(visible & ~(letters & (letters << _ONE | in_word)))
        in_word = letters >> np.uint64(octets.WIDTH - 1)

        two_byte_leads |= in_range(buffer, at, 0xC4, 0xDF)
        leads = in_range(buffer, at, 0xE0, 0xFF) & ~_leads_of_common_pages(buffer, at)
        while leads:
            pages[np.uint64(decode(buffer, at + lowest_bit(leads))[0] >> PAGE_BITS)] = True
            leads &= leads - _ONE
    for page in range(1, 0x800 >> PAGE_BITS):  # so few that loading them all costs less than telling them apart
        pages[page] = two_byte_leads != 0
    return count


@inlined
def _leads_of_common_pages(buffer: Array, at: int) -> Any:
    """Find the first bytes of the three-byte characters that are in `characters.COMMON_PAGES` or IDEOGRAPHS."""
    pages_20_and_30 = in_range(buffer, at, 0xE2, 0xE3) & in_range(buffer, at + 1, 0x80, 0x83)
    pages_4e_and_4f = in_range(buffer, at, 0xE4, 0xE4) & in_range(buffer, at + 1, 0xB8, 0xBF)
    pages_50_to_9f = in_range(buffer, at, 0xE5, 0xE9)
    page_ff = in_range(buffer, at, 0xEF, 0xEF) & in_range(buffer, at + 1, 0xBC, 0xBF)
    return pages_20_and_30 | pages_4e_and_4f | pages_50_to_9f | page_ff


@inlined
def _ascii_letters_and_digits(buffer: Array, at: int) -> Any:
    return in_range(buffer, at, 48, 57) | in_range(buffer, at, 65, 90) | in_range(buffer, at, 97, 122)


@lean_kernel
def _scan(tokens: Tokens, kinds: Array, folds: Array, base: np.float32, word: Array) -> None:
    """Fill in the tokens. Two fast loops take what they can, and leave the rest to a step that can take anything.

    The fast loops never move back, and that step passes at least one character, whatever the tables hold.
    """
    buffer = tokens.buffer
    count: Any = np.uint64(0)
    for field in range(len(tokens.offsets) - 1):
        at, field_end = tokens.offsets[field], tokens.offsets[field + 1] - 1
        state: Any = np.int64(FIELD_START)
        while at < field_end:
            before = at
            at, count, state = _take_ascii(tokens, kinds, base, at, field_end, count, state)
            at, count, state = _take_characters(tokens, kinds, folds, at, field_end, count, state)
            if at > before:
                continue
            point, end = decode(buffer, at)
            traits = kinds[np.uint64(point)]
            kind = traits & KIND_MASK
            is_late_mark = kind == MARK and not state & SPACED  # it belongs to a character that is already taken
            if is_late_mark:
                count -= _ONE
                at = np.int64(tokens.starts[count])
            length = 1
            if kind >= SYMBOL or is_late_mark:
                encoded, length, token_end = encode_token(buffer, at, kinds, folds, base, word)
                end = max(end, token_end)
                _write(tokens, count, encoded, at, end)
            count, state = (count + _ONE, state) if is_late_mark else _step(tokens, traits, length, count, state)
            is_spaced = buffer[np.uint64(end)] == 32
            at, state = end + is_spaced, state | is_spaced
        tokens.bounds[field + 1] = count


@inlined
def _take_ascii(
    tokens: Tokens, kinds: Array, base: np.float32, at: int, field_end: int, count: int, state: int
) -> tuple[int, int, int]:
    """Take ASCII words, marks and blanks all alike, because a branch on which comes next is often mispredicted."""
    buffer = tokens.buffer
    first_token = count
    while at < field_end and not octets.load_eight(buffer, at) & _HIGH_BITS:
        # A bit for each byte of a window. A token that reaches the window's edge may go on, and is not taken yet.
        letters = _ascii_letters_and_digits(buffer, at)
        spaces = in_range(buffer, at, 32, 32)
        size = min(lowest_bit(in_range(buffer, at, 128, 255)), field_end + 1 - at)
        firsts = ~spaces & ~(letters & letters << _ONE)
        taken = 0
        while firsts:
            start = lowest_bit(firsts)
            length = max(1, lowest_bit(~(letters >> np.uint64(start))))
            if start + length >= size or length > 16:
                break
            firsts &= firsts - _ONE
            first = buffer[np.uint64(at + start)]
            # The bytes wait in the place of the codes.
            tokens.codes[count] = (octets.load_eight(buffer, at + start) | _CASE_BITS) ^ _ASCII_FIXES[first]
            tokens.stems[count] = octets.load_eight(buffer, at + start + 8) | _CASE_BITS
            tokens.starts[count] = at + start
            tokens.ends[count] = at + start + length
            count, state = _step(tokens, kinds[first], length, count, state | (start > taken))
            taken = start + length
        passed = min(lowest_bit(firsts), size)
        at, state = at + passed, state | (passed > taken)
        if passed == 0:
            break
    # Compiled to vector instructions. It runs on into places that are yet to be written, so as to have no remainder.
    for place in range(first_token, first_token + np.uint64(np.int64(count - first_token) + _LANES - 1 & -_LANES)):
        length = np.int32(tokens.ends[place] - tokens.starts[place])
        encoded = encode_bytes(tokens.codes[place], tokens.stems[place], length, base)
        tokens.codes[place], tokens.stems[place], tokens.magnitudes[place] = encoded
    return at, count, state


@inlined
def _take_characters(
    tokens: Tokens, kinds: Array, folds: Array, at: int, field_end: int, count: int, state: int
) -> tuple[int, int, int]:
    """Take characters that are tokens or blanks by themselves: most of Chinese and Japanese, and punctuation."""
    while at < field_end:
        point, end = decode(tokens.buffer, at)
        traits = kinds[np.uint64(point)]
        kind = traits & KIND_MASK
        if (kind == MARK) | (kind >= LETTER) | (folds[np.uint64(point), 1] != 0):
            break
        folded = folds[np.uint64(point), 0]
        _write(tokens, count, (np.uint64(folded), np.uint64(folded), np.float32(folded)), at, end)
        count, state = _step(tokens, traits, 1, count, state)
        at = end
    return at, count, state


@inlined
def _write(tokens: Tokens, place: Any, encoded: Encoded, start: int, end: int) -> None:
    tokens.codes[place], tokens.stems[place], tokens.magnitudes[place] = encoded
    tokens.starts[place] = start
    tokens.ends[place] = end


@inlined
def _step(tokens: Tokens, traits: int, length: int, count: Any, state: int) -> tuple[Any, Any]:
    """Flag the token just written, and keep it unless it is a blank. Return the new count and state."""
    role = traits >> ROLE_SHIFT
    step = _STEPS[np.uint64(state), role, np.uint64(min(length, LONG))]
    tokens.flags[count] = step & 255
    return count + np.uint64(role > LINE_BREAK), np.int64(step >> 8)
