"""What each HTML element does to the text in and around it."""


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = _names(
    "address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li listing main menu nav ol p pre search section "
    "summary table tbody tfoot thead tr ul"
)
# Boxes within a line: they part words, but not sentences.
BOXES = _names(
    "audio button canvas embed iframe img input marquee meter object optgroup option progress select svg td text "
    "textarea th video"
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
# Their content is not markup, and runs to their end tag.
RAW = _names("iframe noembed noframes script style textarea title")
# Ruby annotations (rt) are shown, but above the line: in it they would split the words that they spell out.
UNSEEN = (RAW - {"textarea"}) | _names("annotation audio canvas datalist desc metadata noscript rp rt template video")
PREFORMATTED = _names("listing pre textarea")

_INLINE = _names(
    "a abbr acronym b bdi bdo big cite code colgroup data del dfn em font i ins kbd label map mark math nobr output "
    "picture q ruby s samp slot small span strike strong sub sup time tt u var"
)
KNOWN = BLOCKS | BOXES | VOID | RAW | UNSEEN | _INLINE

_ROW_STARTS = _names("tbody tfoot thead tr")
ENDED_BY = {
    "p": BLOCKS | {"td", "th"},
    "li": _names("li"),
    **dict.fromkeys(("dd", "dt"), _names("dd dt")),
    **dict.fromkeys(("rp", "rt"), _names("rb rp rt")),
    "option": _names("optgroup option"),
    **dict.fromkeys(("caption", "td", "th"), _ROW_STARTS | {"td", "th"}),
    "tr": _ROW_STARTS,
    **dict.fromkeys(("tbody", "tfoot", "thead"), _ROW_STARTS - {"tr"}),
}
"""For each element whose end tag is optional, the start tags that end it."""
