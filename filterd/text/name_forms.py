"""The other ways to write a name: Norway and Norwegian, Texas and Texan, U.N. and UN.

A sentence encoder cannot give them, as it puts Norwegian nearer to Swedish than to Norway.
"""

from functools import cache
from importlib.resources import files

from filterd.text.inflections import is_listed_name, is_ordinary_word

# The endings of a place and of its people. name_forms.txt has the places that these do not cover.
_ENDINGS = (("a", "an"), ("as", "an"), ("", "ese"))
_SHORTEST_ROOT = 3


def is_place(name: str) -> bool:
    """Tell whether it is a place or its people, as far as that shows. Case does not matter."""
    if name.lower() in _places():
        return True
    listed = [form for form in (name.title(), *_by_endings(name)) if is_listed_name(form)]
    return len(listed) > 1 and not all(is_ordinary_word(form, None) for form in listed)


def name_forms(name: str) -> list[str]:
    """Return the name, and then its other forms.

    >>> name_forms("Norwegian"), name_forms("Texas")
    (['Norwegian', 'Norway', 'Norwegians'], ['Texas', 'Texan', 'Texans'])
    """
    forms = [name, *(_places().get(name.lower()) or _by_endings(name))]
    forms += [f"{form}s" for form in forms if form.endswith(("an", "i")) or is_listed_name(f"{form}s")]
    if name.replace(".", "").isupper() and name.replace(".", "").isalpha():
        letters = name.replace(".", "")
        forms += [letters, ".".join(letters)]
    return list(dict.fromkeys(forms))


def _by_endings(name: str) -> list[str]:
    name, swaps = name.title(), [*_ENDINGS, *(pair[::-1] for pair in _ENDINGS)]
    roots = ((name.removesuffix(old), new) for old, new in swaps if name.endswith(old))
    forms = [root + new for root, new in roots if len(root) >= _SHORTEST_ROOT]
    # The dictionary lacks small places. A long form that is wrong is at least no other word.
    return [*filter(is_listed_name, forms)] or [one for one in forms if len(one) > 6 and not one.endswith("ese")][:1]


@cache
def _places() -> dict[str, list[str]]:
    rows = [line.split(", ") for line in files(__package__).joinpath("name_forms.txt").read_text("utf-8").splitlines()]
    return {form.lower(): row for row in rows for form in row}
