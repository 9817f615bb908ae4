"""What an author's keywords stand for: words in all their forms, names, and identifiers to be taken as they are."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import product
from typing import Literal

from filterd.model.schema import Keyword
from filterd.profiles.negation import split_keywords
from filterd.profiles.pasted_queries import has_usable_stars
from filterd.rules.tree import WILDCARD
from filterd.text.inflections import inflections, is_english_word, is_function_word, is_ordinary_word
from filterd.text.script_forms import script_forms, with_article

MOST_FORMS = 200  # of a keyphrase
LONGEST_ACRONYM = 5

_PIECE = re.compile(r"[^\s\-–—]+|[\s\-–—]+")
_SIGN = re.compile(r"[\d+#&@$€£%_/=]|(?<!\w)\.\w|\w\.\w")
_DOTTED = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]\.?")
_DEGREE = re.compile(r"([A-Z][a-z](?=\.?[A-Z]\.?$)|[A-Z](?=\.?[A-Z][a-z]))\.?([A-Z][a-z]?)\.?")  # Ph.D., MSc
_MODEL_NUMBER = re.compile(r"[A-Z]{1,2}-?\d+")
_WORD_AND_NUMBER = re.compile(r"([a-z]{2,})(\d+)")
_ABBREVIATION = re.compile(
    r"\b(?:assn|ave|bros|capt|col|corp|dept|gen|gov|inc|intl|ltd|mfg|mme|mrs|natl|prof|pte|pty|pvt|rep|rev|sdn|sen|sgt"
    r"|ste|univ)(?= )",
    re.IGNORECASE,
)
_INFLECTED_WORDS = 2  # of a keyphrase, the last
_VARIED_PIECES = 4  # likewise
_SHORTEST_PART = 4  # of a compound that is also written as two words


class KeywordReader:
    """Reads the keywords of one language. It is told of them all first, so that the dictionary is gone through once."""

    def __init__(self, keywords: Iterable[str], language: str | None) -> None:
        wanted, negated = split_keywords(tuple(keywords))
        pieces = {piece for keyword in wanted + negated for piece in _pieces(keyword)}
        self._forms = inflections(sorted({piece.lower() for piece in pieces if _is_inflected(piece)}), language)

    def read_all(self, keywords: tuple[str, ...]) -> tuple[Keyword, ...]:
        wanted, negated = split_keywords(keywords)
        return (*map(self.read, wanted), *(self.read(keyword, negated=True) for keyword in negated))

    def read(self, keyword: str, negated: bool = False) -> Keyword:
        """
        >>> reader = KeywordReader(["vaccine", "Apple", "start-up"], "en")
        >>> reader.read("vaccine").forms, reader.read("Apple").forms
        (('vaccine', 'vaccines'), ('apple', 'Apples', 'APPLES'))
        >>> reader.read("start-up").forms, reader.read("U.K.").forms
        (('start-up', 'start-ups', 'startup', 'startups'), ('u.k.', 'uk', 'UKs', 'UKS'))
        """
        pieces = _pieces(keyword)
        choices = self._choices(pieces)
        # In order of how far down the lists they reach, so that a limit costs only the rarest forms.
        picks = sorted(product(*map(range, map(len, choices))), key=sum)[:MOST_FORMS]
        forms = ["".join(map(list.__getitem__, choices, row)) for row in picks]
        if len(pieces) == 1:
            forms += _as_two_words(forms)
        elif _ABBREVIATION.search(keyword):
            forms = list(map(with_stops, forms))
        if _MODEL_NUMBER.fullmatch(keyword):
            forms += [f"{form}s" for form in forms]
        if not keyword.isascii():
            forms = [*script_forms(forms[0]), *forms, *(form for other in forms[1:] for form in script_forms(other))]
        distinct = tuple(dict.fromkeys(forms))[:MOST_FORMS]
        return Keyword("".join(pieces), _kind_of(pieces), negated, distinct, variants=True)

    def _choices(self, pieces: list[str]) -> list[list[str]]:
        """Return the ways to write each piece, the author's first."""
        neighbours = list(zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False))
        heads = [at for at, (_, piece, after) in enumerate(neighbours) if after != "-" and _is_inflected(piece)]
        choices = []
        for at, (before, piece, after) in enumerate(neighbours):
            if at in heads[-_INFLECTED_WORDS:]:
                forms = self._forms_of(piece)
                choices.append(forms + (_as_two_words(forms) if len(pieces) == 3 else []))
            elif _may_close_up(before, piece, after, len(pieces)):
                choices.append([piece, ""])
            elif before == "-" and not after and is_function_word(piece):  # start-ups
                choices.append([piece.lower(), piece.lower() + "s"])
            else:
                choices.append(_spellings(piece, is_last=not after))
        for at in [at for at, options in enumerate(choices) if len(options) > 1][:-_VARIED_PIECES]:
            del choices[at][1:]
        return choices

    def _forms_of(self, word: str) -> list[str]:
        """A name is itself in any case, but its other forms need a capital too: Apple is not apples."""
        itself, *others = self._forms[word.lower()]
        if word == itself:
            return [*with_article(itself), *others]
        return [itself, *(spelling for form in others for spelling in (form.capitalize(), form.upper()))]


