"""Matches, digests and rejections in words, for people."""

from typing import Any

_LONGEST_TITLE = 200


def as_text(record: dict[str, Any]) -> str | None:
    """Word a match, a digest or a rejection. Return None for any other record."""
    word = _digest if "results" in record else _rejection if "reason" in record else _match
    try:
        return "\n".join(line.replace("\n", " ") for line in word(record))
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _match(match: dict[str, Any]) -> list[str]:
    why = match["why"]
    evidence = why.get("rule") or ", ".join(dict.fromkeys([*why["phrases"], *why["terms"]]))
    duplicate = f"; duplicate of {match['duplicate_of']}" if "duplicate_of" in match else ""
    return [f"match   {match['profile']}  {_summary(match)}", f"        why: {evidence}{duplicate}"]


def _digest(digest: dict[str, Any]) -> list[str]:
    window = f"{digest['window_start']} to {digest['window_end']}" if digest["window_start"] else "undated"
    results = [f"  {result['rank']:>3}. {_summary(result)}" for result in digest["results"]]
    return [f"digest  {digest['profile']}  {window}  {digest['total']} matched", *results]


def _rejection(rejection: dict[str, Any]) -> list[str]:
    place = ":".join(str(rejection[key]) for key in ("topic", "partition", "offset") if rejection[key] is not None)
    return [f"rejected  {place}  {rejection['reason']}"]


def _summary(result: dict[str, Any]) -> str:
    return f"{result['score']:.2f}  [{result['doc_id']}]  {result['title'][:_LONGEST_TITLE]}"
