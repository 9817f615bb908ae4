import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from filterd.documents.decoding import Decoder
from filterd.documents.markup import html, inline
from filterd.documents.markup.html import read_html
from filterd.documents.markup.html_elements import BLOCKS, KNOWN
from filterd.documents.markup.inline import has_markup


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Ti<b>d</b>al <a href='/x?a>b'>power</a>", "Tidal power"),
        ("ti<wbr>d<!-- <p> -->al", "tidal"),
        ("<h1>One</h1><DIV>two<br>three</DIV><ul><li>a<li>b</ul>", "One\n\ntwo\nthree\n\na\n\nb"),
        ("<table><tr><td>a<td>b<tr><th>c</table>", "a b\n\nc"),
        ("<p>one\n\n   sentence</p>", "one sentence"),
        ("<pre>a\n\nb</pre>", "a\n\nb"),
        ("a<script>if (x<y) '</p>'</script><style>p{}</style><noscript>no</noscript><template><p>no</template>b", "ab"),
        ("<script src='x'/>shown", "shown"),
        ("<div hidden><div>no</div>no</div>yes", "yes"),
        ("<p hidden>no<p>yes", "yes"),
        ("<ul><li hidden>no<b>no<li>yes</ul>", "yes"),
        ("<div><span style='color:red; DISPLAY : none'>no</div>yes", "yes"),
        ("<i style='visibility:hidden'>no</i><input hidden>yes", "yes"),
        ("<p class='hidden' title='a hidden b' aria-hidden='true' style='overflow:hidden'>yes", "yes"),
        ("<body style='display:none'>yes", "yes"),
        ("<svg><title>no</title><path d='x'/><text>yes</text></svg>", "yes"),
        ("<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp></ruby><ruby>字<rt>じ</ruby>", "漢字"),
        ("R&amp;D&nbsp;caf&eacute; &#233;&#xE9; AT&T &amp;lt;", "R&D café éé AT&T &lt;"),
        ("<p>if a<b or c < d, buy <IBM> and <BRK.A></p>", "if a<b or c < d, buy <IBM> and <BRK.A>"),
        ("<?xml version='1.0'?><!DOCTYPE html><![CDATA[<p>a<o:p></o:p></p>]]>", "a"),
        ('<script src="a.js"></script\n<!-- box -->\n<p>later</p>', "later"),
        ("<h1 hidden>a</h2>later", "later"),
        ("<ol><li>a<li>b</ol><blockquote>c</blockquote>", "a\n\nb\n\nc"),
        ("<table><tr><td><table><tr><td>a<td>b</table><td>c</table>", "a b\n\nc"),
        ("a<button>b</button>c<img src=x>d<select><option>e<option>f</select>", "a b c d e f"),
        ("Acme<sup>TM</sup> won<sup>2</sup> on the 1<sup>st</sup>", "Acme TM won 2 on the 1st"),
        ("a<![if !IE]>b<![endif]><!-- never closed <p>c", "ab"),
    ],
)
def test_visible_text(markup, text):
    assert read_html(markup).text == text


def test_the_title_is_kept_apart():
    page = read_html("<svg><title>icon</title></svg><title> R&amp;D\n news </title><p>Body<title>late</title>")
    assert page == ("R&D news", "Body")


@pytest.mark.parametrize(
    "text", ["<P>a</p>", "x <a href='y'>z</a>", "a<br>b", "a<BR/>b", "see <img alt='' src='//example.org/x.png'>"]
)
def test_markup_is_noticed(text):
    assert has_markup(text)


@pytest.mark.parametrize(
    "text", ["<IBM> and <B> and <BR>", "a<b and c>d", "<ana@example.org>", "</rant>", "<img src=x>", "<x>y</x>"]
)
def test_brackets_are_not_markup(text):
    assert not has_markup(text)


