"""HTML to the text that a reader sees. turbohtml parses it as browsers do, and in linear time however deep it nests."""

import re
from typing import NamedTuple

import turbohtml

from filterd.documents.markup.article import article_text, headline
from filterd.documents.markup.html_elements import KNOWN
from filterd.documents.markup.inline import single_spaced
from filterd.documents.markup.layout import laid_out, remove_unseen, tags_in, tidied

_MORE_THAN_PARAGRAPHS = re.compile(r"<(?!/?p>|br ?/?>)")
_PAGE_TAG = re.compile(r"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_PAGE_TAG_WITHIN = 4096  # characters

_EMPTY_IN_XML = r"(?:script|style|title|iframe|textarea)\b[^<>]*+(?<=/)>"
_EMPTY_TAG = re.compile(f"<{_EMPTY_IN_XML}", re.IGNORECASE)
# What a browser would swallow, but the writer of a fragment means as text or as XML.
_NOT_HTML = re.compile(
    rf"""<(?: (?P<ticker>[A-Z][A-Z0-9.]*+)>
           | (?P<less_than>(?=[a-zA-Z][^<>"'=]*+(?:<|\Z)))
           | {_EMPTY_IN_XML}
           | !\[CDATA\[ )""",
    re.VERBOSE,
)
_JATS_PREFIX = re.compile(r"(</?)jats:(title\b)?")  # Crossref's abstracts; a title there is a section's heading
_END_TAG = re.compile(r"</([a-zA-Z][^\s/<>]*+)")


class Page(NamedTuple):
    title: str
    text: str


def read_html(html: str, *, article_only: bool = True, without: str = "") -> Page:
    """Return the title and visible text. Of a whole page, by default only the article's; a fragment stays whole.

    `without` is a CSS selector of further elements to leave out.

    >>> read_html("<title>Tides</title><p>Ti<b>dal</b> power</p><p hidden>no</p>R&amp;D")
    Page(title='Tides', text='Tidal power\\n\\nR&D')
    >>> read_html("<body><nav>Sport</nav><p>Rates rise.").text
    'Rates rise.'
    """
    if not (without or _MORE_THAN_PARAGRAPHS.search(html)):  # then there is nothing to mend, remove or flatten
        return Page("", tidied(_parse(html).to_text()))
    is_page = _PAGE_TAG.search(html, 0, _PAGE_TAG_WITHIN) is not None
    if is_page and not article_only:  # mail, or a page whose article such a tag has swallowed
        html = _EMPTY_TAG.sub("", html)
    tree = _parse(html if is_page and not html.startswith("<?xml") else _mended(html))
    tags = KNOWN if is_page else tags_in(tree)  # a page has most of them, and too many elements to list
    title = remove_unseen(tree, tags)
    if without:
        tree.remove(without)
    if not (is_page and article_only):
        return Page(single_spaced(title), laid_out(tree, tags))
    site = tree.select_one('meta[property="og:site_name"]')
    site_name = (site.attr("content") or "") if site else ""
    if text := article_text(tree):
        return Page(headline(single_spaced(title), site_name, text), text)
    return read_html(html, article_only=False, without=without)  # it has no article, as a list of links has none


def _parse(html: str) -> turbohtml.Document:
    return turbohtml.parse(html, positions=False, scripting=True, allow_declarative_shadow_roots=False)


def _mended(html: str) -> str:
    """Keep `a<b` and tickers as text. Newswires write <IBM> amid markup: in capitals, no element, and never ended."""
    if "<jats:" in html:
        html = _JATS_PREFIX.sub(lambda tag: tag[1] + ("h2" if tag[2] else ""), html)
    if not _NOT_HTML.search(html):
        return html
    ended = KNOWN.union(map(str.lower, _END_TAG.findall(html)))

    def mend(found: re.Match[str]) -> str:
        if found["ticker"] and found["ticker"].lower() in ended:
            return found[0]
        return "" if found.lastgroup is None else "&lt;" + found[0][1:]

    return _NOT_HTML.sub(mend, html.replace("]]>", "") if "<![CDATA[" in html else html)
