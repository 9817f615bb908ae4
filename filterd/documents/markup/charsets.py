"""Bytes to text, for the formats that name their own encoding."""

import codecs
import re
from contextlib import suppress

import webencodings

from filterd.core import limits
from filterd.core.errors import BadRecord

WEB_DEFAULT = "windows-1252"

_DECLARATION = re.compile(rb"""<(?:\?xml|meta)\s[^<>]*?(?:encoding|charset)\s*=\s*["']?\s*([\w-]+)""", re.IGNORECASE)
_DECLARED_WITHIN = 64 << 10
# Programs write the wider set under the narrower one's name.
_WIDER = {"shift_jis": "cp932", "euc_kr": "cp949", "gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Mail has names that the web has not. Python's other codecs are no character sets, or can give half a surrogate pair.
_OTHER_CHARSETS = ("cp", "iso", "euc", "mac", "shift", "big5", "gb", "hz")
_SEVEN_BITS = ("iso2022", "hz")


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
    if declared and declared.lower() in ("utf-16le", "utf-16be") and b"\0" in raw:  # these have no byte-order mark
        return raw.decode(declared, "replace").removeprefix("\ufeff")
    codec = _codec(declared or "utf-8")
    try:
        if not codec.name.startswith(_SEVEN_BITS):  # which are valid as UTF-8 too
            return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        if declared is None:
            raise BadRecord(limits.NOT_UTF8) from None
    text: str = webencodings.decode(raw, webencodings.Encoding(codec.name, codec))[0]
    return text


def _codec(label: str) -> codecs.CodecInfo:
    """A declaration that could be read as ASCII is not in UTF-16. If the file is, its byte-order mark decides."""
    web = webencodings.lookup(label)
    if web is not None and not web.name.startswith(("utf-16", "replacement")):
        codec: codecs.CodecInfo = web.codec_info
        return codecs.lookup(_WIDER[codec.name]) if codec.name in _WIDER else codec
    with suppress(LookupError, ValueError):
        if (codec := codecs.lookup(label.lower().replace("windows-", "cp"))).name.startswith(_OTHER_CHARSETS):
            return codec
    return codecs.lookup("utf-8")
