"""Spellings that writers use for one another, and that fold alike from model format 2 on."""

import re
import unicodedata

SARA_AA = (0x0E32, 0x0EB2)
"""In Thai and Lao, the vowel that ends sara am. Typists often write that as its two parts."""

NIKHAHIT_CLASS = 150
"""Stands in for a combining class, so that sara am's ring sorts after a tone mark, whichever was typed first."""

_NIKHAHITS = "\u0e4d\u0ecd"
_OPTIONAL_MARKS = re.compile(
    "[\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed"  # Arabic
    "\u08d3-\u08e1\u08e3-\u08ff"  # Quranic
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"  # Hebrew
    "\u0300\u0301]"  # stress
)
_SAME_LETTERS = str.maketrans(
    {
        "ٱ": "ا",  # alef with hamza or madda comes apart into alef and a mark
        **dict.fromkeys("ىی", "ي"),
        **dict.fromkeys("کڪ", "ك"),
        **dict.fromkeys("ةەہ", "ه"),
        "״": '"',
        "׳": "'",
        "װ": "וו",
        "ױ": "וי",
        "ײ": "יי",
    }
)


def unified(folded: str) -> str:
    """Return what a character's folded form has in common with its variants.

    >>> unified("ا\\u0654"), unified("ک"), unified("е\\u0308"), unified("и\\u0306") == "и\\u0306"
    ('ا', 'ك', 'е', True)
    """
    return "е" if folded.startswith("е") else _OPTIONAL_MARKS.sub("", folded).translate(_SAME_LETTERS)


def sheds_marks(folded: str) -> bool:
    """Russian ё is written е, and may come as е and a mark."""
    return folded == "е"


def is_raised_capital(character: str) -> bool:
    """As in Acmeᵀᴹ, these are no part of the word beside them."""
    return unicodedata.name(character, "").startswith("MODIFIER LETTER CAPITAL")


def is_flag_tag(character: str) -> bool:
    """These unseen characters tell Scotland's flag from England's."""
    return "\U000e0020" <= character <= "\U000e007f"


def combining_class(part: str) -> int:
    return NIKHAHIT_CLASS if part in _NIKHAHITS else unicodedata.combining(part)
