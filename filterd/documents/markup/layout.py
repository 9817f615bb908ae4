"""From a parsed page to lines of text: what is not shown goes, and blocks and boxes part the words."""

import re
from collections.abc import Set

from turbohtml import Document, Text

from filterd.documents.markup.html_elements import BLOCKS, BOXES, KNOWN, UNSEEN

_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+(?:hidden|collapse))", re.IGNORECASE)

# turbohtml would number a list's items, indent quotations, pad a table into a grid, and run together the blocks
# inside an inline element. So it is given only plain blocks, line breaks and links.
_PLAIN_BLOCKS = frozenset(["p", "div", "pre", "html", "head", "body"])
_KEPT = _PLAIN_BLOCKS | {"br", "a"}
_INLINE = f":not({','.join(sorted(_KEPT))})"
_SHAPED = BLOCKS - _PLAIN_BLOCKS | BOXES | {"sup"}


def tags_in(tree: Document) -> Set[str]:
    """Reading a long selector takes longer than parsing a short text, so the steps below look only for these tags."""
    return {element.tag for element in tree.iter_elements()}


def remove_unseen(tree: Document, tags: Set[str] = KNOWN) -> str:
    """Remove what a browser does not show in the page. Return the title, which is among that."""
    title = ""
    for element in tree.select(",".join([*(tags & UNSEEN), "[hidden],[style]"])):
        tag = element.tag
        if tag == "title" and not title and element.closest("svg") is None:
            title = element.text
        if tag in ("html", "body"):  # pages hide these only until a script has run
            continue
        is_hidden = element.attr("hidden", "until-found") != "until-found"
        if tag in UNSEEN or is_hidden or _HIDING_STYLE.search(element.attr("style") or ""):
            if tag in BOXES:
                element.insert_before(Text(" "))
            element.extract()
    return title


def flatten(tree: Document, tags: Set[str] = KNOWN) -> None:
    """Leave only plain blocks, line breaks and links. A link that holds blocks becomes one."""
    shaped = tags & _SHAPED
    for element in tree.select(",".join(shaped)) if shaped else ():
        tag = element.tag
        if tag in BLOCKS:
            element.tag = "div"
        elif tag in BOXES or _is_raised_sign(element.text):
            element.insert_before(Text(" "))
            element.insert_after(Text(" "))
    if not tags <= _KEPT:
        tree.strip_tags(_INLINE)
    for link in tree.select("a:has(> div, > p, > pre, > a)") if "a" in tags else ():
        link.tag = "div"


def _is_raised_sign(raised: str) -> bool:
    """Acme<sup>TM</sup> and a footnote's figure are no part of the word, but the ending of 1<sup>st</sup> is."""
    return not (raised.isalpha() and raised.islower() and raised not in ("tm", "sm", "r"))


def laid_out(tree: Document, tags: Set[str] = KNOWN) -> str:
    flatten(tree, tags)
    return tidied(tree.to_text())


def tidied(text: str) -> str:
    return text.replace("\xa0", " ").strip()
