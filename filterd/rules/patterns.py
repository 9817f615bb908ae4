"""From a term's text to the steps that a document's tokens must take to match it.

The document's punctuation is passed over between words, so `"St Louis"` finds "St. Louis". The term's own punctuation
is required where it is part of a name (C++, R&D, 3.5, #tag), and dropped where it only belongs to prose.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array, lean_kernel
from filterd.rules.program import LITERAL, RULE_TERM, STEP
from filterd.rules.tree import WILDCARD, Term
from filterd.text import characters
from filterd.text.syllables import tones_of
from filterd.text.tokens import JOINED, NUMBER, UNSPACED, WORD, Tokens, tokenise_texts
from filterd.text.words import code_of, fold_token, spell_token, word_room

APART, NEXT, TOUCHING, UNBROKEN = range(4)
"""How a step follows the one before: after any punctuation and slop; as the next token; as the next token with no
space before it; or as the next character of a word in a script without spaces."""

NO_WORD_BEFORE, NO_PART_BEFORE, NO_PART_AFTER, NO_DOMAIN_AFTER = 1, 2, 4, 8
"""Edges. A part is a word that a dot, hyphen or the like joins on."""

_TERMS_AT_ONCE = 1 << 14
_WHOLES = [  # a run of steps with no space in it, written with "w" for each word; and its first and last step's edges
    (re.compile(r"[@#][w_-]*[w_]"), NO_WORD_BEFORE, NO_PART_AFTER),  # @acme, #rust
    (re.compile(r"@[w_.@-]+w"), 0, NO_PART_AFTER),  # @example.org, which is also the end of addresses
    (re.compile(r"w[w_.+-]*@[w_.-]*w"), NO_PART_BEFORE, NO_PART_AFTER),
]
_DOMAIN = re.compile(r"[w-]*w(?:\.[w-]*w)+")
_PROSE = frozenset(map(ord, '.,;:…"()[]«»‹›。、·・「」『』《》〈〉【】।॥،؛¿¡་'))
_APOSTROPHES = frozenset([ord("'")])
_SPACED_AT_WILL = frozenset(map(ord, "&/%="))


class _Token(Struct, frozen=True, gc=False):
    code: int
    flags: int
    starred: bool
    length: int
    initial: int


_NOTHING = _Token(0, 0, False, 0, 0)


def patterns(texts: Sequence[str], cased: Array) -> tuple[Array, Array]:
    """Return the steps of all the terms, and each term's bounds among them. `cased` says whose case matters."""
    runs = [slice(start, start + _TERMS_AT_ONCE) for start in range(0, len(texts), _TERMS_AT_ONCE)]
    parts = [(np.empty(0, STEP), np.zeros(1, np.int64)), *(_patterns(texts[run], cased[run]) for run in runs)]
    steps, sizes = zip(*parts, strict=True)
    return np.concatenate(steps, dtype=STEP), np.concatenate(sizes).cumsum()


def usage_of(term: Term) -> int:
    """Metadata is often a link or a code, which is searched as it stands."""
    return RULE_TERM if term.variants and not term.field.startswith("meta.") else LITERAL


def _patterns(texts: Sequence[str], cased: Array) -> tuple[Array, Array]:
    """Return the steps, and each term's number of them. Every token gets one, and then marks may lose theirs."""
    tokens = tokenise_texts(texts)
    flags, bounds = tokens.flags, tokens.bounds[::2]
    owners, measures = np.arange(len(texts)).repeat(np.diff(bounds)), np.zeros((4, len(flags)), np.uint64)
    _measure(tokens, characters.KINDS, characters.FOLDS, characters.SPELLINGS, word_room(tokens.offsets), measures)
    lengths, cased_codes, cased_lengths, initials = measures
    starred, is_word = tokens.buffer[tokens.ends] == ord(WILDCARD), flags & WORD != 0
    # A script without spaces is matched by character, so there a word already matches the longer ones it starts.
    is_prefix = starred & is_word & (flags & UNSPACED == 0)

    steps = np.zeros(len(flags), STEP)
    steps["code"], steps["stem"], steps["initial"], steps["word"] = tokens.codes, tokens.stems, initials, flags & WORD
    steps["prefix"], steps["cased_prefix"] = lengths * is_prefix, cased_lengths * is_prefix
    steps["cased_code"] = cased_codes * (cased[owners] & is_word)
    steps["tones"] = tones_of(tokens) * ~is_prefix
    steps["mark_before"] = np.roll(tokens.codes * (~is_word & (tokens.codes < 128)), 1)
    after_words = np.where(flags & np.roll(flags, 1) & UNSPACED, UNBROKEN, NEXT)
    steps["link"] = np.where(flags & JOINED, after_words, APART)

    is_kept = np.ones(len(steps), np.bool_)
    for term in np.unique(owners[~is_word]).tolist():
        of_term = slice(bounds[term], bounds[term + 1])
        if of_term.stop - of_term.start > 1:
            columns = (column[of_term].tolist() for column in (tokens.codes, flags, starred, lengths, initials))
            _fit_marks(list(map(_Token, *columns)), steps[of_term], is_kept[of_term])
    return steps.compress(is_kept), np.bincount(owners[is_kept], minlength=len(texts))


def _fit_marks(tokens: list[_Token], steps: Array, is_kept: Array) -> None:
    """Drop the marks of prose from a term, and link the others to their neighbours."""
    runs: list[list[tuple[int, _Token]]] = [[]]  # the tokens between spaces, each with its place
    kept = _NOTHING
    neighbours = zip([_NOTHING, *tokens], tokens, [*tokens[1:], _NOTHING], strict=False)
    for place, (before, token, after) in enumerate(neighbours):
        if not token.flags & JOINED:
            runs.append([])
        if token.flags & WORD or _is_part_of_name(before, token, after):
            runs[-1].append((place, token))
            if not kept.flags & token.flags & WORD:
                steps["link"][place] = _link(kept, token, after)
            kept = token
        else:
            is_kept[place], kept = False, _NOTHING
    for run in runs:
        if len(run) > 1:
            _mark_edges(steps, run)


def _mark_edges(steps: Array, run: list[tuple[int, _Token]]) -> None:
    """A handle, tag or address is one whole: @acme is not in @acme_support, nor ops@a.org in dev.ops@a.org."""
    shape = "".join("w" if token.flags & WORD else chr(token.initial & 0xFFFFFF) for _, token in run)
    (first, _), (last, final) = run[0], run[-1]
    before, after = next(((before, after) for whole, before, after in _WHOLES if whole.fullmatch(shape)), (0, 0))
    if not after and _DOMAIN.fullmatch(shape) and final.length > 1 and not final.flags & NUMBER:
        after = NO_DOMAIN_AFTER
    steps["edges"][first], steps["edges"][last] = before, 0 if final.starred else after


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
