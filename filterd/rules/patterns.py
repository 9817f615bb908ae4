"""From a term's text to the steps that a document's tokens must take to match it.

The document's punctuation is passed over between words, so `"St Louis"` finds "St. Louis". The term's own punctuation
is required where it is part of a name (C++, R&D, 3.5, #tag), and dropped where it only belongs to prose.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array, lean_kernel
from filterd.rules.tree import WILDCARD, Term
from filterd.text import characters
from filterd.text.tokens import JOINED, NUMBER, UNSPACED, WORD, Tokens, tokenise_texts
from filterd.text.words import code_of, fold_token, spell_token, word_room

APART, NEXT, TOUCHING, UNBROKEN = range(4)
"""How a step follows the one before: after any punctuation and slop; as the next token; as the next token with no
space before it; or as the next character of a word in a script without spaces."""

NO_WORD_BEFORE, NO_PART_BEFORE, NO_PART_AFTER, NO_DOMAIN_AFTER = 1, 2, 4, 8
"""Edges. A part is a word that a dot, hyphen or the like joins on."""

_TERMS_AT_ONCE = 4096
_WHOLES = [  # a run of steps with no space in it, written with "w" for each word; and its first and last step's edges
    (re.compile(r"[@#][w_-]*[w_]"), NO_WORD_BEFORE, NO_PART_AFTER),  # @acme, #rust
    (re.compile(r"@[w_.@-]+w"), 0, NO_PART_AFTER),  # @example.org, which is also the end of addresses
    (re.compile(r"w[w_.+-]*@[w_.-]*w"), NO_PART_BEFORE, NO_PART_AFTER),
]
_DOMAIN = re.compile(r"[w-]*w(?:\.[w-]*w)+")
_PROSE = frozenset(map(ord, '.,;:…"()[]«»‹›。、·・「」『』《》〈〉【】।॥،؛¿¡་'))
_APOSTROPHES = frozenset([ord("'")])
_SPACED_AT_WILL = frozenset(map(ord, "&/%="))


class Step(NamedTuple):
    link: int
    code: int
    stem: int
    prefix: int  # the folded length of a `prefix*`, or 0 for a whole word
    cased_code: int  # of the spelling with its case and accents, or 0 where they are ignored
    cased_prefix: int
    initial: int  # the first folded character
    word: int  # WORD, or 0 for a mark
    edges: int = 0  # what must not stand beside it, at the edge of a handle, tag or address


class _Token(Struct, frozen=True, gc=False):
    code: int
    stem: int
    flags: int
    starred: bool
    length: int
    cased_code: int
    cased_length: int
    initial: int


_NOTHING = _Token(0, 0, 0, False, 0, 0, 0, 0)


def patterns(terms: Sequence[Term]) -> Iterator[list[Step]]:
    """Yield each term's steps."""
    for start in range(0, len(terms), _TERMS_AT_ONCE):
        yield from _patterns(terms[start : start + _TERMS_AT_ONCE])


def _patterns(terms: Sequence[Term]) -> Iterator[list[Step]]:
    tokens = tokenise_texts([term.text for term in terms])
    measures = np.zeros((4, len(tokens.codes)), np.uint64)
    word = word_room(tokens.offsets)
    _measure(tokens, characters.KINDS, characters.FOLDS, characters.SPELLINGS, word, measures)
    starred = tokens.buffer[tokens.ends] == ord(WILDCARD)
    columns = (tokens.codes, tokens.stems, tokens.flags, starred, *measures)
    rows = list(map(_Token, *(column.tolist() for column in columns)))
    bounds = tokens.bounds[::2].tolist()
    for term, start, end in zip(terms, bounds, bounds[1:], strict=False):
        yield [_step(rows[start], APART, term.cased)] if end - start == 1 else _steps(rows[start:end], term.cased)


