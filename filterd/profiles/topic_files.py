"""TREC, Tipster, NTCIR and INEX topic files to Profiles."""

import os
import re

from filterd.core import limits
from filterd.core.errors import BadRecord, FilterdError
from filterd.documents.blocks import CutShort, Unreadable, read_blocks
from filterd.documents.markup import sgml_tags
from filterd.documents.markup.charsets import declared_encoding, to_text
from filterd.profiles.profile import Profile, Settings

_TOPIC = re.compile(r"<(top|topic|inex[_-]topic)(?=[\s>])([^<>]*+)>", re.IGNORECASE)
_TOPIC_END = re.compile(r"</(?:top|topic|inex[_-]topic)\s*>", re.IGNORECASE)

# The part that each element holds. TREC's have no end tags, so a part runs to the next element listed here.
_PARTS = {
    **dict.fromkeys(("num", "number"), "number"),
    **dict.fromkeys(("title", "query", "cw"), "title"),
    **dict.fromkeys(("desc", "description", "question"), "description"),
    **dict.fromkeys(("narr", "narrative", "back", "rel"), "narrative"),
    **dict.fromkeys(("con", "conc", "concept", "keywords"), "keywords"),
    **dict.fromkeys(("head", "dom", "smry", "fac", "nat", "time", "price", "def", "term", "te", "ce", "castitle"), ""),
    **dict.fromkeys(("slang", "tlang", "onum", "field", "subtopic", "querytime", "querytweettime"), ""),
}
_PART_TAG = re.compile(rf"<(/?)(?:[a-z]{{2}}-)?((?a:{'|'.join(_PARTS)}))(?=[\s/>])[^<>]*+>", re.IGNORECASE)
_LABEL = re.compile(r"^(?:number|topic|title|description|narrative|concepts?|concept\(s\))\s*:\s*", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[a-z)\"][.!?]) |(?<=。)")
_EXCLUSION = re.compile(r"\b(?:not|irrelevant|non-?relevant|excluded?)\b|n't\b|不相[关關]|不適合", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^[ \t]*\d\d?\.\s", re.MULTILINE)
_KEYWORD_SEPARATOR = re.compile(r",(?!\d{3}\b)|[;，；、]")
_ASIDE = re.compile(r"\(([^()]*)\)")
_XPATH_ABOUT = re.compile(r"about\s*\([^,()]*,([^()]*)\)")
_UNWANTED_TERM = re.compile(r'(?<!\S)-(?:"[^"]*"|[^\W\d]\S*)')


def read_topics(path: str | os.PathLike[str]) -> list[Profile]:
    """Make a profile of each topic in a file, or in a folder of files as INEX has them. Any fault is fatal."""
    name = os.fspath(path)
    files = [name]
    if os.path.isdir(name):
        listed = sorted(file for file in os.listdir(name) if not file.startswith(".") and not file.endswith(".dtd"))
        files = [os.path.join(name, file) for file in listed]
    profiles: dict[str, Profile] = {}
    for file in files:
        _read_file(file, profiles)
    if not profiles:
        raise FilterdError(f"{name}: it has no <top>, <TOPIC> or <inex_topic> element, so it is no topic file")
    return list(profiles.values())


def _read_file(file: str, profiles: dict[str, Profile]) -> None:
    text = _read_text(file)
    starts = list(_TOPIC.finditer(text))
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        content = _TOPIC_END.split(text[start.end() : following.start() if following else None])[0]
        try:
            profile = _profile(start[1].lower(), sgml_tags.attributes(start[2]), _parts(content))
            if profiles.setdefault(profile.name, profile) is not profile:
                raise BadRecord(f"there is another topic {limits.quote(profile.name)}")
        except BadRecord as error:
            line = text.count("\n", 0, start.start()) + 1
            raise FilterdError(f"{file}:{line}: {error}") from None


def _read_text(file: str) -> str:
    try:
        raw = b"".join(read_blocks(file))
        text = to_text(raw, declared_encoding(raw))
    except (Unreadable, CutShort, BadRecord) as error:
        raise FilterdError(f"{file}: {error}") from None
    return sgml_tags.without_comments(text.replace("\r\n", "\n").replace("\r", "\n"))


def _parts(content: str) -> dict[str, str]:
    found: dict[str, list[str]] = {part: [] for part in _PARTS.values()}
    _, *pieces = _PART_TAG.split(content)
    for slash, name, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if not slash:
            found[_PARTS[name.lower()]].append(_LABEL.sub("", sgml_tags.plain(text)))
    return {part: "\n".join(texts).strip() for part, texts in found.items()}


def _profile(element: str, attributes: dict[str, str], parts: dict[str, str]) -> Profile:
    number = parts["number"] or next(
        filter(None, map(attributes.get, ("topic_id", "topic-id", "number", "id", "q"))), ""
    )
    if len(number.split()) != 1:
        raise BadRecord(f"the topic's number is {limits.quote(number)}" if number else "the topic has no number")
    if element == "top":  # TREC's topic 051 is 51 in its qrels, and MB001 is 1; NTCIR keeps its zeros in both
        number = re.sub(r"^(?:MB)?(?=\d+$)0*(?=\d)", "", number)

    title = parts["title"]
    if element.startswith("inex"):  # a title is a query there: a path with about(), or words marked + and -
        title = _UNWANTED_TERM.sub("", " ".join(_XPATH_ABOUT.findall(title)) or title)
    # A narrative also says what is not wanted, and those sentences' words would count as evidence for the topic.
    sentences = _SENTENCE_END.split(" ".join(parts["narrative"].split()))
    narrative = " ".join(sentence for sentence in sentences if not _EXCLUSION.search(sentence))
    paragraphs = [" ".join(text.split()) for text in (title, parts["description"], narrative)]
    settings = Settings(description="\n\n".join(filter(None, paragraphs)), keywords=_keywords(parts["keywords"]))
    if not settings.description and not settings.keywords:
        raise BadRecord(f"topic {limits.quote(number)} has no title, description or keywords")
    return Profile(number, settings)


def _keywords(listed: str) -> tuple[str, ...]:
    """Split a list of concepts. An aside is a keyword of its own, and Tipster's NOT rules out the rest of its item.

    >>> _keywords("1. anti-satellite (ASAT) weapon, laser\\n2. NOT sale, merger")
    ('anti-satellite weapon', 'laser', 'ASAT')
    """
    keywords = []
    for item in _LIST_NUMBER.split(listed):
        wanted = re.split(r"\bNOT\b", " ".join(item.split()))[0]
        for keyword in _KEYWORD_SEPARATOR.split(";".join([_ASIDE.sub("", wanted), *_ASIDE.findall(wanted)])):
            keyword = " ".join(keyword.replace('"', " ").split()).strip("。")
            keywords.append(keyword if keyword.count(".") > 1 else keyword.removesuffix("."))
    return tuple(dict.fromkeys(filter(None, keywords)))
