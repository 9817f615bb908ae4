"""HTML to the text that a reader sees, and the way back to offsets in the markup.

This is one pass over the tags rather than a parser's tree. A tree forgets where its text stood, which highlights need,
and building one takes quadratic time on deeply nested markup.
"""

import io
import re
import sys
from array import array
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from html import unescape
from itertools import islice
from typing import NamedTuple

from filterd.documents.markup.html_elements import BLOCKS, BOXES, ENDED_BY, KNOWN, PREFORMATTED, RAW, UNSEEN, VOID

_MARKUP = re.compile(
    r"""<(?: (?P<slash>/?) (?P<name>[a-zA-Z][^\s/<>]*+)
             (?P<attributes>(?:[^<>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+) (?P<end>>?)
           | !--(?:-?>|.*?(?:--!?>|\Z)) | !\[CDATA\[ | [!?][^<>]*+> )
       | \]\]>""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?""")
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+(?:hidden|collapse))")
_ENTITY = re.compile(r"&(?:#[0-9]{1,10};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z][a-zA-Z0-9]{1,31};?)")
_ENTITY_OR_CHARACTER = re.compile(_ENTITY.pattern + r"|\S")
# An end tag, or one of the tags that never have one, spelled as no ticker is.
_SIGN_OF_MARKUP = re.compile(r"<(?:/([a-zA-Z][a-zA-Z0-9]*+)\s*+>|br ?/?>|BR ?/>|img\s)")
_LINKED_IMAGE = re.compile(r"""<img\s[^<>]*?src=["'](?:https?:)?/""")
_FORMATTING_TAG = re.compile(r"<(/?)(?:a|b|em|font|i|mark|span|strong|sub|sup|u)(?:\s[^<>]*+)?>")
_LONGEST_SIGN = 32
_START_TAG = re.compile(r"<([a-zA-Z][a-zA-Z0-9]*+)[\s>]")
_END_TAG = re.compile(r"</([a-zA-Z][^\s/<>]*+)")
_WHITE_SPACE_OR_END = re.compile(r"\s|\Z")
_SPLIT_AT_ONCE = 1 << 16  # characters

_ENDERS = frozenset().union(*ENDED_BY.values())
_DEEPEST_IMPLIED_END = 12  # looking no further keeps the work linear

_NO_GAP, _SPACE, _LINE, _PARAGRAPH = range(4)
_GAPS = ("", " ", "\n", "\n\n")
_GAP_AT = {**dict.fromkeys(BOXES, _SPACE), "br": _LINE, **dict.fromkeys(BLOCKS, _PARAGRAPH)}


class Page(NamedTuple):
    title: str
    text: str


def read_html(html: str) -> Page:
    """Return a page's title and visible text.

    >>> read_html("<title>Tides</title><p>Ti<b>dal</b> power</p><p hidden>no</p>R&amp;D")
    Page(title='Tides', text='Tidal power\\n\\nR&D')
    """
    reader = _TextCollector(html)
    return Page(reader.title, reader.text.getvalue())


def has_markup(text: str) -> bool:
    """Tell HTML from text that merely has angle brackets.

    >>> has_markup("<b>Up</b>"), has_markup("<IBM> is up, as a<b")
    (True, False)
    """
    # Half of all wire stories have a ticker. Searching only between the outermost brackets makes those cheap.
    if not (first := _SIGN_OF_MARKUP.search(text, text.find("<"), text.rfind("<") + _LONGEST_SIGN)):
        return False
    opened = None
    for sign in _SIGN_OF_MARKUP.finditer(text, first.start()):
        if sign[1] is None:
            if not sign[0].startswith("<img") or _LINKED_IMAGE.match(text, sign.start()):
                return True
            continue
        if opened is None:
            opened = KNOWN.intersection(map(str.lower, _START_TAG.findall(text)))
        if sign[1].lower() in opened:
            return True
    return False


def without_formatting(title: str) -> str:
    """Remove the tags with which feeds emphasise words of a title. Any other tag there is what the title is about.

    >>> without_formatting("<b>R&amp;D</b> on <script></script>")
    'R&D on <script></script>'
    """
    if "/" not in _FORMATTING_TAG.findall(title):
        return title
    return replace_entities(_FORMATTING_TAG.sub("", title))


