"""The cases of profile-cases.jsonl, beside the corpora. Each is replayed alone, its `match` documents first."""

import json

from filterd import api


def test_every_case_holds(corpora, tmp_path):
    cases = list(map(json.loads, (corpora.parent / "profile-cases.jsonl").read_bytes().splitlines()))
    assert cases
    for case in cases:
        (tmp_path / "case.toml").write_text(case["profile"], encoding="utf-8")
        records = [{"id": number} | record for number, record in enumerate(case["match"] + case["skip"])]
        (tmp_path / "case.jsonl").write_text("\n".join(map(json.dumps, records)))
        engine = api.Engine(api.train(api.load_profiles(tmp_path)))
        steps = api.replay(engine, api.batches(api.read_documents(tmp_path / "case.jsonl")))
        delivered = [int(match.doc_id) for matches, _ in steps for match in matches]
        assert delivered == list(range(len(case["match"]))), case["profile"]
