"""The files of the corpora that were made after public bug reports."""

import json

from filterd.core.errors import FilterdError
from filterd.documents.decoding import Decoder
from filterd.documents.files import read_documents
from filterd.documents.records.paths import look_up


def holds(rule, document):
    """These rules are only words, and words in metadata, joined by AND."""
    for term in rule.split(" AND "):
        path, _, word = term.rpartition(":")
        place = look_up(document.meta, path.removeprefix("meta.")) if path else f"{document.title} {document.text}"
        if word.lower() not in str(place).lower():
            return False
    return True


def test_each_file_matches_as_expected_or_is_refused_by_name(corpora):
    folder = corpora / "formats/reported"
    cases = [case for line in (folder / "expected.jsonl").open() if "rule" in (case := json.loads(line))]
    assert cases
    for case in cases:
        rejects = []
        try:
            documents = list(read_documents([folder / case["file"]], Decoder(), rejects.append))
        except FilterdError as refusal:
            assert case["or_refused_as"] in str(refusal).partition(case["file"])[2]
        else:
            assert (sum(holds(case["rule"], one) for one in documents), rejects) == (case["matches"], []), case
