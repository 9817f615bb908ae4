"""What each Unicode character is to the tokeniser, and what it folds to.

Folding ignores case, width, the accents of Latin and Greek letters, and what spelling_variants.py lists. Every other
mark is kept, in decomposed form, because there it makes another letter or syllable (й, が, कि).

The tables are filled a page at a time, because filling all of Unicode would add seconds to every start. `tokenise`
loads every page of a batch before any kernel looks up one of its characters, and a loaded page never changes. So no
result depends on earlier texts or on other threads.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.text import sentences, spelling_variants

UNLOADED, SPACE, NEWLINE, INVISIBLE, MARK, SYMBOL, UNSPACED_LETTER, LETTER, PLAIN_LETTER, DIGIT = range(10)
"""Kinds. A PLAIN_LETTER (Latin or Greek) sheds its accents. An UNSPACED_LETTER is a word by itself."""

KIND_MASK = 15
ROLE_SHIFT = 4
MAX_FOLD = 4
PAGE_BITS = 8
CLASS_SHIFT = 24


class Folding(NamedTuple):
    """Word codes follow from these tables, so a model must always be matched with those that it was trained with."""

    kinds: Array  # each character's kind, with its role in `sentences` above ROLE_SHIFT
    folds: Array  # each character's folded code points, zero-padded, with the combining class above CLASS_SHIFT


FOLDING, FORMAT_1_FOLDING = (
    Folding(np.zeros(0x110000, np.uint8), np.zeros((0x110000, MAX_FOLD), np.uint32)) for _ in range(2)
)
"""Model format 1 knows no spelling variants."""
KINDS, FOLDS = FOLDING
SPELLINGS = np.zeros((0x110000, MAX_FOLD), np.uint32)
"""Like FOLDS, decomposed but with case and accents kept."""
LOADED = np.zeros(len(KINDS) >> PAGE_BITS, np.bool_)
"""Whether each page is in all the tables."""

IDEOGRAPHS = range(0x4E00, 0xA000)
COMMON_PAGES = (0x00, 0x20, 0x30, 0xFF)
"""Latin-1, punctuation, kana and full-width forms. These and the IDEOGRAPHS are loaded from the start, so that English,
Chinese and Japanese text has hardly a page to look for."""

_UNSPACED_SCRIPTS = re.compile(
    r"(HALFWIDTH |VERTICAL )?(CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|KANA|HENTAIGANA|HANGUL|HANGZHOU|BOPOMOFO|YI |THAI|LAO"
    r"|KHMER|MYANMAR|TAI LE|TAI THAM|NEW TAI LUE|TAI VIET|JAVANESE|BALINESE)"
)
_LATIN_WITH_STROKE = re.compile(r"LATIN SMALL LETTER (?:DOTLESS )?([A-Z])(?: WITH .*)?")
_LIGATURES = {"æ": "ae", "œ": "oe"}
_PUNCTUATION_VARIANTS = {
    **dict.fromkeys("‘’‚‛ʼʻʽʹʾʿˈˊˋꞌꞋ´`′＇｀՚", "'"),
    **dict.fromkeys("“”„‟″ʺˮ", '"'),
    **dict.fromkeys("−⁃˗➖⁻₋", "-"),
    **dict.fromkeys("⁄∕", "/"),
    "♯": "#",
}
_LINE_BREAKS = "\n\v\f\x85\u2028\u2029"
_OTHER_SPACES = "\u200b\u1361\u2800\u3164\uffa0"  # zero-width, Ethiopic, and blanks that are used as spaces
_INVISIBLE_MARKS_AND_FILLERS = re.compile("[\u034f\u0640\u115f\u1160\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_LONE_JAMO = re.compile("[\u3131-\u318e\uffa1-\uffdc]")  # as in ㅠㅠ: no part of the syllable before
_RADICALS = re.compile("[\u2e80-\u2fd5]")  # text copied from a PDF has these for the ideographs that they look like


def describe(character: str) -> tuple[int, str]:
    """Return a character's kind and folded form, before spelling variants are unified.

    >>> describe("É") == (PLAIN_LETTER, "e")
    True
    """
    category = unicodedata.category(character)
    if character in _LINE_BREAKS:
        return NEWLINE, ""
    if category in ("Zs", "Cc") or character in _OTHER_SPACES:
        return SPACE, ""
    if category == "Cf" or _INVISIBLE_MARKS_AND_FILLERS.match(character):
        return INVISIBLE, ""
    if category == "Pd":
        return SYMBOL, "-"
    if category == "Nd":
        return DIGIT, str(unicodedata.digit(character))
    canonical = unicodedata.normalize("NFD", character)
    if canonical in _PUNCTUATION_VARIANTS:
        return SYMBOL, _PUNCTUATION_VARIANTS[canonical]

    parts = character if character in "Ŀŀ" else unicodedata.normalize("NFKD", character)  # their dot splits no word
    bases = [part for part in parts if not _is_mark(part)]
    if _LONE_JAMO.match(character) or _RADICALS.match(character):
        return UNSPACED_LETTER, parts
    # A footnote's ¹ or a list's ① is no part of the word beside it, but the ₂ of CO₂ is.
    is_letter = category[0] in "LM" or category == "Nl" or "₀" <= character <= "₉"
    if is_letter and all(base.isalnum() for base in bases) and len(parts) <= MAX_FOLD:
        return _describe_letter(parts)
    # Spelling a symbol out would join it to its neighbour: "Acme™" is not the word "acmetm".
    return SYMBOL, parts if len(bases) == 1 and bases != [" "] else canonical


def _is_mark(character: str) -> bool:
    """Hangul vowels and finals count as marks, so that a decomposed syllable is one word, like the composed one."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def _describe_letter(parts: str) -> tuple[int, str]:
    name = unicodedata.name(parts[0], "")
    if _is_mark(parts[0]):
        return MARK, parts
    if parts.isdecimal():
        return DIGIT, parts
    if name.startswith(("LATIN", "GREEK")):
        bare = "".join(part for part in parts if not _is_mark(part)).casefold()
        return PLAIN_LETTER, "".join(_without_stroke(letter) for letter in bare)
    return UNSPACED_LETTER if _UNSPACED_SCRIPTS.match(name) else LETTER, parts.casefold()


