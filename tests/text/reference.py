"""The tokeniser in plain Python: one regular expression over the kinds of a text's characters.

It knows no spelling variants. test_spelling_variants.py ties the current folding to this one.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from filterd.text import characters
from filterd.text.tokens import IDENTITY_BASE, JOINED, NUMBER, SENTENCE_START, STEM_LENGTH, UNSPACED, WORD, tokenise

describe = cache(characters.describe)

_LETTERS = dict(zip(range(characters.SPACE, characters.DIGIT + 1), " n-msulpd", strict=True))
_TOKEN = re.compile(r"[lpd](?:-*[lpdm])*|[su](?:-*m)*")


class Token(NamedTuple):
    folded: str
    start: int  # in characters
    end: int
    flags: int


def tokens_of(text):
    kinds = "".join(_LETTERS[describe(character)[0]] for character in text)
    found = []
    for token in _TOKEN.finditer(kinds):
        start, end = token.span()
        gap = kinds[found[-1].end : start] if found else "nn"
        flags = {"s": 0, "u": WORD | UNSPACED, "d": WORD | NUMBER}.get(token[0][0], WORD)
        flags |= 0 if gap.strip("-") else JOINED
        found.append(Token(_fold(text[start:end], token[0]), start, end, flags))
        if gap.count("n") >= 2 or _follows_a_stop(text, found):
            found[-1] = found[-1]._replace(flags=flags | SENTENCE_START)
    return found


def _fold(written, kinds):
    folded, base = "", ""
    for character, kind in zip(written, kinds, strict=True):
        base = base if kind in "m-" else kind
        if kind != "m" or base not in "pd":
            folded += describe(character)[1]
    return unicodedata.normalize("NFD", folded)


def _mark(text, token):
    if token.flags & WORD:
        return "word"
    if unicodedata.normalize("NFD", text[token.start])[0] in "！？" or token.folded[0] in "。।॥؟۔։።፧။។៕།‼⁇⁈⁉":
        return "full stop"
    if token.folded[0] in "\"')]}»›」』】》〉":
        return "closer"
    return {".": "period", "…": "period", "!": "stop", "?": "stop"}.get(token.folded[0], "sign")


def _follows_a_stop(text, tokens):
    new, at = tokens[-1], len(tokens) - 2
    while at >= 0 and _mark(text, tokens[at]) == "closer" and tokens[at].flags & JOINED:
        at -= 1
    mark = _mark(text, tokens[at]) if at >= 0 else None
    is_spaced = not new.flags & JOINED
    if mark == "full stop":
        return is_spaced or _mark(text, new) in ("word", "sign")
    if mark == "period" and tokens[at].flags & JOINED:
        is_small = new.flags & WORD and _initial(text, new).islower()
        return is_spaced and not is_small and not _is_abbreviation(text, tokens[at - 1])
    return mark in ("period", "stop") and is_spaced


def _initial(text, token):
    return unicodedata.normalize("NFD", text[token.start])[0]


def _is_abbreviation(text, token):
    kind, initial = describe(text[token.start])[0], _initial(text, token)
    if kind == characters.PLAIN_LETTER:
        return len(token.folded) <= (1 if initial.islower() else 2)
    return kind == characters.LETTER and initial.isupper() and len(token.folded) == 1


def code(folded):
    return sum(ord(letter) * int(IDENTITY_BASE) ** power for power, letter in enumerate(reversed(folded))) % 2**64


def stem(folded):
    return code(folded[:STEM_LENGTH])


def magnitude(folded, base):
    total = np.float32(0)
    with np.errstate(over="ignore"):
        for letter in folded:
            total = total * np.float32(base) + np.float32(ord(letter))
    return float(total)


def assert_equals_reference(documents, base=2.0):
    tokens = tokenise(documents, base, characters.FORMAT_1_FOLDING)
    fields = [field for document in documents for field in (document.title, document.text)]
    columns = (tokens.codes, tokens.stems, tokens.magnitudes, tokens.starts, tokens.ends, tokens.flags)
    for number, text in enumerate(fields):
        part = slice(*tokens.bounds[number : number + 2])
        offsets = tokens.offsets[number] + np.cumsum([0, *(len(character.encode()) for character in text)])
        expected = [
            (code(word), stem(word), magnitude(word, base), *offsets[[start, end]], flags)
            for word, start, end, flags in tokens_of(text)
        ]
        assert list(zip(*(column[part].tolist() for column in columns), strict=True)) == expected, ascii(text)
