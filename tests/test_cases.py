"""The cases of profile-cases.jsonl, beside the corpora, that are about keywords and descriptions."""

import json

from filterd import api
from tests.invented import matches_of


def test_the_keyword_and_description_cases_hold(corpora, tmp_path):
    cases = map(json.loads, (corpora.parent / "profile-cases.jsonl").read_bytes().splitlines())
    cases = [case for case in cases if case["kind"].startswith(("keyword", "description"))]
    assert cases
    for case in cases:
        (tmp_path / "case.toml").write_text(case["profile"], encoding="utf-8")
        documents = list(map(api.document_of, case["match"] + case["skip"]))
        found = matches_of(api.Engine(api.train(api.load_profiles(tmp_path))), documents)
        assert [match.doc_id for match in found] == [one.id for one in documents[: len(case["match"])]], case["profile"]
