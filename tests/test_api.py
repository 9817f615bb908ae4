import re
from pathlib import Path

import pytest

from filterd import api

ROOT = Path(__file__).parents[1]


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["match"].profile == "grain"


def test_the_example_profiles_load_and_phrases_are_mined():
    assert [profile.name for profile in api.load_profiles(ROOT / "profiles")] == ["ferry-disruption", "grain", "rail"]
    documents = [
        api.Document(str(at), text=f"Los Angeles {word}") for at, word in enumerate(["wins", "waits", "sleeps"])
    ]
    assert [(one.phrase, one.support) for one in api.mine_phrases(documents, 3)] == [(["los", "angeles"], 3)]


def test_a_bad_record_raises_unless_someone_takes_it(tmp_path):
    path, rejects = tmp_path / "docs.jsonl", []
    path.write_text('{"text": "a"}\n{"size": 1}\n')
    with pytest.raises(api.BadRecord, match=r"docs\.jsonl:2"):
        list(api.read_documents(path))
    assert (len(list(api.read_documents(path, on_reject=rejects.append))), len(rejects)) == (1, 1)


def test_documents_without_an_id_are_told_apart():
    assert api.document_of({"text": "a"}).id == api.document_of({"text": "a"}).id != api.document_of({"text": "b"}).id


def test_one_string_is_not_taken_for_its_letters():
    with pytest.raises(api.FilterdError, match="tuple of strings"):
        api.Settings(keywords="wheat")
