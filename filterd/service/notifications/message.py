"""Matches or digests as a short message in plain text, in which a document's words can do nothing but be read."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from filterd.documents.links import link_of
from filterd.service.notifications.records import NOTICE, Notice
from filterd.service.notifications.sender import Parcel

MOST_LISTED = 100

_LONGEST_TITLE = 200
_LONGEST_LINE = 500
_PLURALS = {"match": "matches", "digest": "digests"}

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Every service writes its mentions with these, and has its own way to escape them, or none. Look-alikes suit all.
_LOOK_ALIKES = str.maketrans("@<>", "＠‹›")
# A character reference, a Markdown link, and an encoded word of a mail header, which can hide a line break.
_MARKUP = re.compile(r"&(?=#?\w+;)|\](?=[(:])|=(?=\?)")


class Message(NamedTuple):
    title: str
    body: str


def harmless(text: object, length: int = _LONGEST_LINE) -> str:
    """Put the start of a text on one line, with no mention and no markup.

    >>> harmless("<!channel> @here\\r\\nBcc: [me](x)")
    '‹!channel› ＠here Bcc: [me] (x)'
    """
    line = " ".join(_CONTROLS.sub(" ", str(text)[: 4 * length]).split())
    return _cut(_MARKUP.sub(r"\g<0> ", line.translate(_LOOK_ALIKES)), length)


def counted(number: int, kind: str) -> str:
    return f"{number:,} {kind if number == 1 else _PLURALS[kind]}"


def message_of(parcel: Parcel, fits: Callable[[Message], bool] = lambda _: True) -> Message:
    """Return the fullest message that fits. No line starts with a document's words, which could pass for a command."""
    notifications = parcel.notifications
    if notifications[0].kind == NOTICE:
        notice = msgspec.json.decode(notifications[0].result, type=Notice)
        return Message(notice.title, notice.text)
    results = [msgspec.json.decode(notification.result) for notification in notifications]
    tag = f"[{harmless(results[0]['profile'], _LONGEST_TITLE)}]"
    total = len(results) + parcel.unlisted + sum(notification.left_out for notification in notifications)
    if notifications[0].kind == "digest":
        return _of_digests(tag, results, fits)
    return _of_match(tag, results[0], fits) if total == 1 else _listing(tag, [], _best_first(results), total, fits)


def _fullest(most: int, build: Callable[[int], Message], fits: Callable[[Message], bool]) -> Message:
    """`build` makes a message that grows with its argument. If none fits, the shortest is returned."""
    if fits(whole := build(most)):
        return whole
    return build(bisect_left(range(1, most), True, key=lambda size: not fits(build(size))))


def _of_match(tag: str, match: Mapping[str, Any], fits: Callable[[Message], bool]) -> Message:
    """Lines are left off the end, and then the title is cut, so that the link is the last to go."""
    why, lines, title = match["why"], _link(match), _title(match)
    if passage := match.get("snippet", {}).get("text"):
        lines.append(f"“{harmless(passage)}”")
    evidence = [*why.get("entities", ()), *why["phrases"], *why["terms"]]
    if reason := why.get("rule") or ", ".join(dict.fromkeys(evidence)):
        lines.append(f"Why: {harmless(reason)}")
    duplicate = f", a near-duplicate of {harmless(match['duplicate_of'])}" if "duplicate_of" in match else ""
    update = ", an update of an earlier match" if "updates" in match else ""
    lines.append(
        f"Score {match['score']:.2f}, document {harmless(match['doc_id'], _LONGEST_TITLE)}{duplicate or update}"
    )
    message = _fullest(len(lines) - 1, lambda more: Message(f"{tag} {title}", "\n".join(lines[: 1 + more])), fits)
    if fits(message):
        return message
    body = lines[0] if _link(match) else f"Score {match['score']:.2f}"
    return _fullest(len(title), lambda length: Message(f"{tag} {_cut(title, max(length, 1))}", body), fits)


def _of_digests(tag: str, digests: Sequence[Mapping[str, Any]], fits: Callable[[Message], bool]) -> Message:
    starts, ends = ([one[key] for one in digests if one[key]] for key in ("window_start", "window_end"))
    heading = [f"From {min(starts)} to {max(ends)}"] if starts else []
    results = _best_first([result for digest in digests for result in digest["results"]])
    return _listing(tag, heading, results, sum(digest["total"] for digest in digests), fits)


def _listing(
    tag: str, heading: list[str], results: Sequence[Mapping[str, Any]], total: int, fits: Callable[[Message], bool]
) -> Message:
    entries = [
        "\n".join([f"{rank}. {_title(result)} ({result['score']:.2f})", *_link(result)])
        for rank, result in enumerate(results[:MOST_LISTED], 1)
    ]

    def build(count: int) -> Message:
        more = f"and {total - count:,} more" if count else f"{total:,} not shown"
        lines = [*(heading if count else []), *entries[:count], *([more] if count < total else [])]
        return Message(f"{tag} {counted(total, 'match')}", "\n".join(lines))

    return _fullest(len(entries), build, fits)


def _best_first(results: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted(results, key=lambda result: -result["score"])


def _cut(line: str, length: int) -> str:
    return line if len(line) <= length else line[: length - 1] + "…"


def _title(result: Mapping[str, Any]) -> str:
    return harmless(result["title"], _LONGEST_TITLE) or harmless(result["doc_id"], _LONGEST_TITLE)


def _link(result: Mapping[str, Any]) -> list[str]:
    """Percent-encoding does for a link what `harmless` does for words, and leaves it working."""
    link = link_of(result["meta"])
    return [quote(link, safe="%/:?#&=+,~$")] if link else []