LEAVES = st.sampled_from(
    [
        "tide",
        " ",
        "\n",
        "é",
        "漢",
        "&amp;",
        "&eacute;",
        "&#x1F600;",
        "&nbsp;",
        "<br>",
        "<!-- <b> -->",
        "<script>1<2</script>",
    ]
)
ATTRIBUTES = st.sampled_from(["", "", " hidden", ' title="a>b"', " class=x"])
TREES = st.recursive(
    LEAVES,
    lambda inner: st.builds(
        lambda name, attributes, children: f"<{name}{attributes}>{''.join(children)}</{name}>",
        st.sampled_from(["div", "section", "span", "em"]),
        ATTRIBUTES,
        st.lists(inner, max_size=4),
    ),
)
PAGES = st.lists(TREES, max_size=5).map("".join)


def words_by_a_real_parser(markup):
    def text(node):
        if node.tag == "-text":
            return node.text_content
        if node.tag in ("-comment", "script") or "hidden" in node.attributes:
            return ""
        gap = " " * (node.tag in ("div", "section", "br"))
        return gap + "".join(map(text, node.iter(include_text=True))) + gap

    return text(LexborHTMLParser(f"<body>{markup}").body).split()


@given(PAGES)
def test_words_equal_those_of_a_real_parser(markup):
    assert read_html(markup).text.split() == words_by_a_real_parser(markup)


ONLY_IN_THEIR_PLACE = {"body", "caption", "head", "hr", "html", "table", "tbody", "tfoot", "thead", "tr"}


@pytest.mark.parametrize("name", sorted(BLOCKS - ONLY_IN_THEIR_PLACE))
def test_every_block_parts_words(name):
    assert read_html(f"a<{name}>b</{name}>c").text == "a\n\nb\n\nc"


@pytest.mark.parametrize(
    "unit", ["<div>", "<b></i>", '<a x="<a " ', "<!", "<a b", "<li><b>", "<IBM>", "&#", "<ul><li>a"]
)
def test_markup_that_stalls_a_tree_builder_is_read(unit):
    for start in ("start ", "<html><body>start "):
        text = read_html(start + unit * 50_000).text
        assert text.startswith("start") and len(text) < 20 * 50_000


PARAGRAPHS = [
    "<p>",
    "</p>",
    "<br>",
    "<br />",
    "word",
    "É",
    " ",
    "\n",
    "\r",
    "\0",
    "\xa0",
    "&amp;",
    "&lt",
    "&#32;",
    ">",
    "]]>",
]
ODDITIES = [
    *("<", "<P>", "</P>", "<IBM>", "<b c", "<!--", "-->", "<![CDATA[", "<p hidden>", "<i STYLE='display:none'>"),
    *("<a href=x>", "<image>", "<foreignObject>", "<x-y>", "</x-y>"),
]


@pytest.mark.parametrize("seed", range(4))
def test_short_cuts_read_fragments_as_taking_every_step_does(seed, monkeypatch):
    chance = random.Random(seed)
    tags = [f"<{slash}{tag}>" for tag in sorted(KNOWN) for slash in ("", "/")]
    fragments = []
    for _ in range(2000):
        pieces = PARAGRAPHS + chance.sample(ODDITIES, chance.randrange(3)) + chance.sample(tags, chance.choice([0, 6]))
        fragments.append("".join(chance.choices(pieces, k=chance.randrange(25))))
    quick = [(has_markup(fragment), read_html(fragment)) for fragment in fragments]

    monkeypatch.setattr(html, "_MORE_THAN_PARAGRAPHS", re.compile(""))
    monkeypatch.setattr(html, "tags_in", lambda tree: KNOWN)
    monkeypatch.setattr(inline, "_FIRST_TAG_WITHIN", 0)
    assert quick == [(has_markup(fragment), read_html(fragment)) for fragment in fragments]


@pytest.mark.parametrize(
    ("abstract", "text"),
    [
        ("<jats:title>Aim</jats:title><jats:p>CO<jats:sub>2</jats:sub> rose</jats:p>", "Aim\n\nCO2 rose"),
        ("<italic>E. coli</italic> infection", "E. coli infection"),
    ],
)
def test_the_tags_of_a_journal_s_abstract_are_markup(abstract, text):
    document = Decoder().from_mapping({"abstract": abstract}, {})
    assert (document.title, document.text) == ("", text)
