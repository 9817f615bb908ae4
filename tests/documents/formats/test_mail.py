import gzip
import mailbox
from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from filterd.documents.decoding import Decoder
from filterd.documents.formats import mail
from filterd.documents.formats.mail_text import own_words
from tests.documents.outcomes import drain_into

WORDS = "Die Fähre fällt aus.\nFrom now on, take the bus."
SUBJECT = "Fähre: all crossings to the islands are cancelled until further notice, auch die nach Föhr"
DISCLAIMER = (
    "This email and any attachments are confidential and intended solely for the addressee. If you have received it "
    "in error, please notify the sender."
)


def message(number=1, text=WORDS, **options):
    made = EmailMessage()
    made["From"], made["To"], made["Subject"] = "Jörg <ops@example.org>", "desk@example.org", SUBJECT
    made["Date"], made["Message-ID"] = "Fri, 15 Mar 2024 13:00:00 +0100", f"<{number}@example.org>"
    made.set_content(text, **options)
    return made


def with_html():
    made = message(text="See HTML.")
    html = "<html><body><div>Die Fähre fällt aus.<br>From now on, take the bus.</div><blockquote type=cite>Old"
    made.add_alternative(html, "html")
    made.add_attachment(b"\0\1", "application", "pdf", filename="a.pdf")
    return made


@pytest.mark.parametrize("name", ["a.eml", "unnamed"])
@pytest.mark.parametrize(
    "raw",
    [
        bytes(message()),
        bytes(message()).replace(b"\n", b"\r\n"),
        bytes(message(cte="base64")),
        bytes(message(charset="iso-8859-1", cte="quoted-printable")),
        bytes(message(charset="iso-8859-1", cte="8bit")),
        message().as_bytes(policy=message().policy.clone(utf8=True)),
        bytes(with_html()),
    ],
    ids=range(7),
)
def test_a_message_is_decoded(read, name, raw):
    (document,), rejects = read({name: raw})
    assert (document.id, document.title, document.text, rejects) == (
        "1@example.org",
        SUBJECT,
        WORDS,
        [],
    )
    assert document.timestamp == datetime(2024, 3, 15, 12, tzinfo=UTC)
    assert document.meta["from"] == "Jörg <ops@example.org>"


def test_a_charset_of_seven_bits_is_decoded(read):
    assert read({"a.eml": bytes(message(text="フェリー欠航", charset="iso-2022-jp"))})[0][0].text == "フェリー欠航"


def test_an_mbox_and_a_maildir_give_every_message(read, tmp_path):
    box, folder = mailbox.mbox(tmp_path / "box"), mailbox.Maildir(tmp_path / "Mail")
    for number in range(3):
        box.add(message(number))
        (folder.add_folder("Sent") if number == 2 else folder).add(message(number))
    box.close()
    raw = (tmp_path / "box").read_bytes()
    expected = [(f"{number}@example.org", WORDS) for number in range(3)]
    for documents, rejects in (
        read({}, "box"),
        read({"box.mbox.gz": gzip.compress(raw)}),
        read({"Mail/tmp/draft": "x", "Mail/dovecot-uidlist": "3 V1"}, "Mail"),
    ):
        assert (sorted((one.id, one.text) for one in documents), rejects) == (expected, [])
    assert [one.topics for one in documents] == [("Sent",), (), ()]

    whole = []
    drain_into(whole, [], mail.read_mail([raw], "box", Decoder()))
    assert [raw.split(b"\n")[one.source["line"] - 1][:5] for one in whole] == [b"From "] * 3
    for size in (1, 7, 100):
        cut = []
        drain_into(cut, [], mail.read_mail([raw[at : at + size] for at in range(0, len(raw), size)], "box", Decoder()))
        assert cut == whole


def test_a_message_past_the_limit_costs_only_itself(read, monkeypatch):
    monkeypatch.setattr(mail, "MAX_MESSAGE_BYTES", 2000)
    parts = (message(1, "long\n" * 100_000), message(2))
    documents, (reject,) = read({"a.mbox": b"".join(b"From a Fri Mar 15 12:00:00 2024\n%b\n" % one for one in parts)})
    assert [one.id for one in documents] == ["2@example.org"] and "a.mbox:1: the message is larger" in reject


def test_a_note_that_starts_like_a_header_is_text(read):
    assert read({"a.txt": "Subject: ferries\nDate: soon\n\nLate."})[0][0].text.startswith("Subject:")


@pytest.mark.parametrize(
    "rest",
    [
        "On Fri, 15 Mar 2024 at 12:00, Bo <bo@example.org>\nwrote:\n\n> Is it late?\n>> Earlier",
        "Am 15.03.2024 um 12:00 schrieb Bo:\n> Spät?",
        "-----Original Message-----\nFrom: Bo\n\nIs it late?",
        "________________________________\nFrom: Bo\nSent: Friday\nTo: Ann\n\nIs it late?",
        "-- \nAnn Lee\nWe sail the seven seas for you.",
        "Kind regards,\nAnn Lee\nHead of Operations, Coast Lines Ltd.\n+44 20 0000",
        "Sent from my iPhone",
        DISCLAIMER,
        f"Thanks\nAnn\n\n{DISCLAIMER}\n\nCoast Lines, 1 Quay Street\n\n> Is it late?",
    ],
)
def test_what_many_mails_share_is_left_out(rest):
    assert own_words(f"The ferry is late.\n\n{rest}\n") == "The ferry is late."


@pytest.mark.parametrize(
    "text",
    [
        "Hello,\n\nThanks!\nThe ferry is late again today.",
        "Hi\n\nThe inspector wrote:\nthe hull is sound.",
        "Hi\n\nThe merger is confidential.",
        "> Only a quotation",
        "See this.\n\n---------- Forwarded message ---------\nFrom: Bo\nDate: Friday\n\n> The ferry is late.",
    ],
)
def test_the_sender_s_words_stay(text):
    assert own_words(text) == text


def test_an_answer_between_quotations_stays():
    assert own_words("> Late?\nYes.\n> Why?\nFog.") == "Yes.\nFog."


@pytest.mark.parametrize(
    "rest", [b"\nx" + b"\n" * 10**6, b'Content-Type: text/plain; a="' + b";" * 10**6], ids=range(2)
)
def test_what_would_take_quadratic_time_is_read(read, rest):
    assert read({"a.eml": b"Subject: Ferry\n" + rest + b"\n\nx"})[0][0].title == "Ferry"