def _without_stroke(letter: str) -> str:
    """Unicode does not decompose ø, ł or ı, but readers take them for accented letters."""
    plain = _LATIN_WITH_STROKE.fullmatch(unicodedata.name(letter, ""))
    return plain[1].lower() if plain else _LIGATURES.get(letter, letter)


_ROLES = {
    SPACE: sentences.BLANK,
    NEWLINE: sentences.LINE_BREAK,
    INVISIBLE: sentences.NOTHING,
    MARK: sentences.BLANK,  # where it has no letter to join
    UNSPACED_LETTER: sentences.CHARACTER,
    DIGIT: sentences.FIGURE,
}


def _role(character: str, kind: int, folded: str) -> int:
    if kind in _ROLES:
        return _ROLES[kind]
    base = unicodedata.normalize("NFD", character)[0]
    if kind == SYMBOL:
        return sentences.ROLES_OF_MARKS.get(base) or sentences.ROLES_OF_MARKS.get(folded[0], sentences.SIGN)
    if base.islower():
        return sentences.SMALL_LATIN if kind == PLAIN_LETTER else sentences.SMALL_OTHER
    if kind == PLAIN_LETTER:
        return sentences.CAPITAL_LATIN
    return sentences.CAPITAL_OTHER if base.isupper() else sentences.CASELESS


def load_pages(needed: Array) -> None:
    """Load those that are missing, given a flag for each page. Two threads that load one page write the same values."""
    for page in np.flatnonzero(needed & ~LOADED).tolist():
        _load_page(page)


def _load_page(page: int) -> None:
    for point in range(page << PAGE_BITS, (page + 1) << PAGE_BITS):
        character = chr(point)
        kind, folded = describe(character)
        spelt = unicodedata.normalize("NFKD", character) if kind > SYMBOL else folded
        _write(SPELLINGS, point, spelt[:MAX_FOLD], unicodedata.combining)
        _write(FORMAT_1_FOLDING.folds, point, folded, unicodedata.combining)
        role = _role(character, kind, folded)
        FORMAT_1_FOLDING.kinds[point] = kind | role << ROLE_SHIFT

        unified = spelling_variants.unified(folded)
        if spelling_variants.is_raised_capital(character):
            kind, role = SYMBOL, sentences.SIGN
        elif spelling_variants.is_flag_tag(character):
            kind, role, unified = MARK, _ROLES[MARK], character
        elif spelling_variants.sheds_marks(unified):
            kind = PLAIN_LETTER
        _write(FOLDS, point, unified if unified or kind == MARK else folded, spelling_variants.combining_class)
        KINDS[point] = kind | role << ROLE_SHIFT
    LOADED[page] = True


def _write(table: Array, point: int, parts: str, class_of: Callable[[str], int]) -> None:
    for place, part in enumerate(parts):
        table[point, place] = ord(part) | class_of(part) << CLASS_SHIFT


def _load_ideographs() -> None:
    first, end = IDEOGRAPHS.start, IDEOGRAPHS.stop
    SPELLINGS[first:end, 0] = np.arange(first, end)
    for kinds, folds in (FOLDING, FORMAT_1_FOLDING):
        folds[first:end, 0] = np.arange(first, end)
        kinds[first:end] = UNSPACED_LETTER | _ROLES[UNSPACED_LETTER] << ROLE_SHIFT
    LOADED[first >> PAGE_BITS : end >> PAGE_BITS] = True


for _page in COMMON_PAGES:
    _load_page(_page)
_load_ideographs()
