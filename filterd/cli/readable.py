"""Matches, digests and rejections in words, for people."""

from typing import Any

from filterd.documents.links import link_of

_LONGEST_TITLE = 200


def as_text(record: dict[str, Any], links: bool = False) -> str | None:
    """Word a match, a digest or a rejection. Return None for any other record."""
    try:
        if "results" in record:
            lines = _digest(record, links)
        else:
            lines = _rejection(record) if "reason" in record else _match(record, links)
        return "\n".join(line.replace("\n", " ") for line in lines)
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _match(match: dict[str, Any], links: bool) -> list[str]:
    why = match["why"]
    evidence = why.get("rule") or ", ".join(dict.fromkeys([*why["phrases"], *why["terms"]]))
    duplicate = f"; duplicate of {match['duplicate_of']}" if "duplicate_of" in match else ""
    update = f"; updates match {match['updates']}" if "updates" in match else ""
    passage = [f"        “{match['snippet']['text']}”"] if "snippet" in match else []
    details = [*(_link(match) if links else []), *passage, f"        why: {evidence}{duplicate}{update}"]
    return [f"match   {match['profile']}  {_summary(match)}", *details]


def _digest(digest: dict[str, Any], links: bool) -> list[str]:
    window = f"{digest['window_start']} to {digest['window_end']}" if digest["window_start"] else "undated"
    results = []
    for result in digest["results"]:
        results += [f"  {result['rank']:>3}. {_summary(result)}", *(_link(result) if links else [])]
    return [f"digest  {digest['profile']}  {window}  {digest['total']} matched", *results]


def _rejection(rejection: dict[str, Any]) -> list[str]:
    place = ":".join(str(rejection[key]) for key in ("topic", "partition", "offset") if rejection[key] is not None)
    return [f"rejected  {place}  {rejection['reason']}"]


def _link(result: dict[str, Any]) -> list[str]:
    link = link_of(result.get("meta", {}))
    return [f"        {link}"] if link else []


def _summary(result: dict[str, Any]) -> str:
    return f"{result['score']:.2f}  [{result['doc_id']}]  {result['title'][:_LONGEST_TITLE]}"
