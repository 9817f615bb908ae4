"""The terms that the peers count. Chinese has no spaces, so its words are single characters and their pairs."""

import re
from itertools import pairwise

from filterd.api import Document

TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]{2,}")
_HAN_BIGRAM = re.compile(r"(?=([\u4e00-\u9fff]{2}))")
PREFIX_LETTERS = 5  # a stand-in for a stemmer, in any language
TITLE_WEIGHT = 3


def words(document: Document) -> list[str]:
    text = f"{document.title}\n{document.text}".lower()
    return TOKEN.findall(text) + _HAN_BIGRAM.findall(text)


def words_prefixes_and_pairs(document: Document) -> list[str]:
    return _terms(document.title) * TITLE_WEIGHT + _terms(document.text)


def _terms(text: str) -> list[str]:
    tokens = TOKEN.findall(text.lower())
    prefixes = [f"{token[:PREFIX_LETTERS]}*" for token in tokens if len(token) >= PREFIX_LETTERS]
    return tokens + prefixes + [f"{first} {second}" for first, second in pairwise(tokens)]
