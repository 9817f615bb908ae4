import pytest

from filterd.cli.reading import parse_fields
from filterd.core.errors import FilterdError
from filterd.service.settings import load_settings
from tests.service.harness import filterd, json_lines, write_documents


def test_a_key_may_hold_a_comma_or_an_equals_sign():
    assert parse_fields(["Summary, short=text", "a=b=title"]) == {"Summary, short": "text", "a=b": "title"}


@pytest.mark.parametrize("value", ["a=text, b=title", ["a=text", "b=title"], {"a": "text", "b": "title"}])
def test_the_setting_takes_several_pairs(value):
    assert load_settings({"field": value}, None, {}).aliases == {"a": "text", "b": "title"}


@pytest.mark.parametrize("read", [parse_fields, lambda values: load_settings({"field": values}, None, {})])
@pytest.mark.parametrize("value", ["text", "=text"])
def test_a_pair_without_a_key_is_refused(read, value):
    with pytest.raises(FilterdError, match=r"--field .*must have the form KEY=FIELD"):
        read([value])


@pytest.mark.parametrize("jobs", [1, 2])
def test_replay_passes_on_a_path_and_sums_up_what_it_left_unread(tmp_path, jobs):
    (tmp_path / "p.toml").write_text("rule = 'ferry'")
    filterd("train", tmp_path / "p.toml", "-o", tmp_path / "model")
    record = {"post": {"words": "A ferry"}, "by": {"name": "Ann"}, "timestamp": "soon"}
    documents = write_documents(tmp_path / "in.jsonl", [record] * 3)
    options = ["--field", "post.words=text", "--field", "typo=title", "--meta", "by.name", "--jobs", jobs]
    done = filterd("replay", tmp_path / "model", documents, *options)
    assert [match["meta"] for match in json_lines(done.stdout)] == [{"by.name": "Ann"}] * 3
    first, total, unused = [line for line in done.stderr.splitlines() if line.startswith("warning")]
    assert "in.jsonl:1: the timestamp cannot be read" in first and "3 records had a timestamp" in total
    assert "no record has the key 'typo'" in unused
    assert "it is the text" in filterd("replay", tmp_path / "model", documents, "--meta", "text", status=2).stderr


def test_one_key_cannot_be_two_fields():
    with pytest.raises(FilterdError, match="keep one"):
        parse_fields(["a=text", "a=title"])
