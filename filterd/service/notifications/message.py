"""A match or a digest as a short message in plain text, in which a document's words can do nothing but be read."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from filterd.documents.links import link_of

_LONGEST_TITLE = 200
_LONGEST_LINE = 500
_MOST_RESULTS = 50

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Every service writes its mentions with these, and has its own way to escape them, or none. Look-alikes suit all.
_LOOK_ALIKES = str.maketrans("@<>", "＠‹›")
# A character reference, a Markdown link, and an encoded word of a mail header, which can hide a line break.
_MARKUP = re.compile(r"&(?=#?\w+;)|\](?=[(:])|=(?=\?)")


def harmless(text: object, length: int = _LONGEST_LINE) -> str:
    """Put the start of a text on one line, with no mention and no markup.

    >>> harmless("<!channel> @here\\r\\nBcc: [me](x)")
    '‹!channel› ＠here Bcc: [me] (x)'
    """
    line = " ".join(_CONTROLS.sub(" ", str(text)[: 4 * length]).split())
    line = _MARKUP.sub(r"\g<0> ", line.translate(_LOOK_ALIKES))
    return line if len(line) <= length else line[: length - 1] + "…"


def message_of(kind: str, result: Mapping[str, Any]) -> tuple[str, str]:
    """Return a title and a body. No line starts with a document's words, which a chat could take for a command."""
    title, lines = _match(result) if kind == "match" else _digest(result)
    return f"[{harmless(result['profile'], _LONGEST_TITLE)}] {title}", "\n".join(lines)


def _match(match: Mapping[str, Any]) -> tuple[str, list[str]]:
    why, lines = match["why"], _link(match)
    if passage := match.get("snippet", {}).get("text"):
        lines.append(f"“{harmless(passage)}”")
    evidence = [*why.get("entities", ()), *why["phrases"], *why["terms"]]
    if reason := why.get("rule") or ", ".join(dict.fromkeys(evidence)):
        lines.append(f"Why: {harmless(reason)}")
    duplicate = f", a near-duplicate of {harmless(match['duplicate_of'])}" if "duplicate_of" in match else ""
    lines.append(f"Score {match['score']:.2f}, document {harmless(match['doc_id'], _LONGEST_TITLE)}{duplicate}")
    return _title(match), lines


def _digest(digest: Mapping[str, Any]) -> tuple[str, list[str]]:
    lines = [f"From {digest['window_start']} to {digest['window_end']}"] if digest["window_start"] else []
    for result in digest["results"][:_MOST_RESULTS]:
        lines += [f"{result['rank']}. {_title(result)} ({result['score']:.2f})", *_link(result)]
    if (more := digest["total"] - len(digest["results"][:_MOST_RESULTS])) > 0:
        lines.append(f"and {more:,} more")
    return f"{digest['total']:,} {'match' if digest['total'] == 1 else 'matches'}", lines


def _title(result: Mapping[str, Any]) -> str:
    return harmless(result["title"], _LONGEST_TITLE) or harmless(result["doc_id"], _LONGEST_TITLE)


def _link(result: Mapping[str, Any]) -> list[str]:
    """Percent-encoding does for a link what `harmless` does for words, and leaves it working."""
    link = link_of(result["meta"])
    return [quote(link, safe="%/:?#&=+,~$")] if link else []
