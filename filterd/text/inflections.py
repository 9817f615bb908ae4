"""A word's inflected forms, from simplemma's dictionaries."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from filterd.text.languages import ENGLISH, function_words

MOST_FORMS = 60

# Where nothing shows a word's language, the first of its script's that has the word is taken.
_LIKELY_LANGUAGES = {
    "LATIN": (ENGLISH, "fr", "de", "es"),
    "CYRILLIC": ("ru", "uk"),
    "GREEK": ("el",),
    "ARABIC": ("ar", "fa"),
    "HEBREW": ("he",),
    "DEVANAGARI": ("hi",),
    "ARMENIAN": ("hy",),
    "GEORGIAN": ("ka",),
    "MALAYALAM": ("ml",),
}
_DICTIONARY_NAMES = {"no": "nb", "hr": "hbs"}
_SHORTEST_INFLECTED = 3
_ENGLISH_FUNCTION_WORDS = frozenset(function_words(ENGLISH))


def inflections(words: Iterable[str], language: str | None) -> dict[str, list[str]]:
    """Return each lower-case word's forms, itself first.

    >>> inflections(["ferries", "training"], "en")
    {'ferries': ['ferries', 'ferry', 'ferried', 'ferrying'], 'training': ['training', 'trainings']}
    """
    found: dict[str, set[str]] = {word: set() for word in words}
    by_script = defaultdict(list)
    for word in found:
        if len(word) >= _SHORTEST_INFLECTED:
            by_script[unicodedata.name(word[0], "").partition(" ")[0]].append(word)
    for script, unknown in by_script.items():
        likely = _LIKELY_LANGUAGES.get(script, ())
        # English words turn up in every language, but others' forms must not be taken for an English word's.
        tried = likely if language is None else (language, *likely[: 0 if language in likely[:1] else 1])
        for name in tried if likely else ():
            found |= _forms_in(name, unknown) if unknown else {}
            unknown = [word for word in unknown if not found[word]]
        found |= {word: _regular_forms(word) for word in unknown if word.isascii()}
    return {
        word: [word, *sorted(group - {word}, key=lambda form: (len(form), form))][:MOST_FORMS]
        for word, group in found.items()
    }


def is_function_word(word: str) -> bool:
    """Tell whether it is one of English, in any case."""
    return word.lower() in _ENGLISH_FUNCTION_WORDS


def is_english_word(word: str) -> bool:
    return word in _dictionary(ENGLISH) or word in _ENGLISH_FUNCTION_WORDS


def is_listed_name(word: str) -> bool:
    """Tell whether the English dictionary has the word with this capital, as it has Norway and not Harvest."""
    return word[:1].isupper() and word in _dictionary(ENGLISH)


def is_ordinary_word(word: str, language: str | None) -> bool:
    """Tell whether a language, or else English, writes this word in lower case."""
    return _dictionary(language or ENGLISH).get(word.lower(), "").islower() or is_function_word(word)


def _forms_in(language: str, words: list[str]) -> dict[str, set[str]]:
    lemmas = _dictionary(language)
    owners = defaultdict(set)  # the words of each lemma
    for word in words:
        for spelling in (word, word.capitalize()) if language == "de" else (word,):
            if spelling in lemmas:
                owners[spelling].add(word)
                # As a keyword, an English word in -ing is a noun of its own: marketing is not markets.
                if not (language == ENGLISH and word.endswith("ing")):
                    owners[lemmas[spelling]].add(word)
    found = {word: {word} for group in owners.values() for word in group}
    for lemma, group in owners.items():
        for form in _forms_by_lemma(language).get(lemma, "").split("\n"):
            if (
                form
                and form[:1].isupper() == lemma[:1].isupper()
                and "'" not in form
                and form not in _ENGLISH_FUNCTION_WORDS
            ):
                for word in group:
                    found[word].add(form.lower())
    if language == ENGLISH:
        for word, forms in found.items():
            forms |= {word + "s"} if word.endswith("ing") else {word[:-1]} if word.endswith("ings") else set()
    return found


@lru_cache(maxsize=3)
def _forms_by_lemma(language: str) -> dict[str, str]:
    """Turn a dictionary round, which takes a second. A lemma's forms are one string, as lists would double the size."""
    forms: dict[str, str] = defaultdict(str)
    for form, lemma in _dictionary(language).items():
        forms[lemma] += f"\n{form}"
    return forms


def _regular_forms(word: str) -> set[str]:
    """For a word too new or too rare for the dictionaries."""
    return {word + "s"} if not word.endswith("s") else set() if word.endswith(("ss", "us", "is")) else {word[:-1]}


def _dictionary(language: str) -> Mapping[str, str]:
    """Return the lemma of each form, or nothing if there is no such dictionary."""
    from simplemma.strategies.dictionaries import DEFAULT_DICTIONARY_FACTORY, dictionary_factory

    name = _DICTIONARY_NAMES.get(language, language)
    return DEFAULT_DICTIONARY_FACTORY.get_dictionary(name) if name in dictionary_factory.SUPPORTED_LANGUAGES else {}
