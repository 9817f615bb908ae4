import re
import runpy
from pathlib import Path

import pytest

from filterd import api

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples" / "api").glob("*.py"))


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["match"].profile == "grain"


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_an_example_prints_the_output_that_it_shows(script, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    code, shown = script.read_text().split("# Output:\n")
    assert re.findall(r"^(?:from|import) filterd.*", code, re.MULTILINE) == ["from filterd import api"]
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out == re.sub(r"^# ", "", shown, flags=re.MULTILINE)


def test_every_function_has_an_example_and_the_manual_links_every_example():
    functions = {name for name in api.__all__ if name.islower()}
    assert functions <= {name for script in EXAMPLES for name in re.findall(r"api\.(\w+)\(", script.read_text())}
    linked = re.findall(r"\(\.\./examples/api/(\w+\.py)\)", (ROOT / "docs" / "api.md").read_text())
    assert sorted(linked) == [script.name for script in EXAMPLES]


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


def test_matching_in_steps_checks_documents_as_matching_does():
    engine = api.Engine(api.train([api.Profile("ferry", api.Settings(rule="ferry"))]))
    documents = [api.Document("1", "ferry \ud800")]
    [[candidate]] = engine.match_in_steps(documents)
    assert candidate.matches[0].title == "ferry \ufffd"
    assert engine.match(documents) == [candidate]
    with pytest.raises(api.BadRecord, match="expected a Document"):
        list(engine.match_in_steps([{"text": "ferry"}]))