def with_stops(form: str) -> str:
    """A form goes on past a full stop only where it has one itself. So give its abbreviations theirs.

    >>> with_stops("warner bros discovery")
    'warner bros. discovery'
    """
    return _ABBREVIATION.sub(r"\g<0>.", form)


def _pieces(keyword: str) -> list[str]:
    """Return the words, and the spaces and hyphens between them."""
    text = keyword.strip('"“”„«» \t,;')
    return _PIECE.findall(text if has_usable_stars(text) else text.strip("* "))


def _may_close_up(before: str, gap: str, after: str, pieces: int) -> bool:
    """Tell whether the gap may be left out, as in e-mail and health care, but not in 2031-1234."""
    if gap == "-":
        return before.isalnum() and after.isalnum() and not (before[-1].isdigit() and after[0].isdigit())
    is_compound = all(len(word) > 2 and word.isalpha() and not is_function_word(word) for word in (before, after))
    if pieces > 3:  # only known compounds, or every long phrase would have several times as many forms
        return gap == " " and is_compound and is_english_word((before + after).lower())
    return gap == " " and before.isalpha() and (is_compound or after.isdecimal())


def _as_two_words(forms: list[str]) -> list[str]:
    """A hyphen inside a word is passed over when matching. A space is not, so cyber security needs its own forms."""
    word = forms[0]
    if parts := _WORD_AND_NUMBER.fullmatch(word):
        return [" ".join(parts.groups())]
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1) if word.isascii() else ()
    cut = next((at for at in cuts if _is_content_word(word[:at]) and _is_content_word(word[at:])), 0)
    return [f"{form[:cut]} {form[cut:]}" for form in forms if form.startswith(word[: cut + 1])] if cut else []


def _is_content_word(word: str) -> bool:
    return is_english_word(word) and not is_function_word(word)


def _is_acronym(piece: str) -> bool:
    return 1 < len(piece) <= LONGEST_ACRONYM and piece.isupper() and piece.isalpha()


def _acronym_in(piece: str) -> str:
    """Return the letters of IPO, IPOs or U.K., or else nothing."""
    letters = piece.replace(".", "").upper() if _DOTTED.fullmatch(piece) else piece.removesuffix("s")
    return letters if _is_acronym(letters) else ""


def _is_inflected(piece: str) -> bool:
    is_word = piece.isalpha() or all(unicodedata.category(character)[0] in "LM" for character in piece)
    return is_word and not (_acronym_in(piece) or _DEGREE.fullmatch(piece) or is_function_word(piece))


def _spellings(piece: str, is_last: bool) -> list[str]:
    """Return those of a piece that is not inflected."""
    if piece.endswith("*") and piece[:-1].isalnum():
        return [piece[:-1].lower() + WILDCARD]
    if piece.lower() in ("and", "&"):
        return [piece.lower(), "and" if piece == "&" else "&"]
    if (degree := _DEGREE.fullmatch(piece)) and not is_english_word(letters := "".join(degree.groups()).lower()):
        return list(
            dict.fromkeys([piece.lower(), letters, f"{degree[1]}.{degree[2]}.".lower(), f"{degree[1]}{degree[2]}s"])
        )
    if not (letters := _acronym_in(piece)):
        return [_in_its_case(piece)]
    forms = [_in_its_case(piece) if piece != f"{letters}s" else piece, _in_its_case(letters)]
    forms += [".".join(letters).lower() + "."] * (len(letters) < LONGEST_ACRONYM and "." not in piece)
    if is_last and not letters.endswith("S"):
        forms += [f"{letters}s", *[f"{letters}S"] * (not is_english_word(f"{letters}s".lower()))]
    return list(dict.fromkeys(forms))


def _in_its_case(piece: str) -> str:
    """Capitals matter where they alone tell an acronym from a word: WHO, AIDS, .NET; but not OPEC or COVID."""
    letters = piece.removeprefix(".")
    return piece if _is_acronym(letters) and is_ordinary_word(letters, None) else piece.lower()


def _kind_of(pieces: list[str]) -> Literal["word", "name", "identifier"]:
    words = [piece for piece in pieces if piece.strip(" \t-–—")]
    content = [word for word in words if not is_function_word(word)]
    has_denial = any(word.lower() in ("not", "no") for word in words)
    if not content or has_denial or any(_SIGN.search(word) or _acronym_in(word) for word in words):
        return "identifier"
    return "word" if all(word == word.lower() for word in content) else "name"
