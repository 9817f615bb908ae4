"""TREC relevance judgements."""

import os
import re

from filterd.errors import FilterdError
from filterd.inputs.blocks import read_lines
from filterd.inputs.columns import split_rows
from filterd.inputs.limits import quote

Qrels = dict[str, dict[str, int]]
"""For each topic, the grade of each judged document. A grade of 1 or more means relevant."""

_GRADE = re.compile(r"([+-]?[0-9]{1,9})(?:[.,]0*)?")
_GRADE_HEADING = re.compile(r"rel|score|grade|label|judg", re.IGNORECASE)


def read_qrels(path: str | os.PathLike[str]) -> Qrels:
    """Read rows of `topic iteration docno grade`, or of `topic docno grade`. Any fault is fatal."""
    qrels: Qrels = {}
    width = None
    for number, row in split_rows(read_lines(path), 3):
        if not qrels and len(row) >= 3 and _GRADE_HEADING.match(row[-1]):
            continue
        width = width or len(row)
        if len(row) != width or width not in (3, 4):
            raise FilterdError(
                f"{path}:{number}: expected the columns `topic 0 docno grade` of qrels, but found {len(row)}: "
                + quote(" ".join(row))
            )
        if not (grade := _GRADE.fullmatch(row[-1])):
            raise FilterdError(f"{path}:{number}: the grade {quote(row[-1])} is not a whole number")
        earlier = qrels.setdefault(row[0], {}).setdefault(row[-2], int(grade[1]))
        if earlier != int(grade[1]):
            raise FilterdError(
                f"{path}:{number}: document {quote(row[-2])} already has the grade {earlier} for topic {quote(row[0])}"
            )
    if not qrels:
        raise FilterdError(f"{path}: there are no judgements in it")
    return qrels
