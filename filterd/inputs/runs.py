"""What a system retrieved: a TREC run, or a file of matches."""

import itertools
import math
import os
from collections.abc import Iterable

import msgspec

from filterd.errors import FilterdError
from filterd.inputs.blocks import read_lines
from filterd.inputs.columns import split_rows
from filterd.inputs.limits import quote

Run = dict[str, dict[str, float]]
"""For each topic, the score of each retrieved document."""

_Lines = Iterable[tuple[int, str]]


class _Match(msgspec.Struct):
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
    decode = msgspec.json.Decoder(_Match).decode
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
    for number, row in split_rows(lines, 5):
        if len(row) < 5:
            raise FilterdError(
                f"{path}:{number}: expected the columns `topic Q0 docno rank score run_id` of a run, but found "
                f"{len(row)}: {quote(' '.join(row))}" + "; qrels come first, and the run second" * (len(row) == 4)
            )
        topic, _, doc_id, rank, written, *_ = row
        if not run and rank.lower() == "rank":
            continue
        score = _number(written)
        if math.isnan(score) or math.isnan(_number(rank)):
            raise FilterdError(f"{path}:{number}: rank {quote(rank)} and score {quote(written)} must be numbers")
        scores = run.setdefault(topic, {})
        if doc_id in scores:
            raise FilterdError(f"{path}:{number}: document {quote(doc_id)} is listed twice for topic {quote(topic)}")
        scores[doc_id] = score
    return run


def _number(written: str) -> float:
    try:
        return float(written)
    except ValueError:
        return math.nan