def original_offsets(html: str, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn spans of `read_html(html).text` into spans of `html`. Both count characters.

    >>> original_offsets("<p>R&amp;D <i>budget</i></p>", [(0, 3), (4, 10)])
    [(3, 10), (14, 20)]
    """
    reader = _TextCollector(html)
    text = reader.text.getvalue()
    wanted = {place for first, last in spans for place in (first, last - 1)}
    # Only white space differs between the text and its runs, so their other characters pair up in order.
    origins = _character_origins(html, reader.runs)
    starts, ends = {}, {}
    end = 0
    for place, character in enumerate(islice(text, max(wanted, default=0) + 1)):
        start, end = (end, end) if character.isspace() else next(origins)
        if place in wanted:
            starts[place], ends[place] = start, end
    starts[len(text)] = end
    return [(starts[first], ends[last - 1] if last > first else starts[first]) for first, last in spans]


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


def replace_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: _entity_text(entity[0]), text) if "&" in text else text


_entity_text = lru_cache(maxsize=4096)(unescape)


def _character_origins(html: str, runs: Sequence[int]) -> Iterator[tuple[int, int]]:
    for run in zip(runs[::2], runs[1::2], strict=True):
        for unit in _ENTITY_OR_CHARACTER.finditer(html, *run):
            start, end = unit.span()
            shown = _entity_text(unit[0]) if end > start + 1 else unit[0]
            if shown == unit[0]:  # also the &Co of Smith&Co, which only looks like an entity
                yield from ((at, at + 1) for at in range(start, end))
            else:
                yield from ((start, end) for character in shown if not character.isspace())


@cache
def _raw_text_end(name: str) -> re.Pattern[str]:
    return re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE)


def _hides(attributes: str) -> bool:
    attributes = attributes.lower()
    if "hidden" not in attributes and "none" not in attributes and "collapse" not in attributes:
        return False
    return any(
        (name == "hidden" and "until-found" not in value) or (name == "style" and _HIDING_STYLE.search(value))
        for name, value in _ATTRIBUTE.findall(attributes)
    )


class _TextCollector:
    """Collects a page's visible text, and the start and end of each run of it. It keeps no object for a tag or run."""

    def __init__(self, html: str) -> None:
        self.title = ""
        self.text = io.StringIO()
        self.runs = array("q")
        self._html = html
        self._gap = _NO_GAP
        self._open: list[str] = []
        self._open_counts: dict[str, int] = {}
        self._hidden_depth: int | None = None  # of the outermost open element that is not shown
        self._ended_names: set[str] | None = None
        self._read()

    def _read(self) -> None:
        html = self._html
        text_start = at = 0
        while markup := _MARKUP.search(html, at):
            start, at = markup.span()
            slash, name, attributes, end = markup.groups()
            if name and (not end or (name.isupper() and not slash and self._is_ticker(name, attributes))):
                continue
            if start > text_start:
                self._add_text(text_start, start)
            if slash:
                self._end_tag(name.lower())
            elif name:
                at = self._start_tag(name.lower(), attributes, at)
            text_start = at
        self._add_text(text_start, len(html))

    def _is_ticker(self, name: str, attributes: str) -> bool:
        """Newswires write <IBM> in the middle of markup too: in capitals, no element's name, and never ended."""
        if attributes or name.lower() in KNOWN:
            return False
        if self._ended_names is None:
            self._ended_names = set(map(str.upper, _END_TAG.findall(self._html)))
        return name not in self._ended_names

    def _start_tag(self, name: str, attributes: str, after: int) -> int:
        """Open an element, and return where markup resumes."""
        if name in _ENDERS:
            self._close_elements_ended_by(name)
        # Pages hide their whole body only until a script has run.
        hidden = bool(attributes) and _hides(attributes) and name not in ("html", "body")
        if not hidden:
            self._part_text(name)
        if name in VOID or (attributes.endswith("/") and (name in UNSEEN or name == "svg" or name not in KNOWN)):
            return after
        if self._hidden_depth is None and (hidden or name in UNSEEN):
            self._hidden_depth = len(self._open)
        self._open.append(sys.intern(name))
        self._open_counts[name] = self._open_counts.get(name, 0) + 1
        return self._read_raw_text(name, after) if name in RAW else after

    def _close_elements_ended_by(self, name: str) -> None:
        """Close the likes of an open <li> at the next one, together with what was left open within its line."""
        depth = len(self._open)
        for inner, element in enumerate(reversed(self._open[-_DEEPEST_IMPLIED_END:]), 1):
            if name in ENDED_BY.get(element, ()):
                depth = len(self._open) - inner
            elif element in _GAP_AT or element in UNSEEN or element == "ruby":
                break
        while len(self._open) > depth:
            self._close_innermost()

    def _read_raw_text(self, name: str, start: int) -> int:
        end = next(_raw_text_end(name).finditer(self._html, start)).start()
        if name == "title" and not self.title and not self._open_counts.get("svg"):
            self.title = single_spaced(replace_entities(self._html[start:end]))
        self._add_text(start, end)
        return end

    def _end_tag(self, name: str) -> None:
        if self._open_counts.get(name):
            while self._close_innermost() != name:
                pass
        elif name in ("p", "br"):  # browsers ignore other stray end tags
            self._part_text(name)

    def _close_innermost(self) -> str:
        name = self._open.pop()
        self._open_counts[name] -= 1
        self._part_text(name)
        if self._hidden_depth == len(self._open):
            self._hidden_depth = None
        return name

    def _part_text(self, name: str) -> None:
        if name in _GAP_AT and self._hidden_depth is None:
            self._gap = max(self._gap, _GAP_AT[name])

    def _add_text(self, start: int, end: int) -> None:
        if self._hidden_depth is not None:
            return
        text = replace_entities(self._html[start:end])
        if text[:1].isspace():
            self._gap = self._gap or _SPACE
        preformatted = any(map(self._open_counts.get, PREFORMATTED))
        if shown := text.strip() if preformatted else single_spaced(text):
            self.text.write(_GAPS[self._gap] + shown if self.runs else shown)
            self.runs.append(start)
            self.runs.append(end)
            self._gap = _SPACE if text[-1].isspace() else _NO_GAP
