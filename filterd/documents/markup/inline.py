"""Markup within a string that is mostly text: telling that it is there, and a title's formatting and entities."""

import re
from functools import lru_cache
from html import escape, unescape
from html.entities import html5

from filterd.documents.markup.html_elements import KNOWN

_ENTITY = re.compile(r"&(?:#[0-9]{1,10};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z][a-zA-Z0-9]{1,31};?)")
_CLOSED_ENTITY = re.compile(r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|([a-zA-Z][a-zA-Z0-9]{1,31};))")
_LINKED_IMAGE = re.compile(r"""<img\s[^<>]*?src=["'](?:https?:)?/""")
_HTML_FORMATTING = "a|b|em|font|i|mark|span|strong|sub|sup|u"
_JATS_FORMATTING = "bold|italic|monospace|named-content|roman|sc|scp|styled-content|underline"  # journals' XML
# An end tag, or one of the tags that never have one, spelled as no ticker is.
_SIGN_OF_MARKUP = re.compile(
    rf"<(?:/(?:jats:[a-z-]++|{_JATS_FORMATTING})>|/([a-zA-Z][a-zA-Z0-9]*+)\s*+>|br ?/?>|BR ?/>|img\s)"
)
_FORMATTING_TAG = re.compile(rf"<(/?)(?:jats:)?(?:{_HTML_FORMATTING}|{_JATS_FORMATTING})(?:\s[^<>]*+)?>")
_SUPERSCRIPT = re.compile(r"<sup>(?![a-z]+</sup>)")
_LONGEST_SIGN = 32
_FIRST_TAG_WITHIN = 256  # characters
_START_TAG = re.compile(r"<([a-zA-Z][a-zA-Z0-9]*+)[\s>]")
_WHITE_SPACE_OR_END = re.compile(r"\s|\Z")
_SPLIT_AT_ONCE = 1 << 16  # characters


def has_markup(text: str) -> bool:
    """Tell HTML from text that merely has angle brackets.

    >>> has_markup("<b>Up</b>"), has_markup("<IBM> is up, as a<b")
    (True, False)
    """
    if "<" not in text:
        return False
    # Half of all wire stories have a ticker. Searching only between the outermost brackets makes those cheap.
    if not (first := _SIGN_OF_MARKUP.search(text, text.find("<"), text.rfind("<") + _LONGEST_SIGN)):
        return False
    opened = None
    for sign in _SIGN_OF_MARKUP.finditer(text, first.start()):
        if sign[1] is None:
            if not sign[0].startswith("<img") or _LINKED_IMAGE.match(text, sign.start()):
                return True
            continue
        if sign[1] in KNOWN and text.find(f"<{sign[1]}>", 0, _FIRST_TAG_WITHIN) >= 0:  # as is usual, and quicker to see
            return True
        if opened is None:
            opened = KNOWN.intersection(map(str.lower, _START_TAG.findall(text)))
        if sign[1].lower() in opened:
            return True
    return False


def literal(text: str) -> str:
    """Escape text that only looks like markup, as on a page about HTML, so that the decoder takes it as it stands."""
    return escape(text) if has_markup(text) or replace_closed_entities(text) != text else text


def plain_title(title: str) -> str:
    """Remove the tags with which feeds emphasise words, and entities. Any other tag is what the title is about.

    >>> plain_title("<b>R&amp;D</b> on <script></script>")
    'R&D on <script></script>'
    >>> plain_title("<jats:italic>E. coli</jats:italic> in <sc>dna</sc>")
    'E. coli in dna'
    """
    if "</" in title and "/" in _FORMATTING_TAG.findall(title):
        return replace_entities(_FORMATTING_TAG.sub("", _SUPERSCRIPT.sub(" ", title)))
    return replace_closed_entities(title)


def replace_entities(markup: str) -> str:
    return _ENTITY.sub(lambda entity: _entity_text(entity[0]), markup) if "&" in markup else markup


def replace_closed_entities(text: str) -> str:
    """Outside markup, only an entity that ends with its semicolon is one.

    >>> replace_closed_entities("R&amp;D, AT&T; ?a=1&copy=2 &notes;")
    'R&D, AT&T; ?a=1&copy=2 &notes;'
    """
    if "&" not in text:
        return text
    return _CLOSED_ENTITY.sub(
        lambda entity: html5.get(entity[1], entity[0]) if entity[1] else unescape(entity[0]), text
    )


_entity_text = lru_cache(maxsize=4096)(unescape)


def single_spaced(text: str) -> str:
    """Put one space between words. A long text is split a part at a time, as each word costs an object."""
    if len(text) <= _SPLIT_AT_ONCE:
        return " ".join(text.split())
    parts, start = [], 0
    while start < len(text):
        end = next(_WHITE_SPACE_OR_END.finditer(text, start + _SPLIT_AT_ONCE)).start()
        parts.append(" ".join(text[start:end].split()))
        start = end
    return " ".join(filter(None, parts))
