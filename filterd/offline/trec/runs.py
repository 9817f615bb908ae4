"""What a system retrieved: a TREC run, or a file of matches."""

import itertools
import os
import re
from collections.abc import Iterable

import msgspec

from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.documents.blocks import read_lines
from filterd.offline.trec.columns import ColumnLayout, read_rows

Run = dict[str, dict[str, float]]
"""For each topic, the score of each retrieved document."""

_Lines = Iterable[tuple[int, str]]

_LAYOUT = ColumnLayout("a run", "topic Q0 docno rank score run_id", {6: (0, 2, 4), 5: (0, 2, 4)}, open_ended=True)
_SCORE = re.compile(r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|(?a:inf|infinity))", re.IGNORECASE)


class _ScoredMatch(msgspec.Struct):
    profile: str | int
    doc_id: str | int
    score: float


def read_run(path: str | os.PathLike[str]) -> Run:
    """Read either form. An empty file is a run that retrieved nothing, and any fault is fatal."""
    lines = ((number, line) for number, line in read_lines(path) if line.strip("\x1a \t\n"))
    first = next(lines, None)
    if first is None:
        return {}
    read = _read_matches if first[1].lstrip().startswith("{") else _read_trec
    return read(itertools.chain([first], lines), os.fspath(path))


def _read_matches(lines: _Lines, path: str) -> Run:
    run: Run = {}
    decode = msgspec.json.Decoder(_ScoredMatch).decode
    for number, line in lines:
        try:
            match = decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = "this is a digest; replay with --format matches" if '"window_start"' in line else error
            raise FilterdError(f"{path}:{number}: not a match: {cause}") from None
        # Delivery is at least once, and a corrected story keeps its id, so a document may come again.
        scores, doc_id = run.setdefault(str(match.profile), {}), str(match.doc_id)
        scores[doc_id] = max(match.score, scores.get(doc_id, match.score))
    return run


def _read_trec(lines: _Lines, path: str) -> Run:
    run: Run = {}
    for line, topic, doc_id, value in read_rows(lines, path, _LAYOUT):
        if not _SCORE.fullmatch(value):
            raise FilterdError(f"{path}:{line}: the score {quote(value)} is not a number")
        scores = run.setdefault(topic, {})
        if doc_id in scores:
            raise FilterdError(f"{path}:{line}: document {quote(doc_id)} is listed twice for topic {quote(topic)}")
        scores[doc_id] = float(value)
    return run
