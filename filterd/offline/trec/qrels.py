"""TREC relevance judgements."""

import os
import re
from collections.abc import Mapping, Sequence

from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.documents.blocks import read_lines
from filterd.offline.trec.columns import ColumnLayout, read_rows
from filterd.offline.trec.spelling import as_in_a_run, plain_name

Qrels = Mapping[str, Mapping[str, int]]
"""For each topic, the grade of each judged document. A grade of 1 or more means relevant."""

_LAYOUT = ColumnLayout("qrels", "topic 0 docno grade", {4: (0, 2, 3), 3: (0, 1, 2)})
_GRADE = re.compile(r"([+-]?[0-9]{1,9})(?:\.0*)?")


def read_qrels(path: str | os.PathLike[str]) -> dict[str, dict[str, int]]:
    """Read rows of `topic iteration docno grade`, or of `topic docno grade`. Any fault is fatal."""
    qrels: dict[str, dict[str, int]] = {}
    for line, topic, doc_id, value in read_rows(read_lines(path), os.fspath(path), _LAYOUT):
        if not (whole := _GRADE.fullmatch(value)):
            raise FilterdError(f"{path}:{line}: the grade {quote(value)} is not a whole number")
        grade = int(whole[1])
        earlier = qrels.setdefault(topic, {}).setdefault(doc_id, grade)
        if earlier != grade:
            raise FilterdError(
                f"{path}:{line}: document {quote(doc_id)} already has the grade {earlier} for topic {quote(topic)}"
            )
    if not qrels:
        raise FilterdError(f"{path}: there are no judgements in it")
    return qrels


def by_profile(qrels: Qrels, profiles: Sequence[str]) -> Qrels:
    """Return each profile's grades, however the judgements spell its name."""
    plain = {plain_name(topic): grades for topic, grades in qrels.items()}
    found = {name: qrels.get(name) or plain.get(plain_name(name), {}) for name in profiles}
    if qrels and not any(found.values()):
        raise FilterdError(f"no topic of the judgements, such as {next(iter(qrels))!r}, is a profile of the model")
    return found


def is_relevant(grades: Mapping[str, int], doc_id: str) -> bool:
    return grades.get(doc_id, grades.get(as_in_a_run(doc_id), 0)) > 0
