import json
import sys

import pytest
from typer.testing import CliRunner

from filterd.cli.app import app
from filterd.core.errors import FilterdError

AWKWARD = "_$\\x$<b>\x1b[2J"


@pytest.fixture
def evaluate(tmp_path):
    (tmp_path / "qrels").write_text(f"grain 0 a 1\ngrain 0 b 1\n{AWKWARD} 0 a 1\n")
    matches = [{"profile": profile, "doc_id": "a", "score": 0.9} for profile in ("grain", "stranger")]
    lines = "\n".join(map(json.dumps, matches))
    arguments = ["evaluate", str(tmp_path / "qrels"), "-"]
    return lambda *options: CliRunner().invoke(app, [*arguments, *options], input=lines, catch_exceptions=False)


def test_the_table(evaluate):
    result = evaluate()
    headings, *rows = map(str.split, result.stdout.splitlines())
    table = {row[0]: dict(zip(headings, row, strict=True)) for row in rows}
    assert (table["grain"]["MAP"], table["all"]["MAP"], table["all"]["T11SU"]) == ("0.5000", "0.2500", "0.5000")
    assert "\x1b" not in result.stdout and "stranger" in result.stderr


def test_json(evaluate):
    evaluation = json.loads(evaluate("--json").stdout)
    assert (evaluation["overall"]["map"], evaluation["topics"]["grain"]["recall"]) == (0.25, 0.5)


def test_the_plot_names_topics_as_text(evaluate, tmp_path):
    from xml.etree import ElementTree

    evaluate("--plot", str(tmp_path / "curves.svg"))
    text = "".join(ElementTree.parse(tmp_path / "curves.svg").getroot().itertext())
    assert "mean (MAP 0.250)" in text and "grain (0.500)" in text and "_$\\x$<b>" in text


def test_a_plot_that_cannot_be_made(evaluate, tmp_path, monkeypatch):
    with pytest.raises(FilterdError, match="must end in its format"):
        evaluate("--plot", str(tmp_path / "curves"))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(FilterdError, match="need matplotlib"):
        evaluate("--plot", str(tmp_path / "curves.png"))
