"""Which language a text is in, told by its function words, for the 58 languages of the Stopwords ISO collection."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.text.stopwords import STOP_WORDS
from filterd.text.tokens import NUMBER, UNSPACED, WORD, Tokens, tokenise_texts

ENGLISH = "en"

# Set by judgement. In running text, a third of the words or more are function words, and in headlines a tenth.
_LEAST_SHARE = 0.06  # of a text's words, for its language to be named
_SURE_SHARE = 0.2  # for one document to be called foreign, with at least
_SURE_COUNT = 4  # so many
_OTHER_SCRIPT_SHARE = 0.3
_NEARLY = 0.7
_THAI_BYTES = b"\xe0\xb8"
_TOKENS_READ = 100  # of each document
_FIRST_NON_LATIN_BYTE = 0xCE  # of a character in UTF-8: Greek and all that follows


class _Table(NamedTuple):
    languages: list[str]  # English first, so that it wins a tie
    codes: Array  # ascending
    members: Array  # bool, by code and language


def function_words(language: str) -> list[str]:
    if language == ENGLISH:  # the collection's English list has words such as "research" and "fire"
        return STOP_WORDS["English"].split()
    from stopwordsiso import stopwords

    return sorted(stopwords(language))


def language_of(tokens: Tokens, expected: str | None = None) -> str | None:
    """Return the ISO 639-1 code of the main language of some documents, or None if they do not show it.

    Another language must lead the `expected` one by two words, as nearly any short word is a function word somewhere.

    >>> [language_of(tokenise_texts([text])) for text in ("Rain in the hills", "Regen auf den Bergen", "Rain")]
    ['en', 'de', None]
    """
    words, owners = _leading_words(tokens)
    counts = _function_word_counts(tokens, words, owners).sum(axis=0)
    if counts.max() <= _LEAST_SHARE * len(words):
        return None
    is_as_expected = expected is not None and counts[_table().languages.index(expected)] + 1 >= counts.max()
    return expected if is_as_expected else _table().languages[counts.argmax()]


def plainly_not_english(tokens: Tokens) -> Array:
    """Mark the documents that are in another script, or are full of another language's function words."""
    words, owners = _leading_words(tokens)
    counts = _function_word_counts(tokens, words, owners)
    sizes = np.bincount(owners, minlength=len(counts))
    other_script = np.bincount(owners, tokens.buffer[tokens.starts[words]] >= _FIRST_NON_LATIN_BYTE, len(counts))
    foreign = (counts.argmax(axis=1) > 0) & (counts.max(axis=1) >= np.maximum(_SURE_COUNT, _SURE_SHARE * sizes))
    marked: Array = foreign | (other_script > _OTHER_SCRIPT_SHARE * sizes)
    return marked


def function_word_marks(tokens: Tokens) -> Array:
    """Mark the tokens that are function words of the language that they are in, or of one that fits nearly as well."""
    table, (words, owners) = _table(), _leading_words(tokens)
    counts = _function_word_counts(tokens, words, owners).sum(axis=0)
    likely = counts >= max(_NEARLY * counts.max(), 1)
    marks: Array = np.isin(tokens.codes, table.codes[table.members[:, likely].any(axis=1)])
    if _THAI_BYTES in tokens.buffer.tobytes():  # its words are runs of tokens, with nothing to part them
        for found in _thai_function_words().finditer(tokens.buffer.data):
            marks[slice(*np.searchsorted(tokens.starts, found.span()))] = True
    return marks


@cache
def _thai_function_words() -> re.Pattern[bytes]:
    return re.compile("|".join(sorted(function_words("th"), key=len, reverse=True)).encode())


def _leading_words(tokens: Tokens) -> tuple[Array, Array]:
    """Return the places of each document's first words, and their documents."""
    places = tokens.bounds[:-1:2, None] + np.arange(_TOKENS_READ)
    owners, columns = np.nonzero(places < tokens.bounds[2::2, None])
    places = places[owners, columns]
    is_word = tokens.flags[places] & (WORD | NUMBER) == WORD
    return places[is_word], owners[is_word]


def _function_word_counts(tokens: Tokens, words: Array, owners: Array) -> Array:
    """Return a row for each document, and a column for each language."""
    table, codes = _table(), tokens.codes[words]
    rows = np.searchsorted(table.codes, codes) % len(table.codes)
    listed = table.codes[rows] == codes
    hits, languages = np.nonzero(table.members[rows[listed]])
    shape = len(tokens.bounds) // 2, len(table.languages)
    return np.bincount(owners[listed][hits] * shape[1] + languages, minlength=shape[0] * shape[1]).reshape(shape)


@cache
def _table() -> _Table:
    from stopwordsiso import langs

    languages = [ENGLISH, *sorted(langs() - {ENGLISH})]
    lists = [function_words(language) for language in languages]
    tokens = tokenise_texts(word for listed in lists for word in listed)
    firsts, sizes = tokens.bounds[:-1:2], np.diff(tokens.bounds[::2])
    columns = np.repeat(np.arange(len(lists)), list(map(len, lists)))[sizes == 1]
    firsts = firsts[sizes == 1]
    # A lone Latin letter is as likely an initial or a unit. The code of one character is its code point.
    telling = (tokens.codes[firsts] > 127) | (tokens.flags[firsts] & UNSPACED > 0)
    codes, rows = np.unique(tokens.codes[firsts[telling]], return_inverse=True)
    members = np.zeros((len(codes), len(languages)), np.bool_)
    members[rows, columns[telling]] = True
    return _Table(languages, codes, members)
