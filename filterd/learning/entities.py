"""The forms in which documents write the names and tickers of a watch list."""

import re
from collections.abc import Callable

from filterd.learning.keywords import with_stops
from filterd.model.schema import Keyword
from filterd.profiles.profile import Entity
from filterd.text.inflections import is_english_word, is_function_word, is_listed_name, is_ordinary_word
from filterd.text.legal_forms import is_legal_form, other_legal_forms, split_legal_form, stands_alone
from filterd.text.script_forms import script_forms

LONGEST_SIGNED_TICKER = 2

_EXCHANGES = ("nyse", "nasdaq", "amex", "lse", "lon", "tsx", "asx", "tyo", "hkex")
_TICKER = re.compile(r"[A-Z]{1,5}(?:[.-][A-Z]{1,2})?|\d{1,4}")
_MARKED_TICKER = re.compile(r"\$([A-Z0-9][A-Z0-9.-]*)")
_WORDS_BEFORE = ("shares of", "shares in", "ticker")
_WORDS_AFTER = ("shares", "stock", "rose", "fell", "jumped", "dropped", "gained", "climbed", "slid", "closed")
_WORD = re.compile(r"[^\W\d_]+")
_ARTICLE = re.compile("^the ", re.IGNORECASE)
_ASIDES = re.compile(r"(?<=\S)(?: \([^()]*\))+$")  # as in "Home Depot (The)" and "Alphabet Inc. (Class A)"
_SURNAME_FIRST = re.compile(r"([^,&\d]+), ([^,&\d]+?)(?:,? [JS]r\.?)?", re.IGNORECASE)
_GENERATION = re.compile(r",? [JS]r\.?$", re.IGNORECASE)
_TITLE_OR_NUMERAL = re.compile(r"^(?:Dr|Mrs?|Ms|Prof|Sir)\.? |,? (?:II|III|IV)$")
_GROUP = re.compile(r" (?:group|holdings?)$", re.IGNORECASE)
_INNER_SIGN = re.compile(r"\w[&+.]\w")

_RESPELLINGS: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(r"\s*&\s*"), " and "),
    (re.compile(r" and ", re.IGNORECASE), " & "),
    (re.compile(r"(?<=\w)['’‘ʼʻʿ`´](?=\w)"), ""),
    (re.compile(r"(?<=[^\W\d])-(?=\w)"), ""),
    (re.compile(r"(?<=\w)!(?= \w)"), ""),
    (re.compile(r"(?<=\w\w) [A-Z]\.? (?=\w\w)"), " "),  # a middle initial
    (re.compile(r"\b[A-Za-z]\.(?: ?[A-Za-z]\.)*(?: ?[A-Z]\.|[A-Za-z]\b\.?)"), lambda run: re.sub("[. ]", "", run[0])),
    (
        re.compile(r"^([A-Z]{2}) ([A-Z][a-z]+)"),
        lambda two: two[0] if is_english_word((two[1] + two[2]).lower()) else two[1] + two[2],
    ),
    (re.compile(r"^[A-Z]{2}(?=[A-Z][a-z]{3})"), r"\g<0> "),
    (re.compile(r"^[A-Z]{2,3}(?= \w[a-z])|(?<=[a-z] )[A-Z]{2,3}$"), lambda letters: ".".join(letters[0]) + "."),
]


def watched_entity(entity: Entity) -> Keyword:
    """A name is not inflected. It matches in any case, unless only its capitals tell it from English words.

    >>> watched_entity(("Harlow & Finch Ltd",)).forms
    ('harlow & finch ltd', 'harlow and finch ltd', 'harlow & finch', 'harlow and finch')
    >>> watched_entity(("Best Buy",)).forms, watched_entity(("Caterpillar", "CAT")).tickers
    (('Best Buy', 'BEST BUY'), ('CAT',))
    """
    forms: list[str] = []
    tickers: list[str] = []
    for name in entity:
        if listed := _MARKED_TICKER.fullmatch(name):
            forms += _with_signs(listed[1])
            tickers += _without_signs(listed[1])
        elif not _is_ticker(name, entity):
            forms += _forms_of(" ".join(name.split()))
        elif name.isdecimal() or len(name) <= (1 if name == entity[0] else LONGEST_SIGNED_TICKER):
            forms += _with_signs(name)
        elif _is_plain_among_capitals(name, entity[0]):
            # A list that is all in capitals may mean a word by it, such as HAMAS.
            forms += [name, name.capitalize()] if entity[0].isupper() and len(name) > 3 else [name]
        else:
            forms += _with_signs(name)
            tickers.append(name)
    return Keyword(entity[0], "name", False, tuple(dict.fromkeys(forms)), variants=True, tickers=tuple(tickers))


def _with_signs(ticker: str) -> list[str]:
    cashtag = f"${ticker.lower()}" if len(ticker) > LONGEST_SIGNED_TICKER else f"${ticker}"
    return [f"{exchange}: {ticker}" for exchange in _EXCHANGES] + [cashtag] * ticker[0].isalpha()


