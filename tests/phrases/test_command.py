import json
import math
import random
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from filterd.cli.app import app
from tests.phrases.reference import FIGURE_3_1

LONGEST = "congress retaliation against foreign unfair trade practices"


@pytest.fixture
def documents(tmp_path):
    def write(*texts):
        path = tmp_path / "documents.jsonl"
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return str(path)

    return write


def run(path, options, status=0):
    result = CliRunner().invoke(app, ["phrases", str(path), *options.split()], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def found(path, options):
    rows = map(json.loads, run(path, f"--json {options}").stdout.splitlines())
    return {" ".join(row.pop("phrase")): row for row in rows}


def test_json_has_the_figures_of_the_definitions(documents):
    expected = 3 * 7 / 27
    assert found(documents("a b c", "a, c b", "c b a"), "--min-support 2")["a b"] == pytest.approx(
        {"support": 2, "expected": expected, "t": (2 - expected) / math.sqrt(3 * 2), "pmi": 1.0}
    )


def test_no_word_is_dropped_unless_asked(documents, tmp_path):
    path = documents(*FIGURE_3_1)
    rows = found(path, "--min-support 2")
    assert {LONGEST, "the unfair practices"} <= set(rows)
    assert [row["t"] for row in rows.values()] == sorted((row["t"] for row in rows.values()), reverse=True)
    assert rows[LONGEST]["pmi"] is None

    assert LONGEST.replace("against ", "") in found(path, "--min-support 2 --drop-stop-words")
    (tmp_path / "stop.txt").write_bytes(b"\xef\xbb\xbf# not congress\r\nThe\r\nagainst, FOREIGN\r\nu\r\n")
    rows = found(path, f"--min-support 2 --stop-words {tmp_path / 'stop.txt'}")
    assert list(rows) == ["congress retaliation unfair trade practices"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ["oil rose 5 pct"]),
        ("--max-gap 0", ["rose 5 pct"]),
        ("--drop-numbers", ["oil rose pct"]),
        ("--drop-numbers --max-gap 0", []),
        ("--max-word-frequency 2", ["rose 5 pct"]),
        ("--top 0", []),
        ("--partitions 0", ["oil rose 5 pct"]),
        ("--partitions 2", ["oil rose 5 pct"]),
        ("--partitions 99 --split random", []),
    ],
)
def test_options(documents, options, expected):
    path = documents("Oil rose 5 pct.", "Oil prices rose 5 pct.", "Gas, coal or oil?")
    assert list(found(path, f"--min-support 2 {options}")) == expected


def test_the_table_joins_characters_and_the_summary_describes(documents):
    result = run(documents("OPEC原油", "OPEC 原油"), "--min-support 2 --describe")
    header, row = result.stdout.splitlines()
    assert header.split() == ["t", "support", "expected", "pmi", "phrase"]
    assert row.endswith("  opec 原油")
    assert "2 descriptors, 6 pairs, density 3.00" in result.stderr


@pytest.mark.parametrize("texts", [(), ("", "...")])
def test_no_words_give_no_phrases(documents, texts):
    assert found(documents(*texts), "--min-support 1 --describe --partitions 3") == {}


def test_a_bad_record_is_reported_and_the_rest_are_mined(tmp_path):
    path = tmp_path / "documents.jsonl"
    path.write_text('{"text": "crude oil"}\n{oops\n{"text": "crude oil"}\n')
    result = run(path, "--min-support 2", status=1)
    assert "documents.jsonl:2" in result.stderr
    assert "crude oil" in result.stdout


def test_tables_of_figures_are_mined_by_the_row(documents):
    rng = random.Random(7)
    tables = ["\n".join(" ".join(rng.choices("1234", k=8)) for _ in range(40)) for _ in range(20)]
    assert found(documents(*tables), "--min-support 5 --max-work 100")


def test_a_job_over_its_budget_prints_nothing_and_names_the_settings(documents):
    rng = random.Random(8)
    path = documents(*(" ".join(rng.choices("abcdefgh", k=200)) for _ in range(20)))
    command = [sys.executable, "-m", "filterd", "phrases", path, "--min-support", "3", "--max-work", "5"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "5 million steps. Raise --min-support" in result.stderr


def test_reuters_has_the_leaders_of_table_4_1(corpora):
    best = list(found(corpora / "reuters" / "all.jsonl.gz", "--min-support 10 --max-word-frequency 600 --top 15"))
    assert best[0] == "los angeles"
    assert {"kiichi miyazawa", "kidder peabody", "morgan guaranty", "latin america"} <= set(best)
