"""Bytes to text, for the formats that name their own encoding."""

import re

import webencodings

from filterd.core import limits
from filterd.core.errors import BadRecord

WEB_DEFAULT = "windows-1252"

_DECLARATION = re.compile(rb"""<(?:\?xml|meta)\s[^<>]*?(?:encoding|charset)\s*=\s*["']?\s*([\w-]+)""", re.IGNORECASE)
_DECLARED_WITHIN = 64 << 10


def declared_encoding(start: bytes) -> str | None:
    """Return the encoding that an XML or HTML file names for itself."""
    declaration = _DECLARATION.search(start, 0, _DECLARED_WITHIN)
    return declaration[1].decode() if declaration else None


def to_text(raw: bytes, declared: str | None) -> str:
    """Decode as browsers do. Valid UTF-8 is always taken as such, since editors save it under an old declaration.

    Raise BadRecord if it is not UTF-8 and nothing is declared.

    >>> to_text(b"\\x93caf\\xe9\\x94", "iso-8859-1"), to_text(b"caf\\xc3\\xa9 \\xff", "utf-8")
    ('“café”', 'café �')
    """
    encoding = webencodings.lookup(declared or "utf-8")
    try:
        if encoding is None or encoding.name != "iso-2022-jp":  # which uses only the bytes of ASCII
            return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        if declared is None:
            raise BadRecord(limits.NOT_UTF8) from None
    # A declaration that could be read as ASCII is not in UTF-16. If the file is, its byte-order mark decides.
    is_usable = encoding is not None and not encoding.name.startswith("utf-16")
    text: str = webencodings.decode(raw, encoding if is_usable else "utf-8")[0]
    return text
