"""Matches, digests and rejections in words, for people."""

from typing import Any


def as_text(record: dict[str, Any]) -> str | None:
    """Word a match, a digest or a rejection for a person. Return None for any other record."""
    try:
        if "results" in record:
            head = f"digest  {record['profile']}  {record['window_start']} to {record['window_end']}"
            lines = [f"  {result['rank']:>3}. {_summary(result)}" for result in record["results"]]
            return "\n".join([f"{head}  {record['total']} matched", *lines])
        if "reason" in record:
            return _one_line(
                f"rejected  {record['topic']}:{record['partition']}:{record['offset']}  {record['reason']}"
            )
        why = record["why"]
        evidence = ", ".join([*why["phrases"], *why["terms"]]) or why.get("rule") or ""
        notes = [f"why: {evidence}"] + [
            f"duplicate of {record['duplicate_of']}" for key in record if key == "duplicate_of"
        ]
        return f"match   {_one_line(record['profile'])}  {_summary(record)}\n        {_one_line('; '.join(notes))}"
    except (KeyError, TypeError, ValueError):
        return None


def _summary(result: dict[str, Any]) -> str:
    return _one_line(f"{result['score']:.2f}  [{result['doc_id']}]  {result['title'][:200]}")


def _one_line(text: str) -> str:
    return text.replace("\n", " ")
