"""Which columns of a watch list's file hold names. Only a heading that says so, or the profile, makes one count."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from filterd.core.errors import FilterdError
from filterd.core.limits import quote

ADVICE = 'name the columns in the profile, the name\'s first, as in watch_columns = ["Security", "Symbol"] or [2, 1]'

_OWNERS = (
    "entity|company|organi[sz]ation|person|brand|security|issuer|supplier|vendor|customer|client|firm|business"
    "|competitor|counterparty|employer|institution|individual|party|account|product|vessel|stock|constituent"
)
_OWNER = re.compile(_OWNERS)
_FORMAL = "legal|primary|sdn|official|registered|display|long|common"
_HEADINGS = {  # each is tried in turn, on a heading in lower case without punctuation or a number at its end
    "given": "(?:first|given|fore|christian) ?names?|vorname|prénom",
    "middle": "middle ?(?:names?|initial)",
    "family": "(?:last|family|sur) ?names?|nachname",
    "alias": "(?:(?:known|other|name|alias|aka) )?"
    "(?:alias(?:es)?|akas?|a k a|(?:also|formerly) known as|synonyms?|abbreviations?|acronyms?|dba|d b a)(?: names?)?"
    "|(?:other|alt|alternate|alternative|former|previous|old|trade|trading|short|nick) ?names?"
    "|trading as|(?:name )?variants?|别名|別名|简称",
    "ticker": "(?:(?:stock|trading|act|nasdaq|nyse) )?(?:tickers?|symbols?|ticker (?:symbol|code)s?)",
    "name": f"(?:(?:{_OWNERS}|full|{_FORMAL}) ?)*names?(?: (?!id|no)[a-z][a-z])?"  # a language, as in name_ru
    f"|name of (?:{_OWNERS})|nom|nombre|nome|naam|название|(?:公司)?名称|会社名",
    "owner": f"{_OWNERS}|companies|entities|firma|unternehmen|société|entreprise|empresa",
    "other": "(?:.+ )?(?:id|number|code|date|type|sector|industry|country|status|notes?)|#|no|comments?|remarks?"
    "|description|category|region|owner|city|address|website|url|email|phone|founded|isin|cik|weight|exchange|rank",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _HEADINGS.items()}


class Columns(NamedTuple):
    """Numbered from 0. Each of `names` is the columns whose cells together make one name. The first is the entity's."""

    names: list[tuple[int, ...]]
    tickers: frozenset[int] = frozenset()


def role_of(heading: str) -> str | None:
    words = _words_of(heading)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def is_header(rows: Sequence[Sequence[str]], at: int) -> bool:
    """One word such as Supplier or Symbol may as well be a value. The rows round it tell."""
    cells = rows[at]
    if at and sum(map(bool, cells)) == 1 and not re.search(r"names?\b|^compan", _words_of("".join(cells))):
        return False  # a name such as Alias or Nome must not turn those above it into titles
    known = {place: role for place, cell in enumerate(cells) if (role := role_of(cell))}
    if any(role in ("name", "alias", "given", "family") for role in known.values()):
        return True
    if (has_number := any(map(str.isdecimal, cells))) or len(known) != 1:
        return len(known) > 1 + has_number
    (place,) = known
    below = [row[place] for row in rows[at + 1 :] if place < len(row) and row != cells]
    is_on_top = all(sum(map(bool, row)) < sum(map(bool, cells)) for row in rows[:at])
    return (is_on_top or cells[place].lower() in ("company", "entity")) and not (
        len(cells) > 1 and any(map(role_of, below))
    )


def columns_by_headings(headings: Sequence[str]) -> Columns:
    """Raise FilterdError unless one column, or the parts of a person's name, is plainly the name."""
    roles = list(map(role_of, headings))
    places = {role: [at for at in range(len(roles)) if roles[at] == role] for role in _HEADINGS}
    names: list[tuple[int, ...]] = [(at,) for at in places["name"] + places["owner"]]
    is_numbered = len(names) > 1 and any(re.search(r"\d", headings[at]) for (at,) in names)  # perhaps parts of one
    whose = {_whose_name(headings[at]) for role in ("name", "owner", "family") for at in places[role]}
    is_clear = not is_numbered and len(whose - {None}) < 2
    if len(places["given"]) == len(places["family"]) == 1:
        given, family = places["given"][0], places["family"][0]
        names += dict.fromkeys([(given, *places["middle"], family), (given, family)])
    elif places["given"] or places["family"]:
        is_clear = False
    elif not names and all(role == "alias" for role, heading in zip(roles[1:], headings[1:], strict=True) if heading):
        names = [(0,)]
    if not (names and is_clear):
        raise FilterdError(f"it is unclear which column has the names, of {quote(', '.join(headings))}; {ADVICE}")
    aliases = [(at,) for at in places["alias"] + places["ticker"]]
    return Columns(list(dict.fromkeys(names + aliases)), frozenset(places["ticker"]))


def columns_as_named(named: Sequence[str | int], headings: Sequence[str], width: int) -> Columns:
    """Each is a heading or a number from 1, or several with + between, as in "First + Last"."""
    known = {heading.casefold(): at for at, heading in enumerate(headings)}
    known |= {str(at + 1): at for at in range(width) if str(at + 1) not in known}

    def places_of(name: str) -> tuple[int, ...]:
        parts = [name] if name.casefold() in known else [part.strip() for part in name.split("+")]
        for part in parts:
            if part.casefold() not in known:
                present = quote(", ".join(headings)) if headings else f"{width} and no header"
                raise FilterdError(f"there is no column {quote(part)}; the file has {present}")
        return tuple(known[part.casefold()] for part in parts)

    tickers = frozenset(at for at, heading in enumerate(headings) if role_of(heading) == "ticker")
    return Columns([places_of(str(name).strip()) for name in named], tickers)


def _whose_name(heading: str) -> str | None:
    """Full Name and Company Name belong to two entities. Legal Name, for which this is None, may belong to either."""
    words = _words_of(heading)
    if owner := _OWNER.search(words):
        return owner[0]
    return None if re.match(_FORMAL, words) else words if role_of(heading) == "owner" else ""


def _words_of(heading: str) -> str:
    """
    >>> _words_of("Alt_Names (2)"), _words_of("companyName")
    ('alt names', 'company name')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\([^()]*\)", "", heading[:100]))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower())).rstrip("0123456789 ")
