"""A company's name without its legal form.

The list is short on purpose. Fuller ones have forms such as UK, PC, OK and Teo, which end many other names.
"""

import re

COMMON_FORMS = ("Inc", "Corp", "Corporation", "Ltd", "Co", "plc", "LLC", "SA", "AG", "SE", "NV", "GmbH")
"""Those that a writer may put in place of a company's own."""

_SPELT_OUT = {"ltd": "Limited", "inc": "Incorporated", "co": "Company"}
# In lower case, and without spaces and stops.
_AT_EITHER_END = """ab ao cjsc jsc llc oao ojsc ooo pao pjsc zao ао зао оао ооо пао тов jointstockcompany
    closedjointstockcompany openjointstockcompany publicjointstockcompany limitedliabilitycompany"""
_AT_END = """a/s ag aktiengesellschaft aps as asa berhad bhd bv bvba co company corp corporation cv fzco fze gmbh inc
    incorporated kft kg kgaa kk limited llp lp ltd ltda na nv oy oyj plc pte pty publiclimitedcompany pvt sa sab
    sabdecv sadecv sarl sas sdn se sl spa spzoo srl sro tbk zrt"""
_PREFIXES, _SUFFIXES = frozenset(f"{_AT_EITHER_END} pt".split()), frozenset(f"{_AT_EITHER_END} {_AT_END}".split())
_ALSO_WORDS = frozenset({"Ab", "Ao", "As", "Na", "Pao", "Sa", "Sas", "Se", "Spa"})  # when they are written so
_MOST_WORDS = 4  # of a form
_UNSPACED = re.compile(
    r"^(?:株式会社|有限会社|주식회사|\(주\))\s*|\s*(?:(?:股份)?有限(?:责任|責任)?公司|株式会社|주식회사)$"
)
_IGNORED = str.maketrans("", "", ".,-")


def split_legal_form(name: str) -> tuple[str, str]:
    """Return the name itself and its legal form, which may be empty.

    >>> split_legal_form("Harlow & Co., Ltd."), split_legal_form("PJSC Velmora"), split_legal_form("Bath Spa")
    (('Harlow', 'Co., Ltd.'), ('Velmora', 'PJSC'), ('Bath Spa', ''))
    """
    if not name.isascii() and (found := _UNSPACED.search(name)) and len(found[0]) < len(name):
        return _UNSPACED.sub("", name, count=1), found[0].strip()
    words = re.sub(r",(?=[^\s\d])", ", ", name).split()
    first, end = _leading_form(words), len(words)
    while size := _trailing_form(words[first:end]):
        end -= size + (words[end - size - 1].lower() in ("&", "and") and end - size - first > 1)
    form = " ".join(word for word in words[end:] or words[:first] if word.lower() not in ("&", "and"))
    return (" ".join(words[first:end]).strip(',"«»“”'), form) if form else (name, "")


def other_legal_forms(form: str) -> list[str]:
    return [form, *filter(None, [_SPELT_OUT.get(_key([form]))]), *COMMON_FORMS]


def is_legal_form(word: str) -> bool:
    return word.lower() in _SUFFIXES and word not in _ALSO_WORDS


def _leading_form(words: list[str]) -> int:
    """Return its number of words, or 0. It leaves at least one."""
    sizes = range(min(_MOST_WORDS, len(words) - 1), 0, -1)
    return next((size for size in sizes if _is_form(words[:size], _PREFIXES)), 0)


def _trailing_form(words: list[str]) -> int:
    sizes = range(min(_MOST_WORDS, len(words) - 1), 0, -1)
    return next((size for size in sizes if _is_form(words[-size:], _SUFFIXES)), 0)


def _is_form(words: list[str], forms: frozenset[str]) -> bool:
    return _key(words) in forms and words[0] not in _ALSO_WORDS


def _key(words: list[str]) -> str:
    return "".join(words).lower().translate(_IGNORED)
