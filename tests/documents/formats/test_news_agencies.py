"""One invented story in each format of the IPTC, laid out as agencies lay them out."""

import json
import re
from datetime import UTC, datetime
from html import escape

import pytest

from filterd.documents.blocks import Unreadable
from filterd.documents.decoding import Decoder, to_mapping
from filterd.documents.formats.sgml import read_sgml
from filterd.documents.notices import Notices

URN = "urn:newsml:wire.example:20240315:7"
TITLE, TEXT = "Port & canal closed", "A tanker ran aground.\n\nThe café is open."
HEADLINE, PARAGRAPHS = escape(TITLE), "<p>A tanker ran aground.</p><p/><p>The café is open.</p>"
XHTML = f'<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>{PARAGRAPHS}</body></html>'
NITF = f"""<nitf><head><title>PORT-CLOSED</title><docdata><doc-id id-string="{URN}"/><doc.copyright holder="Wire"/>
<date.issue norm="20240315T130000+0100"/></docdata></head><body><body.head><hedline><hl1>{HEADLINE}</hl1></hedline>
</body.head><body.content><block>{PARAGRAPHS}</block></body.content></body></nitf>"""


def g2(content):
    return f"""<newsItem xmlns="http://iptc.org/std/nar/2006-10-01/" guid="{URN}" version="2">
<itemMeta><firstCreated>2024-03-14T00:00:00Z</firstCreated><versionCreated>2024-03-15T12:00:00Z</versionCreated></itemMeta>
<contentMeta><headline>{HEADLINE}</headline></contentMeta><contentSet>{content}</contentSet></newsItem>"""


def newsml(content):
    return f"""<NewsML><NewsEnvelope/><NewsItem><Identification><NewsIdentifier><NewsItemId>7</NewsItemId>
<PublicIdentifier>{URN}:2</PublicIdentifier></NewsIdentifier></Identification><NewsManagement>
<ThisRevisionCreated>20240315T120000Z</ThisRevisionCreated></NewsManagement><NewsComponent><NewsLines>
<HeadLine><![CDATA[{TITLE}]]></HeadLine></NewsLines><ContentItem><DataContent>{content}</DataContent></ContentItem>
<ContentItem><Encoding Notation="base64"><DataContent>AAAA</DataContent></Encoding></ContentItem>
</NewsComponent></NewsItem></NewsML>"""


def ninjs(**keys):
    return json.dumps({"uri": URN, "versioncreated": "2024-03-15T12:00:00Z"} | keys)


STORIES = {
    "nitf.xml": NITF,
    "nitf-latin.xml": f'<?xml version="1.0" encoding="iso-8859-1"?>{NITF}'.encode("latin-1"),
    "g2.xml": g2(f"<inlineXML>{XHTML}</inlineXML>"),
    "g2-nitf": g2(f"<inlineXML>{NITF}</inlineXML>"),
    "g2-text.xml": g2(f"<inlineData>{TEXT}</inlineData>"),
    "g2-escaped.xml": g2(f"<inlineData>{escape(PARAGRAPHS)}</inlineData>"),
    "g2-prefixes.xml": re.sub("(</?)", r"\1nar:", g2(f"<inlineXML>{XHTML}</inlineXML>")),
    "g2-message.xml": f"<newsMessage>{'<to>a</to>' * 500}{g2(f'<inlineXML>{XHTML}</inlineXML>')}</newsMessage>",
    "newsml.xml": newsml(PARAGRAPHS),
    "newsml-nitf.xml": newsml(NITF),
    "newsml-cdata.xml": newsml(f"<![CDATA[{PARAGRAPHS}]]>"),
    "ninjs1.json": ninjs(headline=TITLE, body_text=TEXT, body_html=PARAGRAPHS, description_text="Short"),
    "ninjs1-xhtml.json": ninjs(headline=TITLE, body_xhtml=PARAGRAPHS),
    "ninjs2.json": ninjs(
        title=TITLE,
        headlines=[{"role": "main", "value": TITLE}],
        bodies=[{"contenttype": "text/html", "value": PARAGRAPHS}, {"contenttype": "text/plain", "value": TEXT}],
    ),
    "ninjs3.json": ninjs(headlines=[{"value": TITLE}], bodies=[{"value": TEXT}])
    .replace("nc", "nC")
    .replace("aC", "ac"),
}


@pytest.mark.parametrize("name", STORIES)
def test_every_format_gives_the_same_story(read, name):
    (story,), rejects = read({name: STORIES[name]})
    for one in (story, Decoder().from_mapping(to_mapping(story), {})):
        assert (one.id, one.title, one.text, rejects) == (URN, TITLE, TEXT, [])
        assert one.timestamp == datetime(2024, 3, 15, 12, tzinfo=UTC)


def test_each_item_of_a_message_is_a_story_and_a_picture_has_its_caption(read):
    table = g2("<inlineXML><table><tr><td>Wheat</td><td>72</td></tr></table></inlineXML>")
    picture = g2("<remoteContent/>").replace("</contentMeta>", "<description>The tanker.</description></contentMeta>")
    documents, _ = read({"f.xml": f"<newsMessage><itemSet>{table}{picture}</itemSet></newsMessage>"})
    assert [one.text.split() for one in documents] == [["Wheat", "72"], ["The", "tanker."]]


def test_a_summary_is_read_beside_the_body_and_a_topic_s_label_is_not(read):
    summary = "<description role='drol:summary'>Ships wait.</description></contentMeta>"
    topics = "<TopicSet><Topic><Description>Shipping</Description></Topic></TopicSet><NewsLines>"
    story, alert = g2(f"<inlineXML>{XHTML}</inlineXML>"), newsml("")
    files = {"a.xml": story.replace("</contentMeta>", summary), "b.xml": alert.replace("<NewsLines>", topics)}
    assert [read({name: xml})[0][0].text for name, xml in files.items()] == [f"Ships wait.\n\n{TEXT}", ""]


def results_and_notices(xml):
    said = []
    results = read_sgml([xml.encode()], "f", Decoder(notices=Notices(said.append)), tag="newsitem", encoding=None)
    return [one.title for one in results if one], [one.kind for one in said]


def test_a_story_whose_only_body_is_encoded_is_reported():
    assert results_and_notices(newsml("")) == ([TITLE], ["unread_part"])
    assert results_and_notices(newsml(PARAGRAPHS)) == ([TITLE], [])


def test_a_message_with_no_story_is_refused():
    with pytest.raises(Unreadable, match="no <newsItem>"):
        results_and_notices("<newsMessage><itemSet><packageItem/></itemSet></newsMessage>")


def test_a_short_name_does_not_hide_the_headline(read):
    assert read({"f.json": ninjs(title="PORT", headline=TITLE)})[0][0].title.split("\n\n") == [TITLE, "PORT"]
