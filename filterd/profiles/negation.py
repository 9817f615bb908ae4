"""What a description or a keyword rules out. Its words must not pass for signs of the topic."""

import re
import unicodedata
from typing import NamedTuple

from msgspec.structs import replace

from filterd.profiles.profile import Settings

_NEGATED_KEYWORD = re.compile(r"(?:[-−–!]\s*(?=[^\W\d]|[\"“'.#@])|NOT\s+)(.+)", re.DOTALL)

_BUT = r"\b(?:but|though|however|aber|jedoch|mais|pero|mas|ma|maar|но)\b"
_CLAUSE_END = re.compile(rf"(?<=\w\w[.!?]|\w\s[.!?])\s+|(?<=[。；;()（）])|\n\s*\n|(?={_BUT})|(?=但)", re.IGNORECASE)
# "Palm oil is not relevant": the whole clause is ruled out.
_VERDICT = re.compile(
    r"(?:\bnot|n['’]t)\s+(?:be\s+)?(?:relevant|wanted|needed|included|of interest|count)\b"
    r"|\b(?:is|are|be)\s+(?:irrelevant|non-?relevant|excluded|ignored)\b|不相[关關]",
    re.IGNORECASE,
)
# "-palm", and what comes before "except" in Chinese, Japanese and Korean
_SINGLED_OUT = re.compile(r'(?<!\S)-(?:"[^"]*"|[^\W\d]\S*)|(?<![^，、,])[^，、,]*(?:除外|以外|を除く|제외)')
# "Oil, but not palm oil". Some of these are common words elsewhere, so they count only after a pause.
_CONTRAST = re.compile(
    rf"(?:(?:[,:，–—]|\s-\s|{_BUT})\s*(?:and\s+)?(?:not|no|nor|nothing|never|without|nicht|kein\w*|ohne|pas|sans|sin"
    r"|não|non|niet|geen|не|без)|\b(?:except|excluding|other than|rather than|instead of"
    r"|außer|sauf|excepto|exceto|tranne|кроме))\s"
    r"|^\s*(?:not|nothing|exclude|ignore|(?:i |we )?do(?: not|n['’]t) want)\s"
    r"|不包[括含]|不含|不要|而非|排除",
    re.IGNORECASE,
)
_LEADING_NO = re.compile(r"\s*no\s", re.IGNORECASE)
# "Firms not paying tax" may well want the words that follow, so they count neither way. Capitals are part of a name.
_NEGATION = re.compile(r"(?:\b(?:not|NOT|without|nicht|ohne|не)|n['’]t)\s(?!only\b|just\b|nur\b|только\b)")
_NOT_ONLY = re.compile(r"\bnot(?=\s+(?:only|just)\b)", re.IGNORECASE)


class Description(NamedTuple):
    wanted: str
    unwanted: str  # counts against
    ignored: str  # counts neither way


def split_description(text: str) -> Description:
    """
    >>> split_description("Crude oil, but not palm oil. Tankers not insured.")
    Description(wanted='Crude oil,\\n\\nTankers', unwanted='palm oil.', ignored='insured.')
    """
    wanted, unwanted, ignored = [], [], []
    for number, clause in enumerate(_CLAUSE_END.split(_NOT_ONLY.sub("", text))):
        unwanted += [found.removeprefix("-") for found in _SINGLED_OUT.findall(clause)]
        clause = _SINGLED_OUT.sub("", clause)
        if found := _CONTRAST.search(clause) or (number and _LEADING_NO.match(clause)):
            clause, rest = clause[: found.start()], clause[found.end() :]
            unwanted.append(rest)
        if _VERDICT.search(clause):
            unwanted.append(_VERDICT.sub("", clause))
        elif found := _NEGATION.search(clause):
            wanted.append(clause[: found.start()])
            ignored.append(clause[found.end() :])
        else:
            wanted.append(clause)
    if not (unwanted or ignored):
        return Description(text, "", "")
    return Description(*("\n\n".join(filter(None, map(str.strip, part))) for part in (wanted, unwanted, ignored)))


def split_keywords(keywords: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the wanted keywords, and the negated ones without their sign. `a OR b` is two.

    >>> split_keywords(("jaguar OR puma", "-car", "NOT dealer", "-5"))
    (('jaguar', 'puma', '-5'), ('car', 'dealer'))
    """
    negations = [_NEGATED_KEYWORD.fullmatch(keyword) for keyword in keywords]
    wanted = [keyword for keyword, negation in zip(keywords, negations, strict=True) if not negation]
    return _alternatives(wanted), _alternatives([negation[1] for negation in negations if negation])


def _alternatives(keywords: list[str]) -> tuple[str, ...]:
    found: list[str] = []
    for keyword in keywords:
        is_choice = " OR " in keyword and " AND " not in keyword and " NOT " not in keyword
        found += filter(None, (one.strip("() ") for one in keyword.split(" OR "))) if is_choice else [keyword]
    return tuple(found)


def has_word(keyword: str) -> bool:
    """An emoji counts as one."""
    return any(character.isalnum() or unicodedata.category(character) == "So" for character in keyword)


def without_negations(settings: Settings) -> Settings:
    description, keywords = split_description(settings.description).wanted, split_keywords(settings.keywords)[0]
    return replace(settings, description=description, keywords=keywords)
