"""What the sender of a mail wrote, without what many mails share: quoted replies, the signature and disclaimers."""

import re

QUOTED_ELEMENTS = (
    "blockquote[type=cite], .gmail_quote, .gmail_signature, .moz-cite-prefix, .moz-signature, .yahoo_quoted, "
    "#Signature, #divRplyFwdMsg, #divRplyFwdMsg ~ *"
)

_FORWARD_SUBJECT = re.compile(r"(?:\[[^\]]*\]\s*)?(?:fwd?|wg|tr|rv|enc|doorst|转发|転送)\s*[:：]", re.IGNORECASE)
_FORWARD_MARK = re.compile(r"^[- \t>]*+(?:begin )?forwarded (?:message|by)\b", re.IGNORECASE | re.MULTILINE)
_QUOTED_LINE = re.compile(r"^[ \t]{0,3}>.*\n?", re.MULTILINE)
# "On Monday, Ann wrote:", perhaps wrapped. It has a figure of the date, or an address.
_ATTRIBUTION = re.compile(
    r"^(?=.{0,200}[\d@])(?:(?:On|Am|Le|El|Em|Op|Il) .{0,200}\n)?.{0,200}"
    r"(?:wrote|writes|schrieb|schreef|a écrit|escribió|escreveu|ha scritto|писал|写道)\b.{0,100}[:：][ \t]*$",
    re.MULTILINE,
)
_NEXT_IS_QUOTED = re.compile(r"\s*+>")
# Outlook does not mark the lines that it quotes. All after a ruled title, or a copy of the header, is the earlier mail.
_EARLIER_MAIL = re.compile(
    r"^[ \t]*-{2,80} ?(?:original message|ursprüngliche nachricht|message d'origine|mensaje original|原始邮件) ?-{2,}"
    r"|^(?:_{10,200}\n+)?\*?(?:from|von|de|van|da|发件人) ?[:：].{1,300}\n+"
    r"\*?(?:sent|date|gesendet|envoyé|enviado(?: el)?|verzonden|inviato|发送时间) ?[:：]",
    re.IGNORECASE | re.MULTILINE,
)
_SIGNATURE_MARK = re.compile(r"^-- ?$|^_{20,200}$(?=\n.*mailing list)", re.MULTILINE)
_SIGN_OFF = re.compile(
    r"^(?:(?:(?:best|kind|warm|with) )*(?:regards|wishes)|best|(?:many )?thanks|thank you|cheers|(?:yours )?sincerely"
    r"|yours(?: faithfully| truly)?|(?:mit freundlichen|viele|beste) grüßen?|cordialement|saludos|atentamente"
    r"|met vriendelijke groet(?:en)?)[,.!]?[ \t]*$|^(?:sent from my|get outlook for) \w+(?: \w+){0,3}$",
    re.IGNORECASE | re.MULTILINE,
)
# Two words in lower case and then a full stop, or a postscript. A name, a job's title and an address have neither.
_SENTENCE = re.compile(
    r" [a-z]++ (?:\S{1,40} ){0,9}[a-z]++(?: \w{1,40}){0,3}[.?!](?:\s|$)|[。？]|^P\.? ?S\b", re.MULTILINE
)
_LONGEST_SIGNATURE = 2000  # characters
_LEGAL_PHRASE = re.compile(
    r"th(?:is|e) (?:e-?mail|message|communication|transmission)|confidential|privileged|intended (?:solely|only|recip)"
    r"|addressee|in error|by mistake|notify the sender|prohibited|unauthori[sz]ed|viruses|liability|disclaimer"
    r"|registered (?:office|in)|company (?:no|number)|before printing|the environment|unsubscribe|you (?:are )?receiv"
    r"|diese e-?mail|vertraulich|irrtümlich|adressat|ce message|confidentiel|destinata|par erreur|este mensaje",
    re.IGNORECASE,
)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n\s*")
_LEAST_LEGAL_PHRASES = 3


def is_forwarded(subject: str) -> bool:
    return _FORWARD_SUBJECT.match(subject) is not None


def own_words(text: str, forwarded: bool = False) -> str:
    """Return the sender's words. What is forwarded counts among them. If there are none, return it all.

    >>> own_words("Agreed.\\n\\n-- \\nAnn\\n\\nOn 3 May, Bo wrote:\\n> Shall we sail?")
    'Agreed.'
    """
    if forwarded or _FORWARD_MARK.search(text):
        start = _FORWARD_MARK.search(text) or _EARLIER_MAIL.search(text)
        note, passed_on = (text[: start.start()], text[start.start() :]) if start else ("", text)
        return "\n\n".join(filter(None, (_without_footer(note), _without_footer(passed_on))))
    return _without_footer(_without_quotations(text)) or text.strip()


def _without_quotations(text: str) -> str:
    if earlier := _EARLIER_MAIL.search(text):
        text = text[: earlier.start()]
    if ">" not in text:
        return text
    text = _ATTRIBUTION.sub(lambda found: "" if _NEXT_IS_QUOTED.match(text, found.end()) else found[0], text)
    return _QUOTED_LINE.sub("", text)


def _without_footer(text: str) -> str:
    paragraphs = _PARAGRAPH_BREAK.split(text.strip())
    legal = [place for place, paragraph in enumerate(paragraphs) if place and _is_legal(paragraph)]
    # A disclaimer ends the mail, but for more of its kind and for a short line such as an address.
    for place in reversed(legal):
        if sum(map(len, paragraphs[place + 1 :])) <= _LONGEST_SIGNATURE // 10:
            del paragraphs[place:]
    text = "\n\n".join(paragraphs)
    tail = max(1, len(text) - _LONGEST_SIGNATURE)
    if mark := _SIGNATURE_MARK.search(text, tail):
        text = text[: mark.start()]
    for sign_off in _SIGN_OFF.finditer(text, tail):
        if not _SENTENCE.search(text, sign_off.end()):  # a name and an address follow, and no more of the message
            return text[: sign_off.start()].strip()
    return text.strip()


def _is_legal(paragraph: str) -> bool:
    return len({phrase.lower() for phrase in _LEGAL_PHRASE.findall(paragraph)}) >= _LEAST_LEGAL_PHRASES