def _without_signs(ticker: str) -> list[str]:
    """Nearly any three capitals are also short for something else, so they need a word of the market beside them."""
    if len(ticker) <= LONGEST_SIGNED_TICKER or ticker.isdecimal():
        return []
    if len(ticker) > 3 and not is_english_word(ticker.lower()):
        return [ticker]
    return [f"{words} {ticker}" for words in _WORDS_BEFORE] + [f"{ticker} {word}" for word in _WORDS_AFTER]


def _is_ticker(name: str, entity: Entity) -> bool:
    """An alias is one by its shape. A row's own name may be a word in capitals, as OPEC and SHELL are."""
    if not _TICKER.fullmatch(name) or name != entity[0]:
        return bool(_TICKER.fullmatch(name))
    is_short = len(name) < 3 or (len(name) == 3 and len(entity) > 1)
    return name.isalpha() and (is_short or (len(name) < 5 and is_english_word(name.lower())))


def _is_plain_among_capitals(ticker: str, name: str) -> bool:
    """In a headline of capitals, ALL is a word and DLR is short for one, while AAPL and IBM can only be companies."""
    if ticker == name and len(name) == 2:
        return not is_function_word(name)
    initials = "".join(word[0] for word in name.split() if not is_function_word(word)).upper()
    return not is_english_word(ticker.lower()) and (len(ticker) > 3 or ticker == name or initials.startswith(ticker))


def _forms_of(listed: str) -> list[str]:
    name = _ASIDES.sub("", re.sub(r",(?=[^\W\d])", ", ", listed))
    base, legal_form = split_legal_form(name)
    names = [listed, name, _GENERATION.sub("", name) if name.count(" ") > 1 else name]
    short = _ARTICLE.sub("", base)
    if short != name and stands_alone(short):
        names = [*(_ARTICLE.sub("", one) for one in names), short]
    elif legal_form and not is_function_word(short):
        names += [f"{short} {form}" for form in other_legal_forms(legal_form)]
    names += _without_group(short) + ([] if legal_form else _as_a_person(name))
    if not legal_form and (parts := _SURNAME_FIRST.fullmatch(name)):
        names += [f"{given} {parts[1]}" for given in (parts[2], parts[2].split()[0]) if len(given.strip(".")) > 1]
    # A form's comma or colon is required. That is wanted only where the name is turned round.
    names = [re.sub("[,:] ", " ", one) for one in names] + ([] if legal_form else _turned_round(name))
    for pattern, replacement in _RESPELLINGS:
        names = list(dict.fromkeys(form for one in names for form in (one, pattern.sub(replacement, one))))
    return [form for one in names for cased in _in_each_case(with_stops(one)) for form in script_forms(cased)]


def _without_group(name: str) -> list[str]:
    """Goldman Sachs says who is meant, but American International and Everest do not."""
    rest = _GROUP.sub("", name)
    return [rest] if rest != name and any(stands_alone(one) and not is_listed_name(one) for one in rest.split()) else []


def _as_a_person(name: str) -> list[str]:
    """Shorten "Dr. Ana Li" and "John Smith III", and turn "PUTIN Vladimir" round; but not World War II."""
    words = _TITLE_OR_NUMERAL.sub("", name).split()
    if words and len(words[0]) > 3 and words[0].isupper() and words[0].isalpha() and all(map(str.istitle, words[1:])):
        words = [*words[1:], words[0]]
    is_person = len(words) > 1 and words != name.split() and is_listed_name(words[0]) and any(map(stands_alone, words))
    return [" ".join(words)] if is_person else []


def _turned_round(name: str) -> list[str]:
    """Return "Surname, Given" for what may be a person. It must not find South Africa in "Africa, South America"."""
    given, _, surname = name.partition(" ")
    if not (given.istitle() and given.isalpha() and surname.isalpha()) or is_ordinary_word(given, None):
        return []
    return [f"{surname}, {given}"] if is_listed_name(given) or not is_ordinary_word(surname, None) else []


def _in_each_case(name: str) -> list[str]:
    """A word of a form that has a capital must be written so, and the others match in any case."""
    if len(name) <= 3 and name.isupper() and name.isalnum():  # 3M, and US for U.S.
        return [name]
    words = [word for word in _WORD.findall(name) if len(word) > 1]
    telling = {word for word in words if not (is_function_word(word) or is_legal_form(word))} or {*words}
    is_plain = all(word.istitle() or word.isupper() for word in telling) and not _INNER_SIGN.search(name)
    if not (telling and is_plain and all(is_english_word(word.lower()) for word in telling)):
        return [name.lower()]
    cases: list[Callable[[str], str]] = [str, str.capitalize, str.upper]  # as listed too, for "ON Semiconductor"
    return [_recased(name, telling, case) for case in cases]


def _recased(name: str, telling: set[str], case: Callable[[str], str]) -> str:
    return _WORD.sub(lambda word: case(word[0]) if word[0] in telling else word[0].lower(), name)
