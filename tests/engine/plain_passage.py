"""A snippet's passage, chosen with regular expressions."""

import re

from filterd.core.records import Snippet

SENTENCE_END = re.compile(r"[.!?][\"'”’)]*\s+|[。！？]|\n\s*\n")
SPACE = re.compile(r"\s+")


def plain_passage(text, spans, length):
    merged = []
    for start, end in sorted(span for span in spans if 0 <= span[0] < span[1] <= len(text)):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    start, end = _stretch(text, merged, length)
    opening, closing = "…" if text[:start].strip() else "", "…" if text[end:].strip() else ""

    def shown_up_to(place):
        return opening + SPACE.sub(" ", text[start : min(place, end)])

    inside = [span for span in merged if span[0] < end and span[1] > start]
    return Snippet(shown_up_to(end) + closing, [tuple(len(shown_up_to(edge)) for edge in span) for span in inside])


def _stretch(text, spans, length):
    start = needed = len(text) - len(text.lstrip())
    if spans:
        runs = [
            [first, *(span for span in spans[at + 1 :] if span[1] <= first[0] + length)]
            for at, first in enumerate(spans)
        ]
        best = max(runs, key=lambda run: len({text[slice(*span)].lower() for span in run}))
        first, needed = best[0][0], min(best[-1][1], best[0][0] + length)
        if (earliest := needed - length) > start:
            sentences = [found.end() for found in SENTENCE_END.finditer(text, earliest, first)]
            earliest = max(earliest, first - length // 3)
            space = SPACE.search(text, earliest, first)
            start = sentences[-1] if sentences else space.end() if space else earliest
    end = start + length
    if end < len(text):
        end = max(
            (found.start() for found in SPACE.finditer(text, max(needed, end - length // 4), end + 1)), default=end
        )
    return start, start + len(text[start:end].rstrip())
