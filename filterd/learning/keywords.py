"""What an author's keywords stand for: words in all their forms, names, and identifiers to be taken as they are."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import product
from typing import Literal

from filterd.model.schema import Keyword
from filterd.profiles.negation import split_keywords
from filterd.profiles.profile import Entity
from filterd.text.inflections import inflections, is_english_word
from filterd.text.languages import ENGLISH, function_words

MOST_FORMS = 200  # of a keyphrase
LONGEST_ACRONYM = 5

_PIECE = re.compile(r"[^\s\-–—]+|[\s\-–—]+")
_SIGN = re.compile(r"[\d+#&@$€£%_/=]|(?<!\w)\.\w|\w\.\w")
_INFLECTED_WORDS = 2  # of a keyphrase, the last


class KeywordReader:
    """Reads the keywords of one language. It is told of them all first, so that the dictionary is gone through once."""

    def __init__(self, keywords: Iterable[str], language: str | None) -> None:
        wanted, negated = split_keywords(tuple(keywords))
        words = {piece.lower() for keyword in wanted + negated for piece in _pieces(keyword) if _is_inflected(piece)}
        self._forms = inflections(sorted(words), language)

    def read_all(self, keywords: tuple[str, ...]) -> tuple[Keyword, ...]:
        wanted, negated = split_keywords(keywords)
        return (*map(self.read, wanted), *(self.read(keyword, negated=True) for keyword in negated))

    def read(self, keyword: str, negated: bool = False) -> Keyword:
        """
        >>> reader = KeywordReader(["vaccine", "Apple", "WHO report"], "en")
        >>> reader.read("vaccine").forms, reader.read("Apple").forms
        (('vaccine', 'vaccines'), ('apple', 'Apples', 'APPLES'))
        >>> reader.read("WHO report").forms
        ('WHO report', 'WHO reports', 'WHO reported', 'WHO reporting')
        """
        pieces = _pieces(keyword)
        inflected = [at for at, piece in enumerate(pieces) if _is_inflected(piece)][-_INFLECTED_WORDS:]
        choices = [self._forms_of(piece) if at in inflected else [_spelling(piece)] for at, piece in enumerate(pieces)]
        # In order of how far down the lists they reach, so that a limit costs only the rarest forms.
        picks = sorted(product(*map(range, map(len, choices))), key=sum)[:MOST_FORMS]
        forms = ("".join(own[pick] for own, pick in zip(choices, row, strict=True)) for row in picks)
        return Keyword("".join(pieces), _kind_of(pieces), negated, tuple(dict.fromkeys(forms)))

    def _forms_of(self, word: str) -> list[str]:
        """A name is itself in any case, but its other forms need a capital too: Apple is not apples."""
        itself, *others = self._forms[word.lower()]
        if word == itself:
            return [itself, *others]
        return [itself, *(spelling for form in others for spelling in (form.capitalize(), form.upper()))]


def watched_entity(entity: Entity) -> Keyword:
    """A name is not inflected. It matches in any case, unless only its capitals tell it from an English word.

    >>> watched_entity(("Apple", "Apple Inc.", "IBM", "CAT")).forms
    ('Apple', 'APPLE', 'apple inc.', 'ibm', 'CAT')
    """
    forms = []
    for name in entity:
        is_ordinary_word = name.isalpha() and (name.istitle() or name.isupper()) and is_english_word(name.lower())
        if not is_ordinary_word:
            forms.append(name.lower())
        else:
            forms += [name] if _is_acronym(name) else [name.capitalize(), name.upper()]
    return Keyword(entity[0], "name", False, tuple(dict.fromkeys(forms)))


def _pieces(keyword: str) -> list[str]:
    """Return the words, and the spaces and hyphens between them."""
    return _PIECE.findall(keyword.strip('"“”„«»* \t,;'))


def _is_acronym(piece: str) -> bool:
    return 1 < len(piece) <= LONGEST_ACRONYM and piece.isupper() and piece.isalpha()


def _is_inflected(piece: str) -> bool:
    is_word = all(unicodedata.category(character)[0] in "LM" for character in piece)
    return is_word and not _is_acronym(piece) and piece.lower() not in function_words(ENGLISH)


def _spelling(piece: str) -> str:
    """Capitals matter where they alone tell an acronym from a word: WHO, AIDS, .NET; but not OPEC."""
    letters = piece.removeprefix(".")
    return piece if _is_acronym(letters) and is_english_word(letters.lower()) else piece.lower()


def _kind_of(pieces: list[str]) -> Literal["word", "name", "identifier"]:
    words = [piece for piece in pieces if piece.strip(" \t-–—")]
    content = [word for word in words if word.lower() not in function_words(ENGLISH)]
    has_denial = any(word.lower() in ("not", "no") for word in words)
    if not content or has_denial or any(_SIGN.search(word) or _is_acronym(word) for word in words):
        return "identifier"
    return "word" if all(word == word.lower() for word in content) else "name"
