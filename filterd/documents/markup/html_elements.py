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
# Ruby annotations (rt) are shown, but above the line: in it they would split the words that they spell out.
UNSEEN = _names(
    "annotation audio canvas datalist desc iframe metadata noembed noframes noscript rp rt script style template title "
    "video"
)
_OTHERS = _names(
    "a abbr acronym area b base bdi bdo big br cite code col colgroup data del dfn em font i ins kbd label link map "
    "mark math meta nobr output param picture q ruby s samp slot small source span strike strong sub sup time track tt "
    "u var wbr"
)
KNOWN = BLOCKS | BOXES | UNSEEN | _OTHERS
