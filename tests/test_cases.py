"""The cases that are kept beside the corpora. Each is replayed alone, its `match` documents first."""

import json
import shutil

import pytest

from filterd import api
from filterd.profiles.likely_mistakes import likely_mistakes


def cases_in(path):
    cases = list(map(json.loads, path.read_bytes().splitlines()))
    assert cases
    return cases


def holds(folder, match, skip):
    records = [{"id": number} | record for number, record in enumerate(match + skip)]
    (folder / "case.jsonl").write_text("\n".join(map(json.dumps, records)))
    engine = api.Engine(api.train(api.load_profiles(folder)))
    steps = api.replay(engine, api.batches(api.read_documents(folder / "case.jsonl")))
    return [int(match.doc_id) for matches, _ in steps for match in matches] == list(range(len(match)))


@pytest.mark.parametrize("name", ["profile-cases.jsonl", "name-cases.jsonl"])
def test_every_case_holds(corpora, tmp_path, name):
    for case in cases_in(corpora.parent / name):
        (tmp_path / "case.toml").write_text(case["profile"], encoding="utf-8")
        assert holds(tmp_path, case["match"], case["skip"]), case["profile"]


def test_reported_lists_and_queries_work_or_say_why_not(corpora, tmp_path):
    folder = corpora / "formats/reported"
    for case in [case for case in cases_in(folder / "expected.jsonl") if "match" in case]:
        path = folder / case["file"]
        (own := tmp_path / path.stem).mkdir()
        shutil.copy(path, own)
        if path.suffix != ".toml":
            (own / "list.toml").write_text(f"watch = '{path.name}'")
        try:
            said = " ".join(f"{name}: {mistake}" for name, mistake in likely_mistakes(api.load_profiles(own)))
        except api.FilterdError as error:
            said = str(error).replace(str(own), "")
        titles = ([{"title": title} for title in case[key]] for key in ("match", "skip"))
        assert case.get("or_refused_as", "\0") in said or holds(own, *titles), case["file"]
