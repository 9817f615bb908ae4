"""A company's name without its legal form.

The list is short on purpose. Fuller ones have forms such as UK, PC, OK and Teo, which end many other names.
"""

import re

from filterd.text.inflections import is_ordinary_word
from filterd.text.name_forms import is_place

COMMON_FORMS = ("Inc", "Corp", "Corporation", "Ltd", "Co", "plc", "LLC", "SA", "AG", "SE", "NV", "GmbH")
"""Those that a writer may put in place of a company's own."""

_SPELT_OUT = {"ltd": "Limited", "inc": "Incorporated", "co": "Company"}
# In lower case, and without spaces and stops.
_AT_EITHER_END = """ab ao cjsc jsc llc oao ojsc ooo pao pjsc zao ао зао оао ооо пао тов jointstockcompany
    closedjointstockcompany openjointstockcompany publicjointstockcompany limitedliabilitycompany"""
_AT_END = """a/s ag aktiengesellschaft aps as asa aş berhad bhd bv bvba co company corp corporation cv dmcc doo fzco fze
    fzllc gmbh inc incorporated kft kg kgaa kk limited llp lp ltd ltda na nv oü oy oyj plc privatelimited pte pty
    publiclimitedcompany pvt sa sab sabdecv sadecv sarl sàrl sas sdn se sl spa spzoo srl sro tbk zrt"""
_PREFIXES, _SUFFIXES = frozenset(f"{_AT_EITHER_END} pt".split()), frozenset(f"{_AT_EITHER_END} {_AT_END}".split())
_ALSO_WORDS = frozenset({"Ab", "Ao", "As", "Doo", "Na", "Pao", "Sa", "Sas", "Se", "Spa"})  # when they are written so
_MOST_WORDS = 4  # of a form
_JAPANESE_OR_KOREAN = "株式会社|有限会社|주식회사|[(（][株주][)）]|[㈱㈜]"
_UNSPACED = re.compile(rf"^(?:{_JAPANESE_OR_KOREAN})\s*|\s*(?:(?:股份)?有限(?:责任|責任)?公司|{_JAPANESE_OR_KOREAN})$")
# What exchanges and registers write after the form: the kind of share, or the state, as in "QUALCOMM INC/DE".
_LISTING = re.compile(
    r" (?:- )?(?:(?:class|cl|series) [a-z]\b|common s|ordinary s|american deposit|(?:sponsored )?ad[rs]$).*"
    r"| ?/[a-z]{2,3}/?$",
    re.IGNORECASE,
)
_IGNORED = str.maketrans("", "", ".,-()")


def split_legal_form(name: str) -> tuple[str, str]:
    """Return the name itself and its legal form, which may be empty.

    >>> split_legal_form("Harlow & Co., Ltd."), split_legal_form("PJSC Velmora"), split_legal_form("Bath Spa")
    (('Harlow', 'Co., Ltd.'), ('Velmora', 'PJSC'), ('Bath Spa', ''))
    """
    if not name.isascii() and (found := _UNSPACED.search(name)) and len(found[0]) < len(name):
        return _UNSPACED.sub("", name, count=1), found[0].strip()
    spaced = re.sub(r",(?=[^\s\d])", ", ", name)
    if not _trailing_form(words := spaced.split()):
        words = _LISTING.sub("", spaced).split()
    first, end = _leading_form(words), len(words)
    while size := _trailing_form(words[first:end]):
        end -= size + (words[end - size - 1].lower() in ("&", "and") and end - size - first > 1)
    form = " ".join(word for word in words[end:] or words[:first] if word.lower() not in ("&", "and"))
    return (" ".join(words[first:end]).strip(',"«»“”'), form) if form else (name, "")


def stands_alone(name: str) -> bool:
    """Tell whether what is left of a name still says who is meant. That is not so of Target, or of Texas."""
    if " " in name:
        return True
    return len(name) > 1 and not (name.isdecimal() or is_ordinary_word(name, None) or is_place(name))


def other_legal_forms(form: str) -> list[str]:
    return [form, *filter(None, [_SPELT_OUT.get(_key([form]))]), *COMMON_FORMS]


def is_legal_form(word: str) -> bool:
    return word.lower() in _SUFFIXES and word not in _ALSO_WORDS


def _leading_form(words: list[str]) -> int:
    """Return its number of words, or 0. It leaves at least one, and the initials of A. O. Smith are none."""
    if words and words[0].endswith("."):
        return 0
    sizes = range(min(_MOST_WORDS, len(words) - 1), 0, -1)
    return next((size for size in sizes if _is_form(words[:size], _PREFIXES)), 0)


def _trailing_form(words: list[str]) -> int:
    sizes = range(min(_MOST_WORDS, len(words) - 1), 0, -1)
    return next((size for size in sizes if _is_form(words[-size:], _SUFFIXES)), 0)


def _is_form(words: list[str], forms: frozenset[str]) -> bool:
    return _key(words) in forms and words[0] not in _ALSO_WORDS


def _key(words: list[str]) -> str:
    return "".join(words).lower().translate(_IGNORED)