def _steps(tokens: list[_Token], cased: bool) -> list[Step]:
    steps: list[Step] = []
    runs: list[list[tuple[int, _Token]]] = [[]]  # the tokens between spaces, each with its step's place
    kept = _NOTHING
    for before, token, after in zip([_NOTHING, *tokens], tokens, [*tokens[1:], _NOTHING], strict=False):
        if not token.flags & JOINED:
            runs.append([])
        if token.flags & WORD or _is_part_of_name(before, token, after):
            runs[-1].append((len(steps), token))
            steps.append(_step(token, _link(kept, token, after), cased))
            kept = token
        else:
            kept = _NOTHING
    for run in runs:
        if len(run) > 1:
            _mark_edges(steps, run)
    return steps


def _mark_edges(steps: list[Step], run: list[tuple[int, _Token]]) -> None:
    """A handle, tag or address is one whole: @acme is not in @acme_support, nor ops@a.org in dev.ops@a.org."""
    shape = "".join("w" if token.flags & WORD else chr(token.initial & 0xFFFFFF) for _, token in run)
    (first, _), (last, final) = run[0], run[-1]
    before, after = next(((before, after) for whole, before, after in _WHOLES if whole.fullmatch(shape)), (0, 0))
    if not after and _DOMAIN.fullmatch(shape) and final.length > 1 and not final.flags & NUMBER:
        after = NO_DOMAIN_AFTER
    steps[first] = steps[first]._replace(edges=before)
    steps[last] = steps[last]._replace(edges=0 if final.starred else after)


def _step(token: _Token, link: int, cased: bool) -> Step:
    # A script without spaces is matched by character, so there a word already matches the longer ones it starts.
    is_prefix = token.starred and token.flags & (WORD | UNSPACED) == WORD
    return Step(
        link,
        token.code,
        token.stem,
        token.length * is_prefix,
        token.cased_code if cased and token.flags & WORD else 0,
        token.cased_length * is_prefix,
        token.initial,
        token.flags & WORD,
    )


def _is_part_of_name(before: _Token, mark: _Token, after: _Token) -> bool:
    ends_word = bool(mark.flags & JOINED) and before.flags & (WORD | UNSPACED) == WORD
    starts_word = after.flags & (WORD | UNSPACED | JOINED) == WORD | JOINED
    if mark.code == ord("-"):  # it splits words, except at the very edge: BBB-, -5
        return (ends_word and after is _NOTHING) or (starts_word and before is _NOTHING)
    if mark.code == ord(".") and not mark.flags & JOINED:  # .NET
        return starts_word
    return ends_word and starts_word if mark.code in _PROSE else mark.code not in _APOSTROPHES


def _link(before: _Token, token: _Token, after: _Token) -> int:
    if before is _NOTHING or not token.flags & JOINED:
        return APART
    if before.flags & token.flags & WORD:
        return UNBROKEN if before.flags & token.flags & UNSPACED else NEXT
    is_initial = token.length == 1 and not chr(token.code).isdigit() and after.code == ord(".")
    if before.code == ord(".") and is_initial:  # J.P. Morgan is also written J. P. Morgan
        return NEXT
    return NEXT if _is_spaced_at_will(before) or _is_spaced_at_will(token) else TOUCHING


def _is_spaced_at_will(token: _Token) -> bool:
    """R&D is also written R & D, 5% as 5 %, and €5 as € 5."""
    return token.length == 1 and (token.code in _SPACED_AT_WILL or unicodedata.category(chr(token.code)) == "Sc")


@lean_kernel
def _measure(tokens: Tokens, kinds: Array, folds: Array, spellings: Array, word: Array, measures: Array) -> None:
    """Find each token's folded length, its code and length with case and accents kept, and its initial."""
    for token in range(len(tokens.codes)):
        start = np.int64(tokens.starts[token])
        measures[0, token] = fold_token(tokens.buffer, start, kinds, folds, word)[0]  # type: ignore[arg-type]
        measures[3, token] = word[0]
        length = spell_token(tokens.buffer, start, kinds, spellings, word)  # type: ignore[arg-type]
        measures[1, token] = code_of(word, length)
        measures[2, token] = length
